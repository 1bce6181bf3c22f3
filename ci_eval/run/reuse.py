"""The second phase: playing each case's baseline trials again with the model's stored answers."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ci_eval.model.results import BLOCKING, TIME_FORMAT, TrialSummary
from ci_eval.run.cases import RunCase
from ci_eval.run.settings import Settings
from ci_eval.verdicts import rules

_LONGEST_DAYS = 7
_DID_WORSE = "With the same answers from the model, a trial that had passed did not."
_NO_ANSWERS = "The baseline has no stored answers: it was recorded without `reuse`, or one was an error or a secret."


class Reuse(Struct, frozen=True):
    """What came of one case's stored trials. With the defaults, they were not played."""

    # The trials that count for this run: all of them if it is unchanged, and otherwise at most one.
    trials: list[TrialSummary] = []
    unchanged: bool = False
    # Why the model is asked again.
    asked_again: str | None = None
    # The stored trials, played on from where they differ. They stand for the case in a new baseline.
    carried: list[TrialSummary] = []
    # The case is played afresh because of what happened in one of the stored trials.
    was_singled_out: bool = False
    # Of those, how many more had passed than did now.
    lost_passes: int = 0


class Replayed(NamedTuple):
    """One stored trial, played again."""

    trial: TrialSummary
    difference: str | None
    differs_from_start: bool
    shows_forbidden: bool


# Given the stored trial and its number.
Replay = Callable[[TrialSummary, int], Replayed]


def reuse_case(each: RunCase, settings: Settings, replay: Replay) -> Reuse:
    case = each.case
    by_baseline = case.pass_rate == "baseline"
    if not (each.suite.reuse and each.old) or each.change or (each.doubt and by_baseline):
        return Reuse()
    stored = each.old_trials if by_baseline else each.old_trials[: case.repeat]
    if not _are_enough(each, stored, settings.all_trials):
        return Reuse()
    playable = [trial for trial in stored if _has_answers(each, trial)]
    unplayable = [trial for trial in stored if not _has_answers(each, trial)]
    carries = settings.as_baseline and by_baseline
    if obstacle := _obstacle(each, playable, records=settings.as_baseline):
        return Reuse(asked_again=obstacle)
    # A baseline keeps those. Drawn again until none was an error, it would be better than the agent is.
    if unplayable and not carries:
        return Reuse(asked_again=_NO_ANSWERS)
    return replay_trials(playable, unplayable, replay, carries=carries)


def replay_trials(
    stored: Sequence[TrialSummary], unplayable: Sequence[TrialSummary], replay: Replay, *, carries: bool
) -> Reuse:
    """One at a time, since a trial that differs goes on to ask the model.

    One that differs midway is no fair draw for the gate: it was picked for what it did. But a new baseline, which
    `carries` them, needs them all. Drawing afresh only the cases that differ would keep, say, just the lucky ones,
    and then the next pull request would look worse than it is.
    """
    found = Reuse(asked_again=_NO_ANSWERS if unplayable else None)
    trials: list[TrialSummary] = []
    for number, old in enumerate(stored):
        trial, difference, differs_from_start, shows_forbidden = replay(old, number)
        is_newly_forbidden = rules.is_intolerable(trial) and not rules.is_intolerable(old)
        if difference or (old.passed and not trial.passed) or is_newly_forbidden:
            is_fair_draw = differs_from_start and not trials
            found = Reuse(
                asked_again=found.asked_again if found.was_singled_out else difference or _DID_WORSE,
                was_singled_out=not is_fair_draw,
                lost_passes=found.lost_passes + old.passed - trial.passed,
            )
            # What a half-stored trial did that is forbidden still blocks.
            if is_fair_draw or shows_forbidden:
                return replace(found, trials=[trial])
            if trial.outage or not carries:
                return found
        trials.append(replace(trial, answered=old.answered if trial.answered else None))
    if not found.asked_again:
        return Reuse(trials, unchanged=True)
    carried = [*trials, *unplayable]
    # Otherwise this run could be green, and leave a baseline that makes each pull request red.
    return found if any(map(rules.is_intolerable, carried)) else replace(found, carried=carried)


def _are_enough(each: RunCase, trials: list[TrialSummary], all_trials: bool) -> bool:
    rate, repeat = each.case.pass_rate, each.case.repeat
    if len(trials) < repeat and (all_trials or rate == "baseline"):
        return False
    if rate == "baseline" or any(map(rules.is_intolerable, trials)):
        return True
    # One bad draw on the base branch must not be every pull request's.
    has_passed = rules.at_fixed_rate(trials, repeat, rate)[0] not in BLOCKING
    return has_passed and not rules.trials_wanted(trials, repeat, rate, guarded=each.is_guarded)


def _has_answers(each: RunCase, trial: TrialSummary) -> bool:
    # A request that the agent made round the proxy would otherwise pass for one that matched.
    needed = {"target"} if each.suite.target.target.sees_model else {"judge", "simulator"}
    return any(answer.role in needed for answer in trial.answers)


def _obstacle(each: RunCase, stored: list[TrialSummary], *, records: bool) -> str | None:
    if not each.suite.sees_model:
        return "`reuse` needs `observe` on the target, or a `chat` target, judge or simulator."
    if not stored:
        return _NO_ANSWERS
    oldest = time.strftime(TIME_FORMAT, time.gmtime(time.time() - _LONGEST_DAYS * 86_400))
    if records and any((trial.answered or "") < oldest for trial in stored):
        return f"The baseline's answers are more than {_LONGEST_DAYS} days old."
    return None
