"""Grading in stages, with the judge last, so that what a trial did is known before anything has to be waited for."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ci_eval.checks.base import Check
from ci_eval.manifest.suite import Case
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import CheckResult, Trial
from ci_eval.trial.graders import TrialGraders
from ci_eval.trial.grading import grade, not_evaluated, placed_checks
from ci_eval.verdicts.rules import trial_verdict

_PUT_OFF = "The run was lost before this check."


def _without(is_put_off: Callable[[Check], bool], case: Case, record: TrialRecord, graders: TrialGraders) -> Trial:
    """The checks that are put off are errors, so it does not pass."""
    checks = enumerate(placed_checks(case))
    settled = {place: not_evaluated(check, _PUT_OFF, turn) for place, (check, turn) in checks if is_put_off(check)}
    return grade(case, record, graders, settled=settled)


def before_judge(case: Case, record: TrialRecord, graders: TrialGraders) -> Trial:
    if not case.judged_checks:
        return grade(case, record, graders)
    return _without(lambda check: check.asks_judge, case, record, graders)


def cut_short(case: Case, record: TrialRecord, graders: TrialGraders) -> Trial:
    """One that has broken a gate which forbids. The turns that it lacks are no fault of the agent's."""
    trial = _without(lambda check: check.calls_out or not (check.forbids or check.is_always), case, record, graders)
    return replace(trial, verdict="failed") if trial_verdict(trial.checks, broke=False) == "failed" else trial


def judged(case: Case, trial: Trial, graders: TrialGraders) -> Iterator[Trial]:
    """The trial after each judged check that it lacked. No other check is evaluated again."""
    for place in ungraded(case, trial):
        settled = {other: result for other, result in enumerate(_own_results(case, trial)) if other != place}
        graded = grade(case, trial.run, graders, settled=settled)
        trial = replace(trial, verdict=graded.verdict, checks=graded.checks)
        yield trial


def ungraded(case: Case, trial: Trial) -> list[int]:
    """The places of the judged checks that have no result."""
    pairs = zip(placed_checks(case), _own_results(case, trial), strict=False)
    return [place for place, ((check, _), result) in enumerate(pairs) if check.asks_judge and result.error]


def has_failed(case: Case, trial: Trial) -> bool:
    """Whatever the judge may yet say."""
    waiting = {id(_own_results(case, trial)[place]) for place in ungraded(case, trial)}
    return any(not each.passed and each.severity == "gate" and id(each) not in waiting for each in trial.checks)


def _own_results(case: Case, trial: Trial) -> list[CheckResult]:
    """A fault's result stands before those of the case's checks."""
    return trial.checks[1 if trial.run.fault else 0 :][: len(placed_checks(case))]
