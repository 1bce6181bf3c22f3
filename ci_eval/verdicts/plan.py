"""For each case, how many trials it gets and which rule gives its verdict."""

from collections.abc import Sequence
from typing import TypeVar

from ci_eval.model.results import BLOCKING
from ci_eval.text.wording import count
from ci_eval.verdicts import rules
from ci_eval.verdicts.progress import CaseProgress
from ci_eval.verdicts.regression import Gate, Play
from ci_eval.verdicts.rows import apply_shares, is_excusable
from ci_eval.verdicts.rules import Ruling

# With this many cases certain to block, the run is red, and confirming more would only cost.
ENOUGH_BLOCKING = 5

S = TypeVar("S", bound=CaseProgress)


class Plan:
    """Without a `gate`, `pass_rate: baseline` tolerates any failure if the run only `records`, and otherwise none."""

    def __init__(
        self, gate: Gate | None, *, records: bool = False, all_trials: bool = False, is_shard: bool = False
    ) -> None:
        self.gate, self.records, self.all_trials, self.is_shard = gate, records, all_trials, is_shard

    def play(self, cases: Sequence[CaseProgress], play: Play) -> None:
        play(cases, self._wanted_at_first)
        if self._confirm(cases, play) and self.gate:
            compared = [case for case in cases if case.is_compared]
            self.gate.run_rounds(compared, play, others_passed=not self._lacks_a_pass(cases))

    def _lacks_a_pass(self, cases: Sequence[CaseProgress]) -> bool:
        """A shard may hold only cases that never passed. It is then for the other shards to show a pass."""
        is_excused = self.is_shard and not any(case.before and case.before.passes for case in cases)
        return not is_excused and not any(case.passes for case in cases)

    def _wanted_at_first(self, case: CaseProgress) -> int:
        wanted = self.wanted(case)
        return 0 if wanted and self._is_failing(case) else wanted

    def _confirm(self, cases: Sequence[CaseProgress], play: Play) -> bool:
        """Settle the cases that have only failed so far, a few at a time. False once enough block."""
        failed = [case for case in cases if case.passes < len(case.trials)]
        waiting = [case for case in failed if self.wanted(case)]
        blocking = sum(self._will_block(case) for case in failed if not self.wanted(case))
        size = ENOUGH_BLOCKING
        while waiting and blocking < ENOUGH_BLOCKING:
            batch, waiting = waiting[:size], waiting[size:]
            play(batch, self.wanted)
            blocking += (found := sum(map(self._will_block, batch)))
            size = size if found else size * 4
        return blocking < ENOUGH_BLOCKING

    def _is_failing(self, case: CaseProgress) -> bool:
        """It has had the trials that it is due, and more would only confirm that it fails."""
        is_due_all = self.all_trials or case.pass_rate == "baseline"
        return len(case.trials) >= (case.repeat if is_due_all else 1) and not case.passes

    def _will_block(self, case: CaseProgress) -> bool:
        may_be_excused = case.rows and is_excusable(case)
        return not may_be_excused and self._ruling(case)[0] in BLOCKING

    def wanted(self, case: CaseProgress) -> int:
        return 0 if case.unchanged or case.lost else case.within_reach(self._wanted(case))

    def _wanted(self, case: CaseProgress) -> int:
        left = case.repeat - len(case.trials)
        by_baseline = case.pass_rate == "baseline"
        if left > 0 and (self.all_trials or by_baseline or case.repeat == 1):
            return left
        if by_baseline and self.gate:
            return self.gate.wanted(case)
        if left <= 0:
            return 0
        return rules.trials_wanted(case.trials, case.repeat, _rate(case), guarded=case.is_guarded)

    def is_open(self, case: CaseProgress) -> bool:
        """Whether it lacks trials that could change its verdict."""
        return self.wanted(case) > 0 and not any(map(rules.is_intolerable, case.trials))

    def rulings(self, cases: Sequence[S], *, finished: bool) -> dict[S, Ruling]:
        """Cases that never started have none."""
        rulings = {case: self._ruling_so_far(case, finished) for case in cases if case.trials}
        if finished:
            apply_shares(rulings)
        if finished and (self.gate or self.records) and self._lacks_a_pass(cases):
            for case, (verdict, _) in rulings.items():
                if verdict == "warned":
                    rulings[case] = "failed", "No trial of any case passed, and no baseline excuses that"
        return rulings

    def _ruling_so_far(self, case: CaseProgress, finished: bool) -> Ruling:
        if not self.is_open(case):
            return self._ruling(case)
        passed = rules.passed_of(case.trials)
        if finished:
            return "failed", f"Passed {passed}. Not confirmed, since {ENOUGH_BLOCKING} other cases already block"
        return "skipped", f"The run stopped before a verdict. Passed {passed}"

    def _ruling(self, case: CaseProgress) -> Ruling:
        trials = case.trials
        if case.lost:
            return "failed", f"{count(case.lost, 'trial')} that had passed failed twice on the very same answers"
        if case.pass_rate == "baseline" and self.gate:
            return self.gate.ruling(case)
        if case.pass_rate == "baseline" and self.records:
            reason = f"Passed {rules.passed_of(trials)}, recorded as the baseline"
            return rules.whatever_the_rate(trials) or rules.tolerated(trials, reason)
        return rules.at_fixed_rate(trials, case.repeat, _rate(case))


def _rate(case: CaseProgress) -> float:
    return 1 if case.pass_rate == "baseline" else case.pass_rate
