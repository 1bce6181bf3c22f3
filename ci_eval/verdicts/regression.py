"""`pass_rate: baseline`: which trials to run, and what they show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ci_eval.verdicts import rules, statistics
from ci_eval.verdicts.rules import Ruling, passed_of

if TYPE_CHECKING:
    from ci_eval.engine.tally import RunTrials, Tally

BASELINE_TRIALS = 4
# A run with no pass at all blocks, so a small flaky suite gets this many trials to show one.
_TRIALS_FOR_ONE_PASS = 40


class Gate:
    """`cases` counts the compared cases of all `shards`, which share one false-alarm budget."""

    def __init__(self, cases: int, shards: int = 1) -> None:
        self.cases, self.shards = max(cases, 1), shards
        self.rounds = 1
        # Whether the fall across the suite is more than noise.
        self.dropped = False

    def wanted(self, tally: Tally) -> int:
        """The trials that one case needs by itself: until it passes, while never passing would mean something."""
        if not tally.trials:
            return 1
        if tally.passes or any(map(rules.is_intolerable, tally.trials)):
            return 0
        only_errors = all(trial.verdict == "errored" for trial in tally.trials)
        limit = BASELINE_TRIALS if tally.doubt or only_errors else self._limit(tally) or 0
        return int(len(tally.trials) < limit)

    def _limit(self, tally: Tally) -> int | None:
        assert tally.before
        return statistics.failures_to_condemn(tally.before.passes, tally.before.trials, self.cases)

    def _has_broken(self, tally: Tally) -> bool:
        limit = self._limit(tally)
        return bool(limit and len(tally.trials) >= limit and not any(t.passed for t in tally.trials[:limit]))

    def run_rounds(self, compared: Sequence[Tally], run: RunTrials, *, others_passed: bool = False) -> None:
        """Test the suite as a whole, once each case has had the trials that it `wanted`."""
        # A case that already blocks is left out, so that it gets no other case blamed.
        open_cases = [t for t in compared if not self._has_broken(t) and not rules.whatever_the_rate(t.trials)]
        # One that has never passed has no room to fall, so it gets no more calls. The test allows for that.
        telling = [t for t in open_cases if t.trials[0].passed or (t.before and t.before.passes)]
        for number, (red, green) in enumerate(statistics.ROUNDS, 1):
            self.rounds = number
            run(telling, lambda tally: self.rounds - len(tally.trials))
            chance = statistics.chance_of_drop(self._counts(telling))
            if chance <= red / self.shards:
                self.dropped = True
                return
            if chance >= green:
                break
        if len(open_cases) == len(compared) and not others_passed:
            while (
                not any(t.passes for t in compared) and 0 < sum(len(t.trials) for t in compared) < _TRIALS_FOR_ONE_PASS
            ):
                goal = min(len(t.trials) for t in compared) + 1
                run(compared, lambda tally: goal - len(tally.trials))  # noqa: B023

    def _counts(self, tallies: Sequence[Tally]) -> list[tuple[int, int, int, int]]:
        """Only the rounds: the further trials of a case were run because it had failed."""
        firsts = [(tally.before, tally.trials[: self.rounds]) for tally in tallies]
        return [(b.passes, b.trials, sum(t.passed for t in now), len(now)) for b, now in firsts if b and now]

    def rates(self, tallies: Sequence[Tally]) -> tuple[float, float]:
        counts = self._counts(tallies)
        return sum(a / b for a, b, _, _ in counts) / len(counts), sum(c / d for _, _, c, d in counts) / len(counts)

    def ruling(self, tally: Tally) -> Ruling:
        trials, before = tally.trials, tally.before
        if fixed := rules.whatever_the_rate(trials):
            return fixed
        if tally.doubt or not before:
            reason = f"{tally.doubt}, so it must pass once in {BASELINE_TRIALS} trials: passed {passed_of(trials)}"
            passed = any(trial.passed for trial in trials[:BASELINE_TRIALS])
            return rules.tolerated(trials, reason) if passed else ("failed", reason)
        reason = f"Passed {before.passes} of {before.trials} on the base branch, {passed_of(trials)} here"
        if self._has_broken(tally):
            return "failed", reason
        [(_, _, passes, counted)] = self._counts([tally])
        if self.dropped and passes / counted < before.passes / before.trials:
            return "failed", f"{reason}, in a suite that got worse"
        if tally.passes < len(trials):
            reason += (
                ", so it is no worse"
                if tally.passes * before.trials >= before.passes * len(trials)
                else ", which noise explains"
            )
        return rules.tolerated(trials, reason)
