"""Filling a dataset case's placeholders from a row."""

import re
from collections.abc import Container
from contextlib import suppress
from typing import Any

from ci_eval.checks.known import CHECKS
from ci_eval.syntax import context_keys
from ci_eval.syntax.shapes import COMMAND, Bare, Invalid, Map, Seq, line_of
from ci_eval.syntax.templates import PLACEHOLDER, Escape, Fill, compile_template
from ci_eval.text import jsontext
from ci_eval.text.wording import quote

_KINDS = {check.kind for check in CHECKS}


class Columns:
    """Compiles the templates of one dataset case, and notes the columns that they use."""

    def __init__(self) -> None:
        self.used: dict[str, None] = {}

    def compile(self, node: Any, *, is_check: bool = False) -> Fill | None:
        if is_check:
            return compile_template(_with_split_command(node), self._source, _escape_in_check)
        return compile_template(node, self._source)

    def _source(self, placeholder: str) -> Fill:
        column, bar, conversion = (part.strip() for part in placeholder.partition("|"))
        if bar and conversion != "json":
            raise Invalid(f'unknown filter "{conversion}" in {{{{ {placeholder} }}}}. The only one is "json".')
        self.used[column] = None

        def get(cells: dict[str, Any]) -> Any:
            if column not in cells:
                raise Invalid(f'the row has no "{column}"')
            return _parsed(column, cells[column]) if bar else cells[column]

        return get


def compile_with_context(check: Any) -> Fill | None:
    """Outside a dataset, where the only cell is the case's `context`."""

    def source(name: str) -> Fill:
        return lambda cells: context_keys.value_of(name, cells.get("context"))

    return compile_template(_with_split_command(check), source, _escape_in_check, pattern=context_keys.PLACEHOLDER)


def _with_split_command(check: Any) -> Any:
    """A command is split before it is filled, so that a value with spaces or quotes stays one argument."""
    if not isinstance(check, Map):
        return check
    copy, line = without(check, ()), check.get("command")
    if isinstance(members := check.get("any_of"), Seq):
        copy["any_of"] = Seq(map(_with_split_command, members))
        copy["any_of"].lines = members.lines
    if isinstance(line, str) and PLACEHOLDER.search(line) and not is_placeholder(line):
        # No argument can hold a NUL, so one stands for each placeholder meanwhile.
        placeholders = (match[0] for match in PLACEHOLDER.finditer(line))
        with suppress(Invalid, StopIteration):
            words = COMMAND.read(PLACEHOLDER.sub("\0", line))
            copy["command"] = [re.sub("\0", lambda _: next(placeholders), word) for word in words]
    return copy


def _parsed(column: str, cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    try:
        # Spreadsheets write TRUE and FALSE.
        return jsontext.parse(cell.lower() if cell.lower() in ("true", "false") else cell, jsontext.STRICT)
    except ValueError:
        raise Invalid(f'"{column}" holds {quote(cell, 60)}, which is not JSON') from None


def _escape_in_check(keys: tuple[str, ...]) -> Escape | None:
    last = keys[-1] if keys else ""
    is_own_key = all(key == "any_of" for key in keys[:-1])
    if (
        last == "$regex"
        or (is_own_key and last in ("regex", "not_regex"))
        or (last == "pattern" and "json_schema" in keys)
    ):
        # The slash too, or a cell could close a /pattern/.
        return lambda text: re.escape(text).replace("/", r"\/")
    return None


def is_placeholder(node: Any) -> bool:
    return isinstance(node, str) and bool(PLACEHOLDER.fullmatch(node))


def with_listed_checks(node: Any) -> Any:
    """`checks: "{{ column }}"` means the same as a list with that one item."""
    if not (isinstance(node, Map) and is_placeholder(node.get("checks"))):
        return node
    listed, copy = Seq([node["checks"]]), Map(node)
    listed.lines, copy.lines, copy["checks"] = [line_of(node, "checks") or 1], node.lines, listed
    return copy


def without(node: Any, keys: Container[str]) -> Any:
    copy = Map({key: value for key, value in node.items() if key not in keys})
    copy.lines = node.lines
    return copy


def as_list(cell: Any, column: str | None) -> list[Any]:
    """Where a cell stands for whole checks or turns. In a table, it holds them as JSON."""
    from ci_eval.manifest.datasets import DECODER

    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{"):
        try:
            cell = jsontext.parse(cell, DECODER)
        except ValueError as error:
            cause = getattr(error, "msg", error)
            raise Invalid(f'"{column}" holds {quote(cell, 60)}, which is not JSON: {cause}') from None
    return cell if isinstance(cell, list) else [cell]


def sole_column(check: Any) -> str | None:
    """The column that is this whole check, or its whole value, if one is."""
    match = PLACEHOLDER.fullmatch(_sole_value(check))
    return match[1].partition("|")[0].strip() if match else None


def _sole_value(check: Any) -> str:
    values = [check[key] for key in check if key in _KINDS] if isinstance(check, dict) else [check]
    return values[0] if len(values) == 1 and isinstance(values[0], str) else ""


def is_blank(cell: Any) -> bool:
    value = cell.value if isinstance(cell, Bare) else cell
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def leaves_blank(check: Any, cell: Any) -> bool:
    """Whether a row has nothing for a check whose whole value is this one cell."""
    if isinstance(cell, str) and jsontext.opened(cell) == [] and "|" in _sole_value(check):
        cell = []
    # To these, an empty list says something: no tool at all, or that very reply.
    return is_blank(cell) and not (cell == [] and isinstance(check, dict) and check.keys() & {"only_tools", "exact"})
