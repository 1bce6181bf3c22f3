"""A manifest's checks: those that are read once, and those that a dataset's row or a case's context fills in."""

from typing import Any, NamedTuple

from ci_eval.checks.base import Check
from ci_eval.checks.known import DEFINITION
from ci_eval.manifest import rows
from ci_eval.manifest.problems import Problems
from ci_eval.syntax.shapes import Invalid, Problem, line_of
from ci_eval.syntax.templates import Fill
from ci_eval.text import jsontext


class Slot(NamedTuple):
    """It has a `check`, or else a row must `fill` it."""

    check: Check | None
    fill: Fill | None = None
    line: int | None = None
    sole_column: str | None = None
    # The row gives whole checks, and not parts of one.
    is_list: bool = False
    node: Any = None


class CheckReader:
    def __init__(self, problems: Problems, *, has_judge: bool) -> None:
        self._problems, self._has_judge = problems, has_judge
        # Those that the checks spell out.
        self.names: list[str] = []
        self.looks_at_world = False
        # By node, so that top-level checks and aliases are read once.
        self._read: dict[tuple[int, int | None], Slot] = {}

    def slots(self, nodes: Any, columns: rows.Columns | None) -> list[Slot]:
        slots = []
        for index, node in enumerate(nodes):
            line = line_of(nodes, index)
            try:
                if columns and (fill := columns.compile(node, is_check=True)):
                    slots.append(Slot(None, fill, line, rows.sole_column(node), rows.is_placeholder(node), node))
                    continue
                if (id(node), line) not in self._read:
                    fill = rows.compile_with_context(node)
                    self._read[id(node), line] = Slot(None if fill else self.read(node, line), fill, line)
                slots.append(self._read[id(node), line])
            except Invalid as error:
                self._problems.add(error.at(line))
        return slots

    def read(self, node: Any, line: int | None) -> Check:
        check: Check = DEFINITION.read(node)
        if check.line != line:
            check = check.replacing(line=line)
        if check.asks_judge and not self._has_judge:
            raise Invalid("a judge check needs a `judge` at the top of the manifest")
        self.looks_at_world |= check.needs_state or "command" in check.kinds
        for part in check.parts():
            self.names += part.names
        return check

    def read_from_cell(self, node: Any, line: int | None) -> Check:
        """A cell is not filled, so a check that forbids a placeholder's value would pass whatever happened."""
        if rows.compile_with_context(node):
            raise Invalid("{{ context.KEY }} is not filled in a row's own checks. Write the value itself.")
        return self.read(node, line)

    def filled(
        self, slots: list[Slot], cells: dict[str, Any], dropped: list[Slot], problems: list[Problem]
    ) -> tuple[Check, ...]:
        """A slot that this row leaves blank goes to `dropped`."""
        checks = []
        for slot in slots:
            if slot.check:
                checks.append(slot.check)
            elif slot.sole_column and rows.leaves_blank(slot.node, cells.get(slot.sole_column)):
                dropped.append(slot)
            elif slot.fill:
                try:
                    if not slot.is_list:
                        node = slot.fill(cells)
                        if slot.sole_column:
                            _refuse_list_as_text(node, slot.sole_column)
                        checks.append(self.read(node, slot.line))
                    elif nodes := rows.as_list(slot.fill(cells), slot.sole_column):
                        checks += [self.read_from_cell(node, slot.line) for node in nodes]
                    else:
                        dropped.append(slot)
                except Invalid as error:
                    # A row's own lines are those of another file.
                    problems += (
                        [p._replace(line=slot.line) for p in error.problems] if slot.is_list else error.at(slot.line)
                    )
        return tuple(checks)


def _refuse_list_as_text(check: dict[str, Any], column: str) -> None:
    """No reply has the list's own spelling, so the check would always pass."""
    if isinstance(cell := check.get("not_contains"), str) and isinstance(jsontext.opened(cell), list):
        raise Invalid(f'not_contains: "{column}" holds a list as text. Write {{{{ {column} | json }}}}.')
