"""For each case, how many trials it gets and which rule gives its verdict."""

from collections import Counter
from collections.abc import Sequence

from ci_eval.engine.tally import Tally
from ci_eval.model.results import BLOCKING
from ci_eval.verdicts import rates, rules
from ci_eval.verdicts.regression import BASELINE_TRIALS, Gate
from ci_eval.verdicts.rules import Ruling


class Plan:
    """`gate` is None where there is no baseline to compare with."""

    def __init__(self, gate: Gate | None, *, as_baseline: bool, all_trials: bool) -> None:
        self.gate, self.as_baseline, self.all_trials = gate, as_baseline, all_trials

    def _repeat(self, tally: Tally) -> int:
        records = self.as_baseline and tally.case.pass_rate == "baseline"
        return max(tally.case.repeat, BASELINE_TRIALS) if records else tally.case.repeat

    def wanted(self, tally: Tally) -> int:
        case, left = tally.case, self._repeat(tally) - len(tally.trials)
        by_baseline = case.pass_rate == "baseline"
        if left > 0 and (self.all_trials or (by_baseline and self.as_baseline) or case.repeat == 1):
            return left
        if by_baseline and self.gate:
            return self.gate.wanted(tally)
        if left <= 0:
            return 0
        guarded = any(check.is_always for check in case.all_checks())
        return rules.trials_wanted(tally.trials, case.repeat, _rate(tally), guarded=guarded)

    def ran_every_trial(self, tally: Tally) -> bool:
        return len(tally.trials) == self._repeat(tally)

    def rulings(self, tallies: Sequence[Tally], *, finished: bool) -> dict[Tally, Ruling]:
        """Cases that never started have none."""
        rulings = {tally: self._ruling(tally, finished) for tally in tallies if tally.trials or tally.case.skip}
        if finished:
            _tolerate_rows(rulings)
        if (self.gate or self.as_baseline) and not any(tally.passes for tally in tallies):
            for tally, (verdict, _) in rulings.items():
                if verdict == "warned":
                    rulings[tally] = "failed", "No trial of any case passed, and no baseline excuses that"
        return rulings

    def _ruling(self, tally: Tally, finished: bool) -> Ruling:
        case, trials = tally.case, tally.trials
        if case.skip:
            return "skipped", case.skip
        if not finished and self.wanted(tally):
            stopped: Ruling = "errored", f"The run stopped before a verdict. Passed {rules.passed_of(trials)}"
            return rules.whatever_the_rate(trials) or stopped
        if case.pass_rate == "baseline" and self.as_baseline:
            reason = f"Passed {rules.passed_of(trials)}, recorded as the baseline"
            return rules.whatever_the_rate(trials) or rules.tolerated(trials, reason)
        if case.pass_rate == "baseline" and self.gate:
            return self.gate.ruling(tally)
        return rules.at_fixed_rate(trials, case.repeat, _rate(tally))


def _rate(tally: Tally) -> float:
    return 1 if tally.case.pass_rate == "baseline" else tally.case.pass_rate


def _tolerate_rows(rulings: dict[Tally, Ruling]) -> None:
    rows = [(tally, tally.case.rows, verdict) for tally, (verdict, _) in rulings.items() if tally.case.rows]
    selected = Counter(group for _, group, _ in rows)
    ran = Counter(group for _, group, verdict in rows if verdict != "skipped")
    passed = Counter(group for _, group, verdict in rows if verdict in ("passed", "warned"))
    for tally, group, verdict in rows:
        if verdict in BLOCKING and selected[group] == group.count and not any(map(rules.is_intolerable, tally.trials)):
            needed = rates.needed(group.pass_rate, ran[group])
            share = f"{passed[group]:,} of {ran[group]:,} rows passed where {needed:,} must"
            reason = f"{rulings[tally][1]}, and {share}"
            rulings[tally] = "warned" if passed[group] >= needed else verdict, reason
