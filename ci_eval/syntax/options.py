"""Mappings with known keys. One annotated class gives the syntax, the validation and the JSON Schema."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, get_type_hints

from ci_eval.syntax.shapes import Invalid, Problem, Shape, expected, line_of
from ci_eval.text.wording import closest, quote, suggest


class Record:
    """A mapping with known keys. Each is an attribute `Annotated[type, shape, description]`, with its default.

    It never changes once it has been read. What follows from its keys is a property.
    """

    # Where one key names the record and its siblings are options, this is that key, and `value` is its value.
    kind: ClassVar[str] = ""
    line: int | None = None
    # What the manifest gave, by its own keys.
    given: dict[str, Any]

    def __init__(self, given: dict[str, Any] | None = None, line: int | None = None) -> None:
        known, attributes = fields(type(self)), vars(self)
        attributes["given"], attributes["line"] = (given := given or {}), line
        for key, value in given.items():
            attributes[known[key].attribute] = value

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def replacing(self, **attributes: Any) -> Self:
        """A copy in which these attributes differ, though what the manifest gave does not."""
        cls = type(self)
        kept = {k: v for k, v in vars(self).items() if not isinstance(getattr(cls, k, None), cached_property)}
        vars(copy := cls()).update(kept | attributes)
        return copy

    def validate(self) -> None:
        """Check the keys against each other. Raises Invalid."""

    def validate_lines(self, node: dict[str, Any]) -> None:
        """The same, for a mistake whose line only the node as written has."""


R = TypeVar("R", bound=Record)


class Field(NamedTuple):
    attribute: str
    shape: Shape
    description: str
    required: bool


_fields: dict[type[Record], dict[str, Field]] = {}


def fields(cls: type[Record]) -> dict[str, Field]:
    if cls in _fields:
        return _fields[cls]
    found = {}
    for attribute, hint in get_type_hints(cls, include_extras=True).items():
        if metadata := getattr(hint, "__metadata__", None):
            key = cls.kind if attribute == "value" else attribute.rstrip("_")
            description = metadata[1] if len(metadata) > 1 else cls.__doc__ or ""
            found[key] = Field(attribute, metadata[0], description, not hasattr(cls, attribute))
    _fields[cls] = found
    return found


def read_partly(cls: type[R], node: Any, line: int | None = None) -> tuple[R, list[Problem]]:
    """A record with the keys that could be read, and what is wrong with the others."""
    if not isinstance(node, dict):
        raise expected("keys with values", node)
    known, given, problems = fields(cls), {}, []
    for key, child in node.items():
        if field := known.get(key):
            try:
                given[key] = field.shape.read(child)
            except Invalid as error:
                problems += error.at(line_of(node, key), key)
        else:
            problems.append(Problem(line_of(node, key), f"unknown key {quote(key)}. {suggest(str(key), known)}", ""))
    for key, field in known.items():
        if field.required and key not in node and not is_mistyped(key, cls, node):
            problems.append(Problem(None, f'"{key}" is missing'))
    return cls(given, line), problems


def is_mistyped(key: str, cls: type[Record], node: dict[str, Any]) -> bool:
    """Whether an unknown key is meant for this one. That mistake is reported, so the absence need not be."""
    return any(closest(str(other), fields(cls)) == key for other in node if other not in fields(cls))


def read_record(cls: type[R], node: Any, line: int | None = None) -> R:
    result, problems = read_partly(cls, node, line)
    if problems:
        raise Invalid(*problems)
    try:
        result.validate()
        result.validate_lines(node)
    except Invalid as error:
        raise Invalid(*error.at(None, cls.kind or None)) from None
    return result


def record_schema(cls: type[Record]) -> dict[str, Any]:
    known = fields(cls)
    return {
        "type": "object",
        "properties": {key: f.shape.schema() | {"description": f.description} for key, f in known.items()},
        "required": [key for key, f in known.items() if f.required or key == cls.kind],
        "additionalProperties": False,
    }


def record_shape(cls: type[Record]) -> Shape:
    return Shape(lambda node: read_record(cls, node), lambda: record_schema(cls))


def variant(noun: str, kinds: Mapping[str, type[Record]]) -> Shape:
    """One of several records, named by a key or, if it needs no value, by a bare word."""

    def read(node: Any) -> Record:
        if isinstance(node, str):
            if node in kinds and fields(kinds[node])[node].required:
                raise Invalid(Problem(None, f'the {noun} "{node}" needs a value, as in "{node}: ..."', ""))
            node = {node: None}
        if not isinstance(node, dict) or not node:
            raise expected(f"a {noun}", node)
        names = [key for key in node if key in kinds]
        if len(names) > 1:
            raise Invalid(Problem(line_of(node, names[1]), f'"{names[0]}" and "{names[1]}" are two {noun}s in one', ""))
        if not names:
            options = {key for cls in kinds.values() for key in fields(cls)}
            key = next((key for key in node if key not in options), next(iter(node)))
            raise Invalid(Problem(line_of(node, key), f"unknown {noun} {quote(key)}. {suggest(str(key), kinds)}", ""))
        return read_record(kinds[names[0]], node, line_of(node, names[0]))

    def schema() -> dict[str, Any]:
        bare = [(name, cls) for name, cls in kinds.items() if not fields(cls)[name].required]
        words = [{"const": name, "description": cls.__doc__} for name, cls in bare]
        return {"anyOf": [*words, *map(record_schema, kinds.values())]}

    return Shape(read, schema)
