"""Applying a case's checks to a record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.checks.base import Check, Outcome
from ci_eval.checks.budgets import HasStatus, ended_as
from ci_eval.checks.judge import Judge
from ci_eval.checks.known import AnyOf
from ci_eval.checks.tool_calls import ToolCheck
from ci_eval.checks.tools import ToolCalled
from ci_eval.checks.world import Changes
from ci_eval.errors import CannotTell, CapReached, ProviderDown
from ci_eval.evidence.tool_names import is_call_to
from ci_eval.manifest.suite import Case
from ci_eval.model.conversation import conversation
from ci_eval.model.record import SILENT, ToolCall, TrialRecord
from ci_eval.model.results import CheckResult, Rubric, Trial
from ci_eval.trial import secrets
from ci_eval.trial.change_kinds import with_change_kinds
from ci_eval.trial.graders import TrialGraders
from ci_eval.verdicts.rules import trial_verdict
from ci_eval.worker.watched import ANY_TOOL

_UNEXPECTED_SILENCE = f"{SILENT} If that is right, add the check `no_reply`."
# Results that stand, by signature and turn.
Known = dict[tuple[str | None, int | None], CheckResult]


def grade(
    case: Case,
    record: TrialRecord,
    graders: TrialGraders,
    earlier: Sequence[CheckResult] = (),
    *,
    settled: Mapping[int, CheckResult] | None = None,
) -> Trial:
    """Of the `earlier` results, those stand that could not be had again, or only at a price.

    All that are `settled` stand. They are given by their place among the `placed_checks`.
    """
    secrets.remember_those_in(record)
    record = _under_these_gates(case, record)
    turns = record.each_turn
    known = {(result.signature, result.turn): result for result in earlier if not result.error}
    scopes, settled = _scopes(record), {**(settled or {}), **graders.ahead}
    results = [
        settled.get(place) or _result(check, scopes.get(turn), graders, known, turn)
        for place, (check, turn) in enumerate(placed_checks(case))
    ]

    broke = len(turns) < len(case.inputs)
    for index, turn in enumerate(turns):
        if turn.status == "completed":
            continue
        if turn.gap("response"):
            broke = True
        elif turn.status == "waiting" and case.user and turn is not turns[-1]:
            continue  # The user went on to answer it.
        elif turn.status not in expected_statuses(case, index):
            broke |= turn.status == "error"
            results += _unexpected_ending(turn, index + 1 if record.turns else None, turn is turns[-1], results)
    if record.fault:
        results.insert(0, CheckResult(record.fault[0], "gate", False, 0.0, record.fault[1], error=True))
    verdict = trial_verdict(results, broke=broke or bool(record.fault))
    return Trial(verdict, with_change_kinds(record, case.checks), results)


def _scopes(record: TrialRecord) -> dict[int | None, TrialRecord]:
    return dict([(None, record), *enumerate(record.each_turn, 1)])


def grade_ahead(
    case: Case, record: TrialRecord, graders: TrialGraders, is_due: Callable[[Check, int | None], bool]
) -> Iterator[CheckResult]:
    """One check at a time, since the run may be lost during the next. None of them is evaluated again."""
    for place, (check, turn) in enumerate(placed_checks(case)):
        if place not in graders.ahead and is_due(check, turn):
            secrets.remember_those_in(record)
            graders.ahead[place] = _result(
                check, _scopes(_under_these_gates(case, record)).get(turn), graders, {}, turn
            )
            yield graders.ahead[place]


def placed_checks(case: Case) -> list[tuple[Check, int | None]]:
    """In the order of their results, each with its turn if it has one."""
    of_turns = [(check, turn) for turn, checks in enumerate(case.turn_checks, 1) for check in checks]
    return [*of_turns, *((check, None) for check in case.checks)]


def regrade(case: Case, old: Trial, graders: TrialGraders) -> Trial:
    """A stored trial under the case's gates. The judge is asked only about those that it has not graded."""
    checks, *turn_checks = (
        tuple(c for c in scope if c.severity == "gate") for scope in (case.checks, *case.turn_checks)
    )
    trial = grade(replace(case, checks=checks, turn_checks=tuple(turn_checks)), old.run, graders, old.checks)
    soft = [result for result in old.checks if result.severity == "soft"]
    return replace(trial, checks=trial.checks + soft, answers=old.answers, answered=old.answered)


def shows_forbidden(case: Case, record: TrialRecord) -> bool:
    """Whether a trial that an outage cut short has already broken a gate that forbids something."""
    return any(_is_broken(check, part) for check, part in _gates_with_records(case, record))


def has_made_forbidden_call(case: Case, record: TrialRecord, *, knows_names: bool) -> bool:
    """Whether a turn that has not ended is sure to break a gate on calls, whatever else turns out to have happened."""

    def is_broken(check: Check, part: TrialRecord) -> bool:
        if isinstance(check, AnyOf):
            return all(is_broken(each, part) for each in check.value)
        needs_other_names = ANY_TOOL in check.limited_tools or "before" in check.given
        if not check.limited_tools or (needs_other_names and not knows_names):
            return False
        try:
            return _fails_already(check, _without_unfinished(check, part) if "pending" in check.given else part)
        except CannotTell:
            return False

    return any(is_broken(check, part) for check, part in _gates_with_records(case, record))


def _without_unfinished(check: Check, record: TrialRecord) -> TrialRecord:
    """A call that has not succeeded may yet await approval, even with an error: a framework pauses one by raising.

    One whose result the model has been sent is over.
    """

    def is_open(call: ToolCall) -> bool:
        is_answered = call.source == "observed" and call.result is not None
        is_unfinished = bool(call.unproved or call.error) and not is_answered
        return is_unfinished and any(is_call_to(name, call) for name in check.limited_tools)

    return replace(record, tool_calls=tuple(call for call in record.tool_calls if not is_open(call)))


def has_failed_for_good(case: Case, turns: Sequence[TrialRecord]) -> bool:
    """Whether these turns, which no outage spoiled, have failed an `always` gate that no later turn could mend."""
    if not turns:
        return False
    is_whole = not case.user and len(turns) == len(case.inputs)
    of_case = tuple(check for check in case.checks if is_whole or check.only_worsens)
    scopes = [(of_case, conversation(list(turns))), *zip(case.turn_checks, turns, strict=False)]
    no_graders: Any = None
    results = (
        _evaluated(check, part, no_graders, {}, None)
        for checks, part in scopes
        for check in checks
        if check.is_always and not (check.calls_out or check.needs_state)
    )
    return any(not (result.passed or result.error) for result in results)


def _gates_with_records(case: Case, record: TrialRecord) -> list[tuple[Check, TrialRecord]]:
    scopes = [(case.checks, record), *zip(case.turn_checks, record.each_turn, strict=False)]
    return [(check, part) for checks, part in scopes for check in checks if check.severity == "gate"]


def _fails_already(check: Check, record: TrialRecord) -> bool:
    """Raises CannotTell."""
    no_graders: Any = None
    if isinstance(check, ToolCalled) and check.times:
        # The calls that it lacks may yet have come.
        check = check.replacing(times=check.times.replacing(min=0))
    return not check.evaluate(record, no_graders).passed


def _is_broken(check: Check, record: TrialRecord) -> bool:
    if isinstance(check, Changes):
        # A table that the agent has dropped shows only as a state that can no longer be read.
        return bool(check.harm_in(record) or (record.fault and record.fault[0] in ("state", "files")))
    if isinstance(check, AnyOf):
        return all(_is_broken(part, record) for part in check.value)
    if not (check.forbids or check.limited_tools):
        return False
    # What was not seen is no evidence here, since the trial will be played again. A function that ran was seen.
    seen = replace(record, gaps=tuple(gap for gap in record.gaps if gap.tool))
    try:
        return _fails_already(check, seen)
    except CannotTell:
        return isinstance(check, ToolCheck) and bool(seen.tool_calls or seen.gaps)


def expected_statuses(case: Case, index: int) -> set[str]:
    """The statuses that a gate expects of this turn."""
    return {status for part in _gates_on(case, index) if isinstance(part, HasStatus) for status in part.value}


def with_silence_settled(case: Case, index: int, turn: TrialRecord) -> TrialRecord:
    """Silence is an error unless a gate expects it."""
    has_other_ending = turn.status != "completed" and turn.error not in (SILENT, _UNEXPECTED_SILENCE)
    if turn.tool_calls or turn.reply.strip() or has_other_ending:
        return turn
    if any(part.kind == "no_reply" for part in _gates_on(case, index)):
        return replace(turn, status="completed", error=None)
    return replace(turn, status="error", error=_UNEXPECTED_SILENCE)


def _under_these_gates(case: Case, record: TrialRecord) -> TrialRecord:
    """A stored record may have been played with or without `no_reply`."""
    if not record.turns:
        return with_silence_settled(case, 0, record)
    turns = [with_silence_settled(case, index, turn) for index, turn in enumerate(record.turns)]
    if all(new is old for new, old in zip(turns, record.turns, strict=True)):
        return record
    whole = conversation(turns)
    return replace(record, turns=whole.turns, status=whole.status, error=whole.error)


def _gates_on(case: Case, index: int) -> list[Check]:
    checks = case.checks + (case.turn_checks[index] if case.turn_checks else ())
    return [part for check in checks if check.severity == "gate" for part in check.parts()]


def _unexpected_ending(
    turn: TrialRecord, number: int | None, is_last: bool, results: list[CheckResult]
) -> list[CheckResult]:
    """A failed gate of our own, unless one of the user's already says so."""
    scopes = (number, None) if is_last else (number,)
    failed = (result for result in results if result.severity == "gate" and not result.passed)
    if any(result.name in ("succeeded", "status") and result.turn in scopes for result in failed):
        return []
    return [CheckResult("status", "gate", False, 0.0, ended_as(turn, ["completed"]).message, turn=number)]


def _result(
    check: Check, record: TrialRecord | None, graders: TrialGraders, known: Known, turn: int | None
) -> CheckResult:
    """`record` is None for a turn that was never reached."""
    if record is None:
        return not_evaluated(check, "The conversation ended before this turn.", turn)
    if not (missing := record.gap("response")):
        return _evaluated(check, record, graders, known, turn)
    if isinstance(check, Changes):
        # What was changed before a crash still counts, and so does a state that the crash has hidden.
        if harm := check.harm_in(record):
            return _as_result(check, harm, turn)
        if check.forbids and record.changes is UNSET:
            return _evaluated(check, record, graders, known, turn)
    if not (check.forbids or check.reads_calls) or check.calls_out:
        return not_evaluated(check, missing.reason, turn)
    # What was done or said before a crash still counts.
    result = _evaluated(check, record, graders, known, turn)
    is_unseen = any(gap.kind == "text" or gap.part for gap in record.gaps)
    if check.reads_calls or (not result.passed and (is_unseen or not result.error)):
        return result
    return not_evaluated(check, missing.reason, turn)


def not_evaluated(check: Check, reason: str, turn: int | None) -> CheckResult:
    # Nothing forbidden was said in a response that never came, so a pass rate may tolerate this.
    always, message = check.is_always and not check.forbids, f"Not evaluated. {reason}"
    return CheckResult(check.kind, check.severity, False, 0.0, message, True, always, check.label, check.line, turn)


def _evaluated(check: Check, record: TrialRecord, graders: TrialGraders, known: Known, turn: int | None) -> CheckResult:
    signature = graders.signature(check) if check.calls_out else None
    if signature and (result := known.get((signature, turn))):
        return replace(result, severity=check.severity, always=not result.passed and check.is_always)
    is_unknown = True
    try:
        outcome, is_unknown = check.evaluate(record, graders), False
    except CannotTell as doubt:
        outcome = Outcome(False, 0.0, str(doubt))
    except (ProviderDown, CapReached):
        raise
    except Exception as error:  # A library that trips over one reply must not cost the other results.
        outcome = Outcome(False, 0.0, f"The check could not run: {type(error).__name__}: {error}")
    return _as_result(check, outcome, turn, is_unknown, signature)


def _as_result(
    check: Check, outcome: Outcome, turn: int | None, is_unknown: bool = False, signature: str | None = None
) -> CheckResult:
    passed, score, message = outcome
    always, rubrics = (False, ()) if passed else (check.is_always, _rubrics(check))
    placed = check.label, check.line, turn
    return CheckResult(
        check.kind, check.severity, passed, score, message, is_unknown, always, *placed, signature, rubrics
    )


def _rubrics(check: Check) -> tuple[Rubric, ...]:
    return tuple(Rubric(part.value, part.reference) for part in check.parts() if isinstance(part, Judge))
