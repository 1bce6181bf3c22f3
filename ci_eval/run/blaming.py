"""`--blame`, which goes on after a red verdict, and never changes it."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.blame.causes import BrokenCase, Undone, find_causes
from ci_eval.blame.edits import Neighbours
from ci_eval.blame.places import place_of
from ci_eval.blame.search import Kept, Rates
from ci_eval.errors import Interrupted, RunError
from ci_eval.model.edits import Blame, Cause, Counts, Edit
from ci_eval.model.results import BLOCKING, CaseResult, Trial, TrialSummary
from ci_eval.run.cases import RunCase
from ci_eval.run.open_suite import OpenSuite, Watched
from ci_eval.run.suites import OpenSuites
from ci_eval.system import files
from ci_eval.text.wording import listed

_CRASH = "error"


class Blamed(NamedTuple):
    causes: list[Cause]
    blame: Blame
    agent_calls: int = 0


def blame(
    cases: Sequence[RunCase], results: Sequence[CaseResult], suites: OpenSuites, reports: Collection[Path]
) -> Blamed:
    """`reports` are the files that this run reads or writes."""
    by_id, obstacles = {each.id: each for each in cases}, dict[str, list[str]]()
    broken = []
    for result in results:
        if result.verdict in BLOCKING:
            if obstacle := _obstacle(by_id[result.id], result):
                obstacles.setdefault(obstacle, []).append(result.id)
            else:
                broken.append(result)
    trials, edits = _Trials(by_id, broken, suites), suites.edits
    causes, done = find_causes([_as_broken(result, edits, by_id[result.id]) for result in broken], trials.play)
    notes = [f"No cause was sought for {listed(ids)}: {obstacle}" for obstacle, ids in obstacles.items()]
    skipped = {path.resolve() for path in (*reports, *filter(None, (each.suite.answers_file for each in cases)))}
    causes = [_placed(cause, trials.neighbours, skipped) for cause in causes]
    return Blamed(causes, replace(done, notes=[*done.notes, *notes]), trials.agent_calls)


def _obstacle(each: RunCase, result: CaseResult) -> str | None:
    if not each.old:
        return "that takes --baseline, and a case that passed there."
    # In a run that is plainly red, not every failure is confirmed.
    is_unconfirmed = result.unsettled and not result.change
    if not (each.old.passes and (result.change == "broken" or is_unconfirmed)):
        return "that takes a case that passed on the baseline, and has not been edited."
    if not each.has_stored_requests:
        return "the baseline has no stored requests. That takes reuse, with observe or a chat target."
    if each.suite.missing_keys:
        return f"it has to ask the model, and has no {listed(each.suite.missing_keys)}."
    return None


def _as_broken(result: CaseResult, edits: dict[str, list[Edit]], each: RunCase) -> BrokenCase:
    assert each.old
    rates = Rates.of(*(Counts(side.passes, len(side.trials)) for side in (each.old, result)))
    return BrokenCase(result.id, rates, edits.get(result.id), failures=0 if result.passes else len(result.trials))


def _faults(trial: Trial | TrialSummary) -> set[object]:
    """The ways in which it failed."""
    if trial.run.status == "error":
        return {_CRASH}
    gates = (check for check in trial.checks if check.severity == "gate" and not check.passed)
    return set() if trial.passed else {(check.title, check.line, check.turn) for check in gates} or {trial.run.status}


class _Trials:
    def __init__(self, cases: dict[str, RunCase], broken: Sequence[CaseResult], suites: OpenSuites) -> None:
        self._cases, self._suites = cases, suites
        self._faults = {case.id: {fault for trial in case.trials for fault in _faults(trial)} for case in broken}
        self.neighbours: dict[Edit, Neighbours] = {}
        self.agent_calls = 0

    def play(self, id: str, trials: Sequence[Kept | None]) -> list[Undone]:
        done: dict[int, Watched] = {}

        def work(suite: OpenSuite, each: RunCase, number: int) -> Watched:
            return suite.with_edits_undone(each, trials[number])

        try:
            jobs = [(self._cases[id], number) for number in range(len(trials))]
            self._suites.schedule(jobs, work, lambda _, number, watched: done.update({number: watched}))
        except Interrupted:
            raise RunError("The search was interrupted.") from None
        finally:
            self.agent_calls += sum(len(watched.played.trial.run.each_turn) for watched in done.values())
        return [self._undone(id, done[number]) for number in range(len(trials))]

    def _undone(self, id: str, watched: Watched) -> Undone:
        trial, watcher = watched.played.trial, watched.watcher
        if trial.outage or not watcher:
            raise RunError("An outage ended the search.")
        self.neighbours |= watcher.edits
        # The provider may refuse a mix that nobody wrote, such as the old model with a new setting.
        is_spoiled = watcher.was_refused and _CRASH not in self._faults[id]
        # The code may have changed with an edit, so that it cannot read the answer to the old prompt.
        fails_anew = not trial.passed and self._faults[id].isdisjoint(_faults(trial))
        is_restored = watcher.is_restored and not watcher.was_refused and not fails_anew
        return Undone(None if is_spoiled else trial.passed, is_restored, list(watcher.edits))


def _placed(cause: Cause, neighbours: dict[Edit, Neighbours], skipped: Collection[Path]) -> Cause:
    edit = Edit(where=cause.where, before=cause.before, after=cause.after)
    place = place_of(edit, neighbours.get(edit, Neighbours()), skipped)
    return replace(cause, file=files.shown(place.path), line=place.number) if place else cause
