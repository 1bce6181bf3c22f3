"""YAML 1.2 and JSON files, with line numbers and with bare scalars as they were typed."""

import json
import math
import re
from pathlib import Path
from typing import Any

from ci_eval import limits
from ci_eval.errors import Located, RunError
from ci_eval.syntax.shapes import Bare, Invalid, Map, Problem, Seq
from ci_eval.system import files
from ci_eval.text import jsontext
from ci_eval.text.wording import quote

_WORDS = {
    spelling: Bare(spelling, value)
    for word, value in [("true", True), ("false", False), ("null", None), ("~", None), ("", None)]
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(
    r"([-+]?[0-9]{1,1000})|(0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100})|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
)
_JSON_ONLY = re.compile(r"\\\\|(\\ud[89ab]..\\ud[c-f]..)|([\x7f-\x9f\u2028\u2029\ufffe\uffff])", re.IGNORECASE)
_NO_KEY: Any = object()
# Only a bare << merges, so it is held under a key that no text in a file can equal.
_MERGE = "<<\udc00"


def load(path: Path, problems: list[Problem] | None = None) -> Any:
    """The file's one document. Mistakes that leave the rest readable go to `problems`, if given."""
    found: list[Problem] = []
    document = None
    try:
        document = parse(files.read_text(path, limits.MANIFEST_BYTES), found)
    except Invalid as error:
        found, problems = found + error.problems, None
    if problems is not None:
        problems += found
    elif found:
        raise RunError(*(Located(files.shown(path), problem.line, str(problem)) for problem in found))
    return document


def parse(text: str, problems: list[Problem]) -> Any:
    import yaml

    if is_json := re.match(r'\s*(\{\s*"|\[\s*[{"])', text):
        text = _JSON_ONLY.sub(_as_yaml_escape, text.lstrip(" \t"))
    try:
        return _build(yaml.CBaseLoader(text), problems)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        context = f" ({error.context} from line {start})" if start != line else ""
        hint = _hint("\n".join(text.split("\n")[max(line - 2, 0) : line]), error.problem or "")
        language = "JSON" if is_json else "YAML"
        raise Invalid(Problem(line, f"not valid {language}: {error.problem}{context}{hint}")) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Invalid(Problem(line, f"not valid YAML: {error.reason}")) from None


def _hint(lines: str, problem: str) -> str:
    """The likely cause, from the line that the parser stopped at and the one before it."""
    if "escape" in problem:
        return ". Put text with backslashes in single quotes."
    causes = {
        "\xa0": "There is a no-break space here: retype it.",
        r"(?m)^ *\t": "Indent with spaces, not tabs.",
        "(?m)^```": "Remove the Markdown fence.",
        r"(?m)^\s*//": "A comment cannot start with //.",
        r": [^'\"{\[\n]*: ": 'Put text that holds ": " in quotes.',
    }
    return next((f". {cause}" for pattern, cause in causes.items() if re.search(pattern, lines[-2000:])), "")


def json_lines(path: Path, decoder: json.JSONDecoder = jsontext.LENIENT) -> list[tuple[int, Any]]:
    """Each line's number and value."""
    values, problems = [], []
    for line, text in enumerate(files.read_text(path).split("\n"), 1):
        try:
            if text.strip():
                values.append((line, jsontext.parse(text, decoder)))
        except ValueError as error:
            cause = (
                f"{error.msg.removesuffix(' at')} at column {error.colno}"
                if isinstance(error, json.JSONDecodeError)
                else error
            )
            problems.append(Located(files.shown(path), line, f"not valid JSON: {cause}"))
            if text.strip() in ("[", "{"):
                problems[-1].message += ". A JSONL file has one whole object on each line."
                break
        if len(problems) >= 20:
            break
        if len(values) > limits.LINES:
            raise RunError(f"{files.shown(path)}: more lines than the limit of {limits.LINES:,}")
    if problems:
        raise RunError(*problems)
    return values


def _as_yaml_escape(match: re.Match[str]) -> str:
    """JSON allows surrogate pairs and some raw characters that the YAML parser does not."""
    if match[1] and re.fullmatch(r"(\\u[0-9a-fA-F]{4}){2}", match[1]):
        character = json.loads(f'"{match[1]}"')
        return f"\\U{ord(character):08x}"
    return f"\\u{ord(match[2]):04x}" if match[2] else match[0]


def _bare(text: str) -> Any:
    if word := _WORDS.get(text):
        return word
    if text[0] in "0123456789+-." and (match := _NUMBER.fullmatch(text)):
        value = int(text) if match[1] else int(text, 0) if match[2] else float(text)
        if match[1] or math.isfinite(value):
            return Bare(text, value)
    return text


def _build(parser: Any, problems: list[Problem]) -> Any:
    """Built from events, so that nesting and aliases are bounded as they are read."""
    import yaml

    documents = Seq()
    documents.lines = []
    parent: Any = documents
    key, key_line = _NO_KEY, 0
    stack: list[tuple[Any, Any, int, int, str | None, int]] = []
    anchors: dict[str, tuple[Any, int, int]] = {}
    size = copied = 0

    for event in iter(parser.get_event, None):
        kind, line = type(event), event.start_mark.line + 1
        if kind is yaml.ScalarEvent:
            value, weight = event.value, 1 + len(event.value) // 20
            if event.implicit[0] and value == "<<" and key is _NO_KEY and type(parent) is Map:
                value = _MERGE
            elif event.implicit[0] or (event.tag and _tag(event, problems) != "str"):
                value = _bare(value)
            size += weight
            if event.anchor:
                anchors[event.anchor] = value, weight, 0
        elif kind in (yaml.MappingStartEvent, yaml.SequenceStartEvent):
            if len(stack) >= limits.NESTING:
                raise Invalid(Problem(line, f"nested more than the limit of {limits.NESTING} levels"))
            if event.tag:
                _tag(event, problems)
            stack.append((parent, key, key_line, line, event.anchor, size))
            is_mapping = kind is yaml.MappingStartEvent
            parent, key, size = Map() if is_mapping else Seq(), _NO_KEY, size + 1
            parent.lines = {} if is_mapping else []
            continue
        elif kind in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
            value = parent
            parent, key, key_line, line, anchor, before = stack.pop()
            if isinstance(value, Map) and _MERGE in value:
                _merge(value, problems)
            if anchor:
                anchors[anchor] = value, size - before, -1
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise Invalid(Problem(line, f"the alias *{event.anchor} has no anchor before it"))
            value, weight, depth = anchors[event.anchor]
            size, copied = size + weight, copied + weight
            if copied > limits.ALIAS_VALUES:
                raise Invalid(Problem(line, f"aliases expand to more than the limit of {limits.ALIAS_VALUES:,} values"))
            if depth < 0:
                anchors[event.anchor] = value, weight, (depth := _depth(value))
            if len(stack) + depth > limits.NESTING:
                raise Invalid(Problem(line, f"nested more than the limit of {limits.NESTING} levels"))
        else:
            continue

        if type(parent) is Seq:
            parent.append(value)
            parent.lines.append(line)
        elif key is _NO_KEY:
            key, key_line = value.text if type(value) is Bare else value, line
            if type(key) is not str:
                raise Invalid(Problem(line, 'a key must be text. Put a placeholder in quotes: "{{ name }}"'))
        else:
            if key in parent:
                name = quote("<<" if key == _MERGE else key)
                problems.append(Problem(key_line, f"the key {name} is repeated from line {parent.lines[key]}"))
            parent[key], parent.lines[key], key = value, key_line, _NO_KEY

    filled = [index for index, document in enumerate(documents) if document is not _WORDS[""]]
    if len(filled) > 1:
        raise Invalid(Problem(documents.lines[filled[1]], "a second document starts here. Use one file for each."))
    return documents[filled[0]] if filled else None


def _depth(node: Any) -> int:
    if not isinstance(node, dict | list):
        return 0
    return 1 + max(map(_depth, jsontext.members(node)), default=0)


def _tag(event: Any, problems: list[Problem]) -> str:
    tag: str = event.tag.removeprefix("tag:yaml.org,2002:")
    if tag not in ("str", "int", "float", "bool", "null", "map", "seq"):
        problems.append(Problem(event.start_mark.line + 1, f"unknown tag {tag}. Quote text that starts with !"))
    return tag


def _merge(node: Map, problems: list[Problem]) -> None:
    sources, line = node.pop(_MERGE), node.lines.pop(_MERGE)
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, Map):
            problems.append(Problem(line, "<< merges only keys with values"))
            continue
        for key in source:
            if key not in node:
                node[key], node.lines[key] = source[key], source.lines[key]
