"""How the requests of one suite's trials differ from the baseline's."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from ci_eval.model.answers import Answer
from ci_eval.model.edits import Edit
from ci_eval.run.cases import RunCase

if TYPE_CHECKING:
    from ci_eval.blame.watcher import EditWatcher


class RequestEdits:
    def __init__(self, cases: Sequence[RunCase]) -> None:
        self._compared = {each.id: each for each in cases if each.suite.reuse and each.has_stored_requests}
        # For each case that was played, in the order in which they were found.
        self.by_case: dict[str, dict[Edit, None]] = {}
        # Equal edits are one object, to save memory.
        self._every: dict[Edit, Edit] = {}

    def watcher(self, id: str, kept: Collection[Edit] | None, *, replays_baseline: bool) -> "EditWatcher | None":
        """For one attempt at a trial, if the baseline has requests to compare with."""
        if not (each := self._compared.get(id)):
            return None
        from ci_eval.blame.watcher import EditWatcher

        def baseline() -> list[list[Answer]]:
            return [[answer.load() for answer in trial.answers] for trial in each.old_trials if trial.answers]

        opening, rules, has_user = each.case.opening, each.suite.matching, bool(each.case.user)
        return EditWatcher(baseline, opening, rules, kept=kept, replays_baseline=replays_baseline, has_user=has_user)

    def add(self, id: str, edits: Iterable[Edit]) -> None:
        self.by_case.setdefault(id, {}).update({self._every.setdefault(edit, edit): None for edit in edits})
