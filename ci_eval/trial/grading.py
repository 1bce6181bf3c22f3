"""One trial: the conversation, its checks and its verdict."""

from ci_eval.checks.base import PASS, Check, Graders, Outcome
from ci_eval.checks.budgets import HasStatus, ended_as
from ci_eval.errors import Unsettled
from ci_eval.manifest.suite import Case
from ci_eval.model.results import CheckResult, Trial
from ci_eval.model.run import Run, conversation
from ci_eval.targets.base import Session, Target
from ci_eval.verdicts.rules import trial_verdict

_NO_RESPONSE = "Not evaluated: the agent gave no response."
_UNREAD = "Not evaluated: the response could not be read."


def converse(target: Target, case: Case, number: int) -> Run:
    session = Session(case.id, number, case.inputs, case.context, case.timeout)
    try:
        for index in range(len(case.inputs)):
            turn = target.send(session)
            if turn.crashed or (turn.status == "error" and "error" not in _expected(case, index)):
                break
    finally:
        target.end(session)
    return conversation(session.turns) if case.turn_checks else session.turns[0]


def grade(case: Case, run: Run, graders: Graders) -> Trial:
    turns = run.each_turn
    results: list[CheckResult] = []
    for index, checks in enumerate(case.turn_checks):
        turn = turns[index] if index < len(turns) else None
        results += [_result(check, turn, graders, index + 1) for check in checks]
    results += [_result(check, run, graders) for check in case.checks]

    broke = run.crashed or len(turns) < len(case.inputs)
    for index, turn in enumerate(turns):
        if turn.status == "completed" or turn.crashed or turn.status in _expected(case, index):
            continue
        broke |= turn.status == "error"
        number = index + 1 if case.turn_checks else None
        scopes = (number, None) if turn is turns[-1] else (number,)
        if not any(
            r.name in ("succeeded", "status") and r.turn in scopes and r.severity == "gate" and not r.passed
            for r in results
        ):
            results.append(
                CheckResult("status", "gate", False, 0.0, ended_as(turn, ["completed"]).message, turn=number)
            )
    return Trial(trial_verdict(results, broke=broke), run, results)


def _expected(case: Case, index: int) -> set[str]:
    """The statuses that a check expects of this turn."""
    checks = case.checks + (case.turn_checks[index] if case.turn_checks else [])
    return {
        status for check in checks for part in check.parts() if isinstance(part, HasStatus) for status in part.value
    }


def _result(check: Check, run: Run | None, graders: Graders, turn: int | None = None) -> CheckResult:
    """`run` is None for a turn that was never reached."""
    if run and not run.crashed:
        outcome, unsettled = _evaluate(check, run, graders)
    elif run and (check.forbids or check.reads_calls) and not any(p.kind in ("judge", "python") for p in check.parts()):
        # What was done or said before a crash still counts.
        outcome, unsettled = _evaluate(check, run, graders)
        if not check.reads_calls and (outcome.passed or unsettled):
            return _not_evaluated(check, run, turn)
    else:
        return _not_evaluated(check, run, turn)
    if outcome is PASS and turn is None:
        check.passing = check.passing or CheckResult(
            check.kind, check.severity, True, 1.0, "", label=check.label, line=check.line
        )
        return check.passing
    passed, score, message = outcome
    always = not passed and check.is_always
    return CheckResult(
        check.kind, check.severity, passed, score, message, unsettled, always, check.label, check.line, turn
    )


def _not_evaluated(check: Check, run: Run | None, turn: int | None) -> CheckResult:
    # An agent that gave no response said nothing forbidden, so a pass rate may tolerate this.
    unread = run is not None and run.unread is True
    always, message = check.is_always and (unread or not check.forbids), _UNREAD if unread else _NO_RESPONSE
    return CheckResult(check.kind, check.severity, False, 0.0, message, True, always, check.label, check.line, turn)


def _evaluate(check: Check, run: Run, graders: Graders) -> tuple[Outcome, bool]:
    try:
        return check.evaluate(run, graders), False
    except Unsettled as doubt:
        return Outcome(False, 0.0, str(doubt)), True
    except Exception as error:  # A library that trips over one reply must not cost the other results.
        return Outcome(False, 0.0, f"The check could not run: {type(error).__name__}: {error}"), True
