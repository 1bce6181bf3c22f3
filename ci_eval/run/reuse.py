"""The second phase: playing each case's stored trials again, for as long as that asks the model nothing.

A case's nth trial is its nth stored one, played on with the model from wherever it differs. That is a fair draw, so
the gate counts it, and nothing that is paid for is thrown away.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ci_eval.model.results import BLOCKING, TrialSummary
from ci_eval.run.cases import RunCase, StoredTrial
from ci_eval.run.settings import Settings
from ci_eval.verdicts import rules
from ci_eval.verdicts.regression import BASELINE_TRIALS

_CRASHED = "Stored trials crashed, perhaps since their answers are old, so the case was played with the model."
_FAILED_FETCH = re.compile(r"HTTP|URLError|Connect|fetch failed|\b(40[134]|410)\b")


class Reuse(Struct, frozen=True):
    """What came of one case's stored trials. With the defaults, they were not played."""

    # The case's first trials in this run.
    trials: list[TrialSummary] = []
    unchanged: bool = False
    # Why the model is asked again.
    asked_again: str | None = None
    # How many of the trials were due whatever their results.
    repeat: int = 0
    # How many had passed, and failed twice on the very same answers, if they outnumber those that now pass.
    lost: int = 0
    # The stored trials are of no use, so the case's trials are played with the model.
    is_live: bool = False
    # A forbidden call is in the stored answers themselves.
    replays_forbidden: bool = False
    # Replays that are no trial of the case: one that only confirmed a failure, or crashed for a cause of its own.
    set_aside: list[TrialSummary] = []


class Replayed(NamedTuple):
    """One stored trial, played again."""

    trial: TrialSummary
    difference: str | None
    # The agent got only stored answers, to the very requests that they were given for.
    is_same: bool
    shows_forbidden: bool = False
    # In those, the time of this run stood for that of the stored one.
    replaced_now: bool = False


# Given the stored trial's number, and whether this is its second time.
Replay = Callable[[int, bool], Replayed]


def reuse_case(each: RunCase, settings: Settings, replay: Replay) -> Reuse:
    case, by_baseline = each.case, each.case.pass_rate == "baseline"
    due = max(case.repeat, BASELINE_TRIALS) if by_baseline else case.repeat
    # The file's further trials are for the gate to ask for. A run that records must see that they still match.
    stored = each.stored[:due] if each.recorded and not (settings.record and by_baseline) else each.stored
    played = replay_trials(stored, replay)
    has_expired = _crashed_only(stored, played) or any(map(_met_dead_link, stored, played))
    if has_expired and not each.lacks_key and not any(one.shows_forbidden for one in played):
        return Reuse(asked_again=_CRASHED, is_live=True, set_aside=[one.trial for one in played])
    found = _outcome(stored, played)
    if not _blocks_anyway(each, found.trials):
        found = _with_proof(found, stored, played, replay)
    if len(played) < len(stored) and not any(one.difference for one in played) and by_baseline and settings.records:
        found = replace(found, trials=[*found.trials, *_carried(stored[len(played) :])])
    is_whole = bool(each.recorded) and by_baseline and not found.asked_again
    return replace(
        found,
        unchanged=found.unchanged and _are_enough(each, found.trials, settings.all_trials),
        repeat=min(len(played), due) if is_whole else 0,
    )


def replay_trials(stored: Sequence[StoredTrial], replay: Replay) -> list[Replayed]:
    """Up to the first that differs. After a lost pass, the rest must have their chance to make up for it."""
    played: list[Replayed] = []
    has_lost = False
    for number, old in enumerate(stored):
        if not old.answers:
            break
        played.append(last := replay(number, False))
        has_lost |= _is_lost(old, last)
        if last.trial.outage or (last.difference and not (has_lost or _is_crash(last))):
            break
    return played


def _outcome(stored: Sequence[StoredTrial], played: list[Replayed]) -> Reuse:
    asked_again = next((one.difference for one in played if one.difference), None)
    if not asked_again and len(played) < len(stored) and not stored[len(played)].answers:
        asked_again = stored[len(played)].unstored
    unchanged = not asked_again and len(played) == len(stored) and all(map(_is_no_worse, stored, played))
    replays_forbidden = any(map(_was_forbidden_before, stored, played))
    return Reuse([one.trial for one in played], unchanged, asked_again, replays_forbidden=replays_forbidden)


def _was_forbidden_before(old: StoredTrial, now: Replayed) -> bool:
    return now.is_same and now.shows_forbidden and old.old is not None and rules.is_intolerable(old.old)


def _is_no_worse(old: StoredTrial, now: Replayed) -> bool:
    return old.had_passed is not None and now.trial.passed >= old.had_passed and not now.trial.outage


def _is_lost(old: StoredTrial, now: Replayed) -> bool:
    """A judge may give the same text another verdict, so only the other gates prove anything."""
    trial = now.trial
    missed = (check for check in trial.checks if check.severity == "gate" and not check.passed)
    has_failed = trial.run.status == "error" or any(check.name != "judge" and not check.rubrics for check in missed)
    is_comparable = now.is_same and not now.replaced_now and not trial.outage and not _met_dead_link(old, now)
    return bool(old.had_passed) and is_comparable and has_failed


def _with_proof(found: Reuse, stored: Sequence[StoredTrial], played: list[Replayed], replay: Replay) -> Reuse:
    pairs = list(zip(stored, played, strict=False))
    gained = sum(old.had_passed is False and now.is_same and now.trial.passed for old, now in pairs)
    suspects = [number for number, pair in enumerate(pairs) if _is_lost(*pair)]
    if len(suspects) <= gained:
        return found
    again = {number: replay(number, True) for number in suspects}
    lost = sum(_is_lost(stored[number], now) for number, now in again.items())
    return replace(
        found,
        trials=[*found.trials, *(now.trial for now in again.values() if now.shows_forbidden)],
        lost=lost if lost > gained else 0,
        set_aside=[now.trial for now in again.values() if not now.shows_forbidden],
    )


def _is_crash(now: Replayed) -> bool:
    return now.is_same and now.trial.run.status == "error" and not now.shows_forbidden and not now.trial.outage


def _crashed_only(stored: Sequence[StoredTrial], played: list[Replayed]) -> bool:
    """Then the cause may be that the answers are old."""
    return any(old.had_passed for old in stored) and bool(played) and all(map(_is_crash, played))


def _met_dead_link(old: StoredTrial, now: Replayed) -> bool:
    """A link in an answer may expire, which is no fault of the pull request's."""
    has_failed_to_fetch = _is_crash(now) and _FAILED_FETCH.search(now.trial.run.error or "")
    return bool(old.had_passed and has_failed_to_fetch) and any("http" in answer.body for answer in old.load())


def _blocks_anyway(each: RunCase, trials: list[TrialSummary]) -> bool:
    rate = each.case.pass_rate
    if not trials or rules.whatever_the_rate(trials):
        return True
    return rate != "baseline" and rules.at_fixed_rate(trials, each.case.repeat, rate)[0] in BLOCKING


def _carried(unplayable: Sequence[StoredTrial]) -> list[TrialSummary]:
    """Drawn again until none was an error, a baseline would be better than the agent is."""
    trials = [old.old for old in unplayable if old.old and not old.answers]
    # Otherwise a run could be red for what it never played.
    return [] if any(map(rules.is_intolerable, trials)) else [replace(trial, kept=True) for trial in trials]


def _are_enough(each: RunCase, trials: list[TrialSummary], all_trials: bool) -> bool:
    rate, repeat = each.case.pass_rate, each.case.repeat
    if all_trials or rate == "baseline":
        return len(trials) >= repeat
    return not rules.trials_wanted(trials, repeat, rate, guarded=each.is_guarded)
