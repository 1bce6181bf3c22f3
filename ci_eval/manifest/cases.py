"""From the entries under `cases` to Cases: one each, or one for each row of a dataset."""

from collections.abc import Iterator
from typing import Any

from ci_eval.checks.base import Check
from ci_eval.errors import RunError
from ci_eval.manifest import rows
from ci_eval.manifest.definitions import CaseKeys, ManifestKeys, Turn
from ci_eval.manifest.problems import Problems, RowPlace
from ci_eval.manifest.slots import CheckReader, Slot
from ci_eval.manifest.suite import Case
from ci_eval.syntax.options import fields, is_mistyped, read_partly, record_shape
from ci_eval.syntax.shapes import Invalid, Problem, line_of, list_of
from ci_eval.syntax.templates import Fill
from ci_eval.system import files
from ci_eval.verdicts import rates
from ci_eval.verdicts.progress import Rows

# Their parts cannot be read until a row has filled them in.
_NESTED = "user", "world", "fakes"
_PER_ROW = "id", "input", "context", "description", "tags", "skip", "timeout", "repeat", "pass_rate", *_NESTED


class CaseReader:
    def __init__(self, manifest: ManifestKeys, problems: Problems) -> None:
        self.manifest, self.problems = manifest, problems
        self.defaults = {key: getattr(manifest, key) for key in ("timeout", "repeat", "pass_rate")}
        self.checks = CheckReader(problems, has_judge=manifest.judge is not None)

    def cases(self, node: Any, line: int) -> Iterator[Case]:
        before = self.problems.count
        try:
            entry = _Entry(self, node, line)
        except Invalid as error:
            self.problems.add(error.at(line))
            return
        try:
            if entry.keys.dataset and entry.columns:
                yield from self._rows(entry, sound=self.problems.count == before)
            elif self.problems.count == before:
                yield entry.case({})
        except Invalid as error:
            self.problems.add(error.at(line))
        except RunError as error:
            self.problems.add_elsewhere(error, line)

    def _rows(self, entry: "_Entry", *, sound: bool) -> Iterator[Case]:
        from ci_eval.manifest import datasets

        assert entry.keys.dataset and entry.columns
        if not entry.columns.used:
            if sound:
                raise Invalid('the case uses no column of its dataset. Write one as "{{ column }}".')
            return
        table, name = datasets.read(entry.keys.dataset, list(entry.columns.used)), files.shown(entry.keys.dataset)
        group = Rows(entry.keys.row_pass_rate, len(table)) if entry.keys.row_pass_rate else None
        for number, (line, cells) in enumerate(table if sound else [], 1):
            try:
                yield entry.case(cells, number, (name, line), group)
            except Invalid as error:
                self.problems.add_row((name, line), error.at(entry.line))


class _Entry:
    """One entry under `cases`, with all that its rows share already read."""

    def __init__(self, reader: CaseReader, node: Any, line: int) -> None:
        self.reader, self.node, self.line = reader, node, line
        self.columns = rows.Columns() if isinstance(node, dict) and "dataset" in node else None
        self.fills = {key: fill for key in _PER_ROW if self.columns and (fill := self._compile(node, key))}
        shared = rows.without(rows.with_listed_checks(node), self.fills.keys() & _NESTED) if self.columns else node
        self.keys, problems = read_partly(CaseKeys, shared)
        self.row_turns = self._compile(node, "turns") if rows.is_placeholder(node.get("turns")) else None
        problems = [problem for problem in problems if not (self.row_turns and problem.key == "turns")]
        problems = [problem for problem in problems if problem.key not in self.fills]
        self.values = reader.defaults | {key: self.keys.given[key] for key in _PER_ROW if key in self.keys.given}
        is_opened = "input" in node or "user" in node
        if is_opened == ("turns" in node) and not is_mistyped("input", CaseKeys, node):
            problems.append(Problem(line, "a case needs either `input` or `turns`, or a `user` in place of `turns`"))
        if "user" in node and reader.manifest.simulator is None:
            problems.append(Problem(line_of(node, "user"), "`user` needs a `simulator` at the top of the manifest"))
        if "row_pass_rate" in node and not self.columns:
            problems.append(Problem(line_of(node, "row_pass_rate"), "`row_pass_rate` needs a `dataset`"))
        reader.problems.add(Invalid(*problems).at(line))

        self.own = reader.checks.slots(self.keys.checks, self.columns)
        self.shared = reader.checks.slots(reader.manifest.checks if self.keys.inherit else (), self.columns)
        self.turns: list[tuple[Any, Fill | None, list[Slot]]] = []
        for index, turn_node in enumerate(self.keys.turns):
            try:
                turn, problems = read_partly(Turn, rows.with_listed_checks(turn_node) if self.columns else turn_node)
                fill = self._compile(turn_node, "input")
                self.turns.append((turn.given.get("input"), fill, reader.checks.slots(turn.checks, self.columns)))
            except Invalid as error:
                problems = error.problems
            reader.problems.add(Invalid(*problems).at(line_of(self.keys.turns, index)))

    def _compile(self, node: Any, key: str) -> Fill | None:
        try:
            return self.columns.compile(node[key]) if self.columns and key in node else None
        except Invalid as error:
            raise Invalid(*error.at(line_of(node, key), key)) from None

    def case(
        self, cells: dict[str, Any], number: int = 0, row: RowPlace | None = None, group: Rows | None = None
    ) -> Case:
        """`number` counts a dataset's rows from 1."""
        values, manifest, filled = self.values.copy(), self.reader.manifest, self.reader.checks.filled
        problems: list[Problem] = []
        for key, fill in self.fills.items():
            try:
                values[key] = fields(CaseKeys)[key].shape.read(fill(cells))
            except Invalid as error:
                problems += error.at(line_of(self.node, key), key)
        dropped: list[Slot] = []
        # Outside a dataset, checks are filled from the context.
        cells = cells if self.columns else {"context": values.get("context")}
        values["checks"] = filled(self.own, cells, dropped, problems)
        if self.turns:
            values["turn_checks"] = tuple(filled(slots, cells, dropped, problems) for _, _, slots in self.turns)
        values["checks"] += filled(self.shared, cells, dropped, problems)
        if problems:
            raise Invalid(*problems)

        values["inputs"] = (values.pop("input"),) if "input" in values else ()
        if self.row_turns:
            values["inputs"], values["turn_checks"] = self._turns_in(self.row_turns(cells))
        elif self.turns:
            read = fields(Turn)["input"].shape.read
            values["inputs"] = tuple(read(fill(cells)) if fill else said for said, fill, _ in self.turns)
        if manifest.world:
            values["world"] = manifest.world.overridden_by(values.get("world"))
        if manifest.fakes:
            values["fakes"] = manifest.fakes | values.get("fakes", {})
        if number and "id" not in self.fills:
            values["id"] += f"/{number}"
        values["line"], values["row"], values["rows"] = self.line, row, group
        case = Case(**values)
        self._require_gradable(case, dropped)
        return case

    def _require_gradable(self, case: Case, dropped: list[Slot]) -> None:
        if dropped:
            self._require_own_gate(case, dropped[0])
        elif not case.checks and not any(case.turn_checks):
            raise Invalid("the case has no checks")
        if self.reader.checks.looks_at_world:
            _require_world(case)
        if case.pass_rate not in (1, "baseline") and rates.needed(float(case.pass_rate), case.repeat) == case.repeat:
            raise Invalid(
                f"pass_rate {case.pass_rate} of repeat {case.repeat} tolerates no failure. "
                "Raise `repeat`, or lower `pass_rate`."
            )

    def _turns_in(self, cell: Any) -> tuple[tuple[Any, ...], tuple[tuple[Check, ...], ...]]:
        line, column = line_of(self.node, "turns"), rows.sole_column(self.node["turns"])
        try:
            if rows.is_blank(cell):
                raise Invalid(f'"{column}" is blank')
            nodes = rows.as_list(cell, column)
            if any(isinstance(node, str) for node in nodes):
                raise Invalid('each turn is an object, such as {"input": "Hello"}')
            turns = list_of(record_shape(Turn)).read(nodes)
            checks = tuple(
                tuple(self.reader.checks.read_from_cell(node, line) for node in turn.checks) for turn in turns
            )
        except Invalid as error:
            raise Invalid(*(problem._replace(line=line) for problem in error.at(line, "turns"))) from None
        return tuple(turn.input for turn in turns), checks

    def _require_own_gate(self, case: Case, dropped: Slot) -> None:
        """Checks that every case has say nothing about this row."""
        common = [slot.check for slot in self.shared]
        if not any(check.severity == "gate" and check not in common for check in case.all_checks()):
            raise Invalid(
                Problem(dropped.line, f'"{dropped.sole_column}" is blank, which leaves the row with no gate of its own')
            )


def _require_world(case: Case) -> None:
    for check in (check for checks in case.turn_checks for check in checks):
        if check.needs_state or "command" in check.kinds:
            raise Invalid(
                Problem(check.line, "the world is looked at after the last turn, so put this check on the case")
            )
    for check in case.checks:
        if check.needs_state and not (case.world and case.world.has_state):
            raise Invalid(
                Problem(check.line, "this check reads the state, so it needs a `world` with `state` or `files`")
            )
