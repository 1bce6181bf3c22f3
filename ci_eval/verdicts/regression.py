"""`pass_rate: baseline`: which trials to play, and what they show."""

from collections.abc import Callable, Sequence
from typing import Any

from ci_eval.model.results import count_passes
from ci_eval.verdicts import rules, statistics
from ci_eval.verdicts.progress import CaseProgress
from ci_eval.verdicts.rules import Ruling, passed_of

BASELINE_TRIALS = 4
# A run with no pass at all blocks, so a small flaky suite gets this many trials to show one.
_TRIALS_FOR_ONE_PASS = 40

# How many more trials of a case to play now. It is asked again when those have finished.
Wanted = Callable[[Any], int]
Play = Callable[[Sequence[Any], Wanted], None]


def failures_to_record(passed: Sequence[bool]) -> int:
    """How far to pursue a case that does not pass, given its trials in the last recording.

    That may be the branch's own. CI compares with the base branch, where it may have done better, and can play no more.
    """
    return 2 * BASELINE_TRIALS if any(passed) else len(passed)


class Gate:
    """`cases` counts the compared cases of all `shards`, which share one false-alarm budget."""

    def __init__(self, cases: int, shards: int = 1, *, has_baseline: bool = True) -> None:
        """Without a baseline, a case's `before` is from the last recording."""
        self.cases, self.shards = max(cases, 1), shards
        self._base = "the base branch" if has_baseline else "the last recording"
        self.rounds = 1
        # Whether the fall across the suite is more than noise.
        self.dropped = False

    def wanted(self, case: CaseProgress) -> int:
        """The trials that one case needs by itself: until it passes, while never passing would mean something."""
        if case.passes or any(map(rules.is_intolerable, case.trials)):
            return 0
        only_errors = all(trial.verdict == "errored" for trial in case.trials)
        limit = BASELINE_TRIALS if case.doubt or only_errors else max(self._limit(case) or 0, case.failures_due)
        # A row that might pass needs a fair chance to count towards its dataset's share.
        might_pass = case.rows and case.before and case.before.passes
        return int(len(case.trials) < (max(limit, BASELINE_TRIALS) if might_pass else limit))

    def _limit(self, case: CaseProgress) -> int | None:
        assert case.before
        limit = statistics.failures_to_condemn(case.before.passes, case.before.trials, self.cases)
        # With no more trials to be had, always passing and then never is not taken for noise.
        is_cut = limit and case.most_trials and case.before.passes == case.before.trials
        return min(limit or 0, case.most_trials or 0) if is_cut else limit

    def has_broken(self, case: CaseProgress) -> bool:
        limit = self._limit(case)
        return bool(limit and len(case.trials) >= limit and not any(t.passed for t in case.trials[:limit]))

    def run_rounds(self, compared: Sequence[CaseProgress], play: Play, *, others_passed: bool = False) -> None:
        """Test the suite as a whole, once each case has had the trials that it `wanted`."""
        live = [case for case in compared if not case.unchanged]
        self._test(live, play)
        if not self.dropped and not others_passed and all(map(self._is_open, live)):
            _look_for_one_pass(live, play)

    def _is_open(self, case: CaseProgress) -> bool:
        """A case that already blocks is left out of the suite's test, so that it gets no other case blamed."""
        return not self.has_broken(case) and not case.lost and not rules.whatever_the_rate(case.trials)

    def _test(self, cases: Sequence[CaseProgress], play: Play) -> None:
        # One that has never passed has no room to fall, so it gets no more calls. The test allows for that.
        telling = [c for c in filter(self._is_open, cases) if c.trials[0].passed or (c.before and c.before.passes)]
        for number, (red, green) in enumerate(statistics.ROUNDS, 1):
            self.rounds = number
            play(telling, lambda case: case.within_reach(self._counted(case) - len(case.trials)))
            chance = statistics.chance_of_drop(self._counts(telling))
            self.dropped = chance <= red / self.shards
            if self.dropped or chance >= green:
                break

    def _counted(self, case: CaseProgress) -> int:
        """Only its `repeat` and the rounds: the further trials of a case were played because it had failed."""
        return len(case.trials) if case.unchanged else case.repeat + self.rounds - 1

    def _counts(self, cases: Sequence[CaseProgress]) -> list[tuple[int, int, int, int]]:
        firsts = [(case.before, case.trials[: self._counted(case)]) for case in cases]
        return [(b.passes, b.trials, count_passes(now), len(now)) for b, now in firsts if b and now]

    def fails_by_statistics(self, case: CaseProgress) -> bool:
        """Whether its only fault is that it did worse than on the baseline, which may have been lucky."""
        return not case.lost and not rules.whatever_the_rate(case.trials) and self.ruling(case)[0] == "failed"

    def ruling(self, case: CaseProgress) -> Ruling:
        trials, before = case.trials, case.before
        if fixed := rules.whatever_the_rate(trials):
            return fixed
        if case.doubt or not before:
            reason = f"{case.doubt}, so it must pass once in {BASELINE_TRIALS} trials: passed {passed_of(trials)}"
            passed = any(trial.passed for trial in trials[:BASELINE_TRIALS])
            return rules.tolerated(trials, reason) if passed else ("failed", reason)
        if case.unchanged:
            return rules.tolerated(trials, f"Unchanged from {self._base}: passed {passed_of(trials)}")
        reason = f"Passed {before.passes} of {before.trials} on {self._base}, {passed_of(trials)} here"
        if self.has_broken(case):
            return "failed", reason
        [(_, _, passes, counted)] = self._counts([case])
        if self.dropped and passes / counted < before.passes / before.trials:
            return "failed", f"{reason}, in a suite that got worse"
        if case.passes < len(trials):
            is_no_worse = case.passes * before.trials >= before.passes * len(trials)
            chance = statistics.chance_of_fall([(before.passes, before.trials, case.passes, len(trials))])
            is_noise = chance > statistics.NOISE_LEVEL and not self.dropped
            reason += ", so it is no worse" if is_no_worse else ", which noise explains" if is_noise else ""
        return rules.tolerated(trials, reason)


def _look_for_one_pass(cases: Sequence[CaseProgress], play: Play) -> None:
    while not any(c.passes for c in cases) and 0 < sum(len(c.trials) for c in cases) < _TRIALS_FOR_ONE_PASS:
        if not (playable := [case for case in cases if case.within_reach(1)]):
            return
        goal = min(len(case.trials) for case in playable) + 1
        play(playable, lambda case: goal - len(case.trials))  # noqa: B023
