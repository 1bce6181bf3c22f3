"""Finding each case on the baseline, and saying what changed."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ci_eval.engine.tally import Tally
from ci_eval.model.results import BLOCKING, Before, CaseResult, Change, Comparison, Report, Verdict, spending
from ci_eval.text.wording import count
from ci_eval.verdicts.regression import BASELINE_TRIALS


class Baseline(NamedTuple):
    report: Report
    # Where it came from, for readers.
    label: str


def match(tallies: Sequence[Tally], baseline: Baseline) -> Comparison:
    """Give each case what the baseline knows of it. These are all the cases, selected or not."""
    stored = [case for case in baseline.report.cases if case.trials]
    by_id = {case.id: case for case in stored}
    by_content = defaultdict(list)
    for case in stored:
        by_content[case.input_hash, case.gates_hash].append(case)

    contents = {tally: tally.hashes() for tally in tallies}
    same_id = {t: by_id[t.case.id] for t in tallies if t.case.id in by_id}
    found = {t: old for t, old in same_id.items() if (old.input_hash, old.gates_hash) == contents[t]}
    taken = {old.id for old in found.values()}
    for tally in tallies:
        twins = by_content.get(contents[tally], [])
        if tally not in found and len(twins) == 1 and twins[0].id not in taken:
            found[tally] = twins[0]
            taken.add(twins[0].id)

    # One expired key on the base branch must not excuse everything.
    nothing_passed = not any(case.passes for case in stored)
    for tally in tallies:
        if old := found.get(tally):
            tally.was_sound = old.verdict not in BLOCKING and old.passes > 0
            tally.doubt = "No trial passed on the base branch" if nothing_passed else _doubt(old)
        elif (old := same_id.get(tally)) and old.id not in taken:
            tally.change, tally.doubt = "edited", "The case was edited"
            taken.add(old.id)
        else:
            tally.change, tally.doubt, old = "new", "The case is new", None
        tally.before = _before(old) if old else None

    files = {tally.suite.file for tally in tallies}
    # A manifest that is still there, but was not named this time, has lost nothing.
    gone = {file for file in {case.file for case in stored} if file in files or not Path(file).exists()}
    return Comparison(
        baseline.label,
        removed=[case.id for case in stored if case.id not in taken and case.file in gone],
        newly_skipped=[tally.case.id for tally in tallies if tally.case.skip and tally.before],
    )


def _doubt(old: CaseResult) -> str | None:
    if all(trial.verdict == "errored" for trial in old.trials):
        return "Every trial errored on the base branch"
    if len(old.trials) < BASELINE_TRIALS:
        return f"The baseline has only {count(len(old.trials), 'trial')} of it"
    return None


def _before(old: CaseResult) -> Before:
    example = next((trial for trial in old.trials if trial.passed), old.trials[0])
    return Before(old.id, old.passes, len(old.trials), example.run, *spending(old.trials), old.scores())


def change(tally: Tally, verdict: Verdict) -> Change | None:
    if tally.change or not tally.before or not tally.trials:
        return tally.change
    if tally.was_sound:
        return "broken" if verdict in BLOCKING else "same"
    return "still_failing" if verdict in BLOCKING or not tally.passes else "mended"
