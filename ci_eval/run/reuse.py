"""Playing a case's baseline trials again with the model's stored answers, to learn whether anything changed."""

import time
from collections.abc import Sequence

from ci_eval.model.results import BLOCKING, TIME_FORMAT, Trial
from ci_eval.reuse.cassette import Cassette
from ci_eval.run.tally import Tally
from ci_eval.trial.grading import shows_forbidden
from ci_eval.verdicts import rules

_LONGEST_DAYS = 7
_DID_WORSE = "With the same answers from the model, a trial that had passed did not."
_NO_ANSWERS = "The baseline has no stored answers: it was recorded without `reuse`, or one was an error or a secret."


def rehearsal_of(tally: Tally, *, records: bool, all_trials: bool) -> "Rehearsal | None":
    """None where the baseline's trials cannot be played again. The tally says why, unless that is plain."""
    if not (tally.suite.reuse and tally.old) or tally.change or (tally.doubt and tally.pass_rate == "baseline"):
        return None
    stored = tally.old.trials if tally.pass_rate == "baseline" else tally.old.trials[: tally.repeat]
    if not _are_enough(tally, stored, all_trials):
        return None
    playable = [trial for trial in stored if _has_answers(tally, trial)]
    unplayable = [trial for trial in stored if not _has_answers(tally, trial)]
    if obstacle := _obstacle(tally, playable, records):
        tally.asked_again = obstacle
        return None
    if unplayable:
        tally.asked_again = _NO_ANSWERS
        # A baseline keeps them. Drawn again until none was an error, it would be better than the agent is.
        if not records or tally.pass_rate != "baseline":
            return None
    return Rehearsal(tally, playable, records=records, unplayable=unplayable)


def _are_enough(tally: Tally, trials: list[Trial], all_trials: bool) -> bool:
    rate = tally.pass_rate
    if len(trials) < tally.repeat and (all_trials or rate == "baseline"):
        return False
    if rate == "baseline" or any(map(rules.is_intolerable, trials)):
        return True
    # One bad draw on the base branch must not be every pull request's.
    has_passed = rules.at_fixed_rate(trials, tally.repeat, rate)[0] not in BLOCKING
    return has_passed and not rules.trials_wanted(trials, tally.repeat, rate, guarded=tally.is_guarded)


def _has_answers(tally: Tally, trial: Trial) -> bool:
    # A request that the agent made round the proxy would otherwise pass for one that matched.
    needed = {"target"} if tally.suite.target.target.sees_model else {"judge", "simulator"}
    return any(answer.role in needed for answer in trial.answers)


def _obstacle(tally: Tally, stored: list[Trial], records: bool) -> str | None:
    if not tally.suite.sees_model:
        return "`reuse` needs `observe` on the target, or a `chat` target, judge or simulator."
    if not stored:
        return _NO_ANSWERS
    oldest = time.strftime(TIME_FORMAT, time.gmtime(time.time() - _LONGEST_DAYS * 86_400))
    if records and any((trial.answered or "") < oldest for trial in stored):
        return f"The baseline's answers are more than {_LONGEST_DAYS} days old."
    return None


class Rehearsal:
    """What playing one case's stored trials has shown.

    A trial that differs midway, and goes on with the model, is no fair draw for the gate: it was picked for what it
    did. But a new baseline needs all of them. Drawing afresh only the cases that differ would keep, say, just the
    lucky ones, and then the next pull request would look worse than it is.
    """

    def __init__(self, tally: Tally, stored: list[Trial], *, records: bool, unplayable: Sequence[Trial] = ()) -> None:
        self.tally, self.stored, self._unplayable = tally, stored, unplayable
        self._carries = records and tally.pass_rate == "baseline"
        self._trials: list[Trial] = []
        self._is_over = False

    def wanted(self) -> int:
        """One at a time, since a trial that differs goes on to ask the model."""
        return int(not self._is_over and len(self._trials) < len(self.stored))

    def take(self, trial: Trial, cassette: Cassette) -> None:
        tally, stored = self.tally, self.stored[len(self._trials)]
        if cassette.difference or (stored.passed and not trial.passed) or _is_newly_forbidden(trial, stored):
            self._note_difference(trial, cassette)
            tally.lost_passes += stored.passed - trial.passed
        if self._is_over:
            return
        trial.answered = stored.answered if trial.answered else None
        self._trials.append(trial)
        if len(self._trials) < len(self.stored):
            return
        if not tally.asked_again:
            tally.trials, tally.unchanged = self._trials, True
        elif not any(map(rules.is_intolerable, carried := [*self._trials, *self._unplayable])):
            # Otherwise this run could be green, and leave a baseline that makes each pull request red.
            tally.carried = carried

    def _note_difference(self, trial: Trial, cassette: Cassette) -> None:
        tally, is_fair_draw = self.tally, cassette.differs_from_start and not self._trials
        if not tally.was_singled_out:
            tally.asked_again = cassette.difference or _DID_WORSE
        tally.was_singled_out = not is_fair_draw
        # What a half-stored trial did that is forbidden still blocks.
        if is_fair_draw or shows_forbidden(tally.case, trial.run):
            tally.trials = [trial]
        self._is_over = bool(tally.trials) or trial.outage or not self._carries


def _is_newly_forbidden(trial: Trial, stored: Trial) -> bool:
    return rules.is_intolerable(trial) and not rules.is_intolerable(stored)
