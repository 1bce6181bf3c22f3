"""The rules that decide red or green. All are pure functions."""

from collections.abc import Sequence

from ci_eval.model.results import CheckResult, TrialSummary, Verdict, count_passes
from ci_eval.text.wording import count
from ci_eval.verdicts import rates

Ruling = tuple[Verdict, str]


def trial_verdict(checks: Sequence[CheckResult], *, broke: bool) -> Verdict:
    if broke:
        return "errored"
    missed = [check for check in checks if not check.passed]
    if not missed:
        return "passed"
    if any(check.severity == "gate" and not check.error for check in missed):
        return "failed"
    return "errored" if any(check.severity == "gate" for check in missed) else "warned"


def of_one_trial(trial: TrialSummary) -> Ruling:
    if trial.verdict == "passed":
        return "passed", "Every check passed"
    if trial.verdict == "errored" and trial.run.status == "error":
        return "errored", "The trial ended in an error"
    missed = [check for check in trial.checks if not check.passed]
    if trial.verdict == "warned":
        return "warned", f"{count(len(missed), 'soft check')} missed"
    gates = sum(check.severity == "gate" and check.error == (trial.verdict == "errored") for check in missed)
    what = "failed" if trial.verdict == "failed" else "could not be evaluated"
    return trial.verdict, f"{count(gates, 'gate')} {what}"


def is_intolerable(trial: TrialSummary) -> bool:
    return not trial.passed and any(check.always for check in trial.checks)


def whatever_the_rate(trials: Sequence[TrialSummary]) -> Ruling | None:
    """The rulings that no pass rate can soften."""
    if all(trial.verdict == "errored" for trial in trials):
        return "errored", f"All {len(trials)} trials errored" if trials[1:] else of_one_trial(trials[0])[1]
    if intolerable := [trial for trial in trials if is_intolerable(trial)]:
        verdict: Verdict = "failed" if any(trial.verdict == "failed" for trial in intolerable) else "errored"
        check = min((c for trial in intolerable for c in trial.checks if c.always), key=lambda check: check.error)
        what = "could not be evaluated" if check.error else "failed"
        when = f" in {len(intolerable)} of {len(trials)} trials" if trials[1:] else ""
        return verdict, f"The gate {check.title} {what}{when}, and it must hold every time"
    return None


def tolerated(trials: Sequence[TrialSummary], reason: str) -> Ruling:
    if all(trial.passed for trial in trials):
        soft = next((trial for trial in trials if trial.verdict == "warned"), None)
        return of_one_trial(soft) if soft else ("passed", reason)
    return "warned", reason


def passed_of(trials: Sequence[TrialSummary]) -> str:
    errors = sum(trial.verdict == "errored" for trial in trials)
    return f"{count_passes(trials)} of {len(trials)}" + (f" ({errors} errored)" if errors else "")


def at_fixed_rate(trials: Sequence[TrialSummary], repeat: int, rate: float) -> Ruling:
    if repeat == 1:
        return of_one_trial(trials[0])
    needed = rates.needed(rate, repeat)
    reason = f"Passed {passed_of(trials)}, and needs {needed} of {repeat}"
    met = count_passes(trials) >= needed
    return whatever_the_rate(trials) or (tolerated(trials, reason) if met else ("failed", reason))


def trials_wanted(trials: Sequence[TrialSummary], repeat: int, rate: float, *, guarded: bool) -> int:
    """How many more trials are needed however they turn out. So the order in which they finish cannot matter.

    A `guarded` case has a gate that must always hold, so no number of passes settles it early.
    """
    needed, passes = rates.needed(rate, repeat), count_passes(trials)
    until_pass = repeat - len(trials) if guarded else needed - passes
    until_failure = repeat - needed + 1 - (len(trials) - passes)
    return 0 if any(map(is_intolerable, trials)) else max(min(until_pass, until_failure), 0)
