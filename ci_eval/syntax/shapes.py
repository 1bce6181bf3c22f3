"""The shapes that manifest values take. Each reads a value, says what is wrong with it, and is a JSON Schema."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from ci_eval.system import platform
from ci_eval.text import credentials, jsontext
from ci_eval.text.wording import quote, suggest

# The folder of the manifest being read, which its paths are relative to.
folder: ContextVar[Path] = ContextVar("folder")


class Bare:
    """An unquoted number, boolean or null. Where text is expected, it is what was typed."""

    __slots__ = ("text", "value")

    def __init__(self, text: str, value: Any) -> None:
        self.text, self.value = text, value


class Map(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class Seq(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


def line_of(node: Any, key: str | int) -> int | None:
    line: int | None = node.lines[key] if hasattr(node, "lines") else None
    return line


def plain(node: Any) -> Any:
    if isinstance(node, str):
        return node
    if isinstance(node, Bare):
        return node.value
    if isinstance(node, dict):
        return {key: plain(value) for key, value in node.items()}
    return [plain(item) for item in node] if isinstance(node, list | tuple) else node


class Problem(NamedTuple):
    line: int | None
    message: str
    key: str | None = None
    # Text stands where another type is needed, as happens with a table's cell.
    wants_other_type: bool = False

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


class Invalid(Exception):
    def __init__(self, *problems: str | Problem) -> None:
        self.problems = [Problem(None, p) if isinstance(p, str) else p for p in problems]

    def at(self, line: int | None, key: str | None = None) -> list[Problem]:
        """The problems, with this place given to those that have none nearer."""
        return [p._replace(line=p.line or line, key=key if p.key is None else p.key) for p in self.problems]


class Shape(NamedTuple):
    read: Callable[[Any], Any]
    schema: Callable[[], dict[str, Any]]

    def then(self, convert: Callable[[Any], Any]) -> "Shape":
        return Shape(lambda node: convert(self.read(node)), self.schema)


def expected(what: str, node: Any) -> Invalid:
    value = plain(node)
    message = f"expected {what}, but found {'nothing' if value is None else quote(value, 60)}"
    return Invalid(Problem(None, message, wants_other_type=isinstance(value, str)))


def _text(node: Any) -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, Bare) and node.text:
        return node.text
    if isinstance(node, int | float):
        return jsontext.dump(node)
    raise expected("text (put it in quotes)" if isinstance(node, dict) else "text", node)


def _name(node: Any) -> str:
    if not (text := _text(node)):
        raise Invalid("must not be empty")
    return text


def _flag(node: Any) -> bool:
    value = plain(node)
    if not isinstance(value, bool):
        raise expected("true or false", node)
    return value


ANY = Shape(plain, dict)
TEXT = Shape(_text, lambda: {"type": ["string", "number", "boolean"]})
NAME = Shape(_name, TEXT.schema)
FLAG = Shape(_flag, lambda: {"type": "boolean"})
FILE = NAME.then(lambda name: folder.get(Path()) / name)


def number(least: float | None = 0, most: float | None = None, *, whole: bool = False, above: bool = False) -> Shape:
    bounds = {"exclusiveMinimum" if above else "minimum": least, "maximum": most}
    words = [f"{'above' if above else 'at least'} {least:,}"] if least is not None else []
    words += [f"at most {most:,}"] if most is not None else []
    what = f"a {'whole ' if whole else ''}number" + (f" that is {' and '.join(words)}" if words else "")

    def read(node: Any) -> Any:
        value = plain(node)
        if not jsontext.is_number(value) or (whole and value % 1):
            raise expected(what, node)
        if (least is not None and (value <= least if above else value < least)) or (most is not None and value > most):
            raise expected(what, node)
        return int(value) if whole else value

    schema = {"type": "integer" if whole else "number"} | {k: v for k, v in bounds.items() if v is not None}
    return Shape(read, lambda: schema)


COUNT = number(whole=True)
SHARE = number(0, 1, above=True)


def choice(*names: str) -> Shape:
    def read(node: Any) -> str:
        name = _text(node)
        if name not in names:
            raise Invalid(f"unknown value {quote(name)}. {suggest(name, names)}")
        return name

    return Shape(read, lambda: {"enum": list(names)})


def either(first: Shape, second: Shape, is_second: Callable[[Any], bool]) -> Shape:
    return Shape(
        lambda node: (second if is_second(node) else first).read(node),
        lambda: {"anyOf": [first.schema(), second.schema()]},
    )


def is_mapping(node: Any) -> bool:
    return isinstance(node, dict)


def _read_each(item: Shape, node: Any, keys: Iterable[Any]) -> dict[Any, Any]:
    values, problems = {}, []
    for key in keys:
        try:
            values[key] = item.read(node[key])
        except Invalid as error:
            problems += error.at(line_of(node, key))
    if problems:
        raise Invalid(*problems)
    return values


def list_of(item: Shape, *, empty: bool = False) -> Shape:
    def read(node: Any) -> list[Any]:
        if not isinstance(node, list | tuple):
            raise expected("a list", node)
        if not node and not empty:
            raise Invalid("the list is empty")
        return list(_read_each(item, node, range(len(node))).values())

    return Shape(read, lambda: {"type": "array", "items": item.schema(), "minItems": int(not empty)})


def one_or_more(item: Shape, *, empty: bool = False) -> Shape:
    one = Shape(lambda node: [item.read(node)], item.schema)
    return either(one, list_of(item, empty=empty), lambda node: isinstance(node, (list, tuple)))


def map_of(item: Shape) -> Shape:
    def read(node: Any) -> dict[str, Any]:
        if not isinstance(node, dict):
            raise expected("keys with values", node)
        return _read_each(item, node, node)

    return Shape(read, lambda: {"type": "object", "additionalProperties": item.schema()})


def _entry_point(text: str) -> str:
    module, _, attribute = text.rpartition(":")
    if not module or not all(part.isidentifier() for part in attribute.split(".")):
        raise expected("package.module:name or file.py:name", text)
    return text


ENTRY_POINT = NAME.then(_entry_point)


def _split(line: str) -> list[str]:
    try:
        words = platform.split_command(line)
    except ValueError as error:
        raise Invalid(f"cannot be split into words: {str(error).lower()}") from None
    if not words or {"|", "&&", "||", ">", "<", "2>&1"} & set(words):
        raise Invalid("needs a program and its arguments, and runs with no shell. For one, write [sh, -c, '...'].")
    return words


def _with_secrets_known(words: list[str]) -> list[str]:
    """Reports name a command by its words."""
    credentials.remember(words)
    return words


COMMAND = either(NAME.then(_split), list_of(TEXT), lambda node: isinstance(node, list)).then(_with_secrets_known)
