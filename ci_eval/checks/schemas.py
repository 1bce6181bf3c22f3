"""JSON Schemas that fetch nothing and cannot run away."""

import functools
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urljoin, urlsplit

from ci_eval.errors import CannotTell, RunError
from ci_eval.syntax import documents
from ci_eval.syntax.patterns import limit_searches_in, plain_pattern
from ci_eval.syntax.shapes import ANY, FILE, Invalid, Shape, either, expected, folder, is_mapping, plain
from ci_eval.text import jsontext
from ci_eval.text.wording import clip


class Schema:
    def __init__(self, schema: Any, path: Path) -> None:
        import jsonschema
        import referencing
        from referencing.jsonschema import DRAFT202012

        limit_searches_in("jsonschema._keywords", "jsonschema._legacy_keywords", "jsonschema._utils")
        if not isinstance(schema, dict):
            raise expected("a schema with keys", schema)
        if not isinstance(schema.get("$schema", ""), str):
            raise expected("a URL in $schema", schema["$schema"])
        kind: Any = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        checker = jsonschema.FormatChecker(formats=())
        checker.checks("regex", raises=Invalid)(
            lambda source: not isinstance(source, str) or bool(plain_pattern(source))
        )
        try:
            kind.check_schema(schema, format_checker=checker)
        except jsonschema.SchemaError as error:
            raise Invalid(f"not a valid schema at {error.json_path}: {clip(error.message)}") from None
        if not schema.keys() & {*kind.VALIDATORS}:
            raise Invalid("cannot fail, since it has no keyword such as type or required. For any JSON, use `json`.")

        # Files that it refers to are read now. The registry has no way to retrieve anything else.
        root = path.resolve().as_uri()
        loaded = _with_referenced_files(root, schema)
        self._documents = list(loaded.values())
        resources = [(uri, referencing.Resource.from_contents(d, DRAFT202012)) for uri, d in loaded.items()]
        self.validator = kind({"$ref": root}, registry=referencing.Registry().with_resources(resources))

    def written(self) -> list[Any]:
        return self._documents

    def problem(self, value: Any) -> str | None:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            error = best_match(islice(self.validator.iter_errors(value), 20))
        except Unresolvable as missing:
            raise CannotTell(f'The schema refers to "{missing.ref}", which is not there. Nothing is fetched.') from None
        except RecursionError:
            raise CannotTell("The schema refers to itself without end.") from None
        return f"at {error.json_path}: {clip(error.message)}" if error else None


def _with_referenced_files(root: str, schema: Any) -> dict[str, Any]:
    from urllib.request import url2pathname

    loaded, queue = {root: schema}, [root]
    for base in queue:
        for reference in _references(loaded[base]):
            uri = urldefrag(urljoin(base, reference)).url
            path = Path(url2pathname(urlsplit(uri).path))
            if uri.startswith("file:///") and uri not in loaded and path.is_file():
                loaded[uri] = _read_file(path)
                queue.append(uri)
    return loaded


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):
        yield schema["$ref"]
    for child in jsontext.members(schema):
        yield from _references(child)


def _read_file(path: Path) -> Any:
    try:
        return plain(documents.load(path))
    except RunError as error:
        raise Invalid(str(error)) from None


@functools.lru_cache(maxsize=256)
def _compiled(text: str, path: Path) -> Schema:
    return Schema(jsontext.parse(text), path)


def _inline(schema: Any) -> Schema:
    return _compiled(jsontext.dump(schema), folder.get(Path()) / "inline-schema")


def _from_file(path: Path) -> Schema:
    return _compiled(jsontext.dump(_read_file(path)), path)


SCHEMA = either(FILE.then(_from_file), Shape(ANY.read, lambda: {"type": "object"}).then(_inline), is_mapping)
