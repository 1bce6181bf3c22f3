"""Finding each case on the baseline, and saying what changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.model.results import BLOCKING, Before, CaseResult, Change, Comparison, Report, Trial, Verdict, spending
from ci_eval.run.tally import Tally
from ci_eval.text.wording import count
from ci_eval.verdicts import rules
from ci_eval.verdicts.regression import BASELINE_TRIALS

_MOST_KEPT = 16


class Baseline(NamedTuple):
    report: Report
    # Where it came from, for readers.
    label: str


def match(tallies: Sequence[Tally], baseline: Baseline) -> Comparison:
    """Give each case what the baseline knows of it. These are all the cases, selected or not."""
    stored = [replace(case, trials=case.fair_trials) for case in baseline.report.cases if case.fair_trials]
    left = list(stored)
    # By id while it is unchanged, by content after a rename, then by what is left of either after an edit.
    left = _pair(tallies, left, lambda id, case: (id, case.input_hash, case.gates_hash))
    left = _pair(tallies, left, lambda id, case: (case.input_hash, case.gates_hash))
    left = _pair(tallies, left, lambda id, case: (id, case.input_hash))
    left = _pair(tallies, left, lambda id, case: case.input_hash, if_id_is_free=True)
    left = _pair(tallies, left, lambda id, case: id)

    # One expired key on the base branch must not excuse everything.
    nothing_passed = not any(case.passes for case in stored)
    for tally in tallies:
        if not (old := tally.old):
            tally.change, tally.doubt = "new", "The case is new"
            continue
        tally.before = _before(old)
        if old.input_hash != tally.input_hash:
            tally.change, tally.doubt = "edited", "The case was edited"
        else:
            tally.doubt = "No trial passed on the base branch" if nothing_passed else _doubt(old)

    files = {tally.suite.file for tally in tallies}
    # A manifest that is still there, but was not named this time, has lost nothing.
    gone = {file for file in {case.file for case in left} if file in files or not Path(file).exists()}
    return Comparison(
        baseline.label,
        removed=[case.id for case in left if case.file in gone],
        newly_skipped=[tally.case.id for tally in tallies if tally.case.skip and tally.before],
    )


def _pair(
    tallies: Sequence[Tally],
    stored: list[CaseResult],
    key: Callable[[str, Tally | CaseResult], Hashable],
    *,
    if_id_is_free: bool = False,
) -> list[CaseResult]:
    """Pair the cases whose key only one stored case has, and give the stored ones that remain."""
    by_key = defaultdict(list)
    for old in stored:
        by_key[key(old.id, old)].append(old)
    taken = set()
    ids = {tally.case.id for tally in tallies} if if_id_is_free else set()
    for tally in tallies if stored else ():
        twins = [] if tally.old else by_key.get(key(tally.case.id, tally), [])
        # A dataset's rows shift their ids. Any other case with a new id and new gates is a new case.
        if len(twins) == 1 and (not if_id_is_free or (tally.case.row and twins[0].row and twins[0].id in ids)):
            tally.old = twins.pop()
            taken.add(id(tally.old))
    return [old for old in stored if id(old) not in taken]


def _doubt(old: CaseResult) -> str | None:
    if all(trial.verdict == "errored" for trial in old.trials):
        return "Every trial errored on the base branch"
    if len(old.trials) < BASELINE_TRIALS:
        return f"The baseline has only {count(len(old.trials), 'trial')} of it"
    return None


def _before(old: CaseResult) -> Before:
    example = next((trial for trial in old.trials if trial.passed), old.trials[0])
    return Before(old.id, old.passes, len(old.trials), example.run, *spending(old.trials), old.scores())


def needs_regrading(tally: Tally) -> bool:
    return tally.old is not None and not tally.change and tally.old.gates_hash != tally.gates_hash


def take_regraded(tally: Tally, trials: list[Trial] | None) -> None:
    """`trials` are the baseline's under the new gates, or None if they cannot be graded again."""
    old = tally.old
    assert old
    if trials is None or (old.passes and not any(trial.passed for trial in trials)):
        tally.change = "edited"
        tally.doubt = "The case's gates were edited" if trials is None else "No baseline trial passes the edited gates"
        return
    tally.old, tally.regraded = replace(old, trials=trials), True
    tally.before, tally.doubt = _before(tally.old), tally.doubt or _doubt(tally.old)


def change(tally: Tally, verdict: Verdict) -> Change | None:
    old = tally.old
    if tally.change or not old or not tally.trials:
        return tally.change
    # A case that was red for a drop has still passed, and what it shows now is what later runs compare with.
    is_by_rate = tally.pass_rate != "baseline" and old.verdict in BLOCKING and not tally.regraded
    if old.passes and not is_by_rate and not any(map(rules.is_intolerable, old.trials)):
        return "broken" if verdict in BLOCKING else "same"
    return "still_failing" if verdict in BLOCKING or not tally.passes else "mended"


def with_kept_trials(tally: Tally, verdict: Verdict) -> list[Trial]:
    """For a baseline of the same commit as the last, whose trials are further draws of the same agent."""
    old = tally.old
    if not old or tally.change or tally.regraded or verdict in BLOCKING or tally.pass_rate != "baseline":
        return tally.trials
    room = _MOST_KEPT - sum(not trial.extra for trial in tally.trials)
    kept = old.trials[-room:] if room > 0 else []
    return [*(replace(trial, kept=True) for trial in kept), *tally.trials]
