"""From the broken cases of a run to their causes, within one allowance of trials."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.blame import search
from ci_eval.blame.search import Finding, Kept, Rates, Suspect
from ci_eval.errors import RunError
from ci_eval.model.edits import Blame, Cause, Edit
from ci_eval.model.results import as_type
from ci_eval.text.wording import listed

MOST_TRIALS = 60
_UNLESS = ", unless the model now answers differently."


class BrokenCase(NamedTuple):
    id: str
    rates: Rates
    # Those that its requests had. None if its trials are those of a lost run.
    edits: Sequence[Edit] | None
    # Its trials in this run, if they all failed.
    failures: int = 0


class Undone(NamedTuple):
    """A trial that was played with some edits undone."""

    passed: bool | None
    # Whether its requests were then the baseline's, as far as the model can see, and it failed in no new way.
    is_restored: bool
    edits: Sequence[Edit] = ()


# Plays the case once for each set of edits, with those kept and all others undone. None keeps them all.
PlayUndone = Callable[[str, Sequence[Kept | None]], list[Undone]]


class _OutOfTrials(Exception):
    pass


class _Experiments:
    def __init__(self, play: PlayUndone) -> None:
        self._play, self.trials = play, 0
        # The cases of which something could not be undone.
        self.unrestored: set[str] = set()

    def _played(self, case: BrokenCase, trials: Sequence[Kept | None]) -> list[Undone]:
        if self.trials + len(trials) > MOST_TRIALS:
            raise _OutOfTrials
        results = self._play(case.id, trials)
        self.trials += len(trials)
        return results

    def edits_of(self, case: BrokenCase) -> Sequence[Edit]:
        return self._played(case, [None])[0].edits if case.edits is None else case.edits

    def on(self, case: BrokenCase) -> search.Play:
        def play(trials: Sequence[Kept]) -> list[bool | None]:
            results = self._played(case, trials)
            if any(not kept and not result.is_restored for kept, result in zip(trials, results, strict=True)):
                self.unrestored.add(case.id)
            return [result.passed for result in results]

        return play


def find_causes(cases: Sequence[BrokenCase], play: PlayUndone) -> tuple[list[Cause], Blame]:
    """The case that fell furthest comes first. What broke it is then tried on the others."""
    experiments, ranked = _Experiments(play), sorted(cases, key=lambda case: case.rates.broken - case.rates.sound)
    findings: dict[Suspect, tuple[Finding, list[str]]] = {}
    # From what is said of some cases to their ids.
    notes: dict[str, list[str]] = {}
    for place, case in enumerate(ranked):
        try:
            found = _explanation(case, list(findings), experiments)
        except (_OutOfTrials, RunError) as error:
            why = (
                f". {error}" if isinstance(error, RunError) else f": no edit was confirmed within {MOST_TRIALS} trials."
            )
            notes["Cannot tell what broke {}" + why] = [left.id for left in ranked[place:]]
            break
        if isinstance(found, str):
            notes.setdefault(found, []).append(case.id)
        else:
            findings.setdefault(found.suspect, (found, []))[1].append(case.id)
    sentences = [note.replace("{}", listed(ids), 1) for note, ids in notes.items()]
    return [cause for found in findings.values() for cause in _causes_of(*found)], Blame(experiments.trials, sentences)


def _explanation(case: BrokenCase, guilty: Sequence[Suspect], experiments: _Experiments) -> Finding | str:
    """With no edit to blame, a sentence in which {} stands for the case."""
    play, every_edit = experiments.on(case), experiments.edits_of(case)
    edits = [edit for edit in every_edit if not edit.untested]
    every = frozenset(edits)
    for suspect in guilty:
        if suspect.edits <= every and search.also_broke(suspect, every, case.rates, case.failures, play):
            return Finding(suspect)
    finding = search.search(edits, case.rates, play) if edits else Finding(search.ELSEWHERE)
    if finding.suspect.edits:
        return finding
    if finding.suspect == search.BAD_LUCK:
        return "Cannot tell what broke {}: it passed when it was played again, with the edits too."
    if case.id in experiments.unrestored or edits != list(every_edit):
        return "Cannot tell what broke {}: the cause is in the code, in the tools or in an edit that is untested."
    if edits:
        return (
            "No edit broke {}: it fails with all of them undone too, so the cause is in the code or the tools" + _UNLESS
        )
    return "No edit was found in what {} asks the model, so look at the code, the tools or a simulated user" + _UNLESS


def _causes_of(finding: Finding, ids: list[str]) -> list[Cause]:
    edits = sorted(finding.suspect.edits, key=lambda edit: (edit.where, edit.after, edit.before))
    counts = {"with_edit": finding.with_edits, "without_edit": finding.without_edits}
    causes = [as_type(Cause, edit, cases=ids, **counts) for edit in edits]
    if len(edits) == 1 or finding.suspect.is_either:
        return causes
    return [replace(cause, only_with=other) for cause, other in zip(causes, edits[::-1], strict=True)]
