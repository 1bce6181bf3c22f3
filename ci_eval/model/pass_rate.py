"""The one pass rate of a run, which every output shows."""

from collections.abc import Sequence

from ci_eval.model.results import CaseResult, TrialSummary, count_passes, mean


def pass_rate(cases: Sequence[CaseResult]) -> float | None:
    """Each case counts once, however many trials it had. None for a 0% or 100% that later trials disprove."""
    found = mean([rate for case in cases if (rate := case_rate(case)) is not None])
    trials = (trial for case in cases for trial in case.fair_trials if not trial.outage)
    return None if found in (0, 1) and any(trial.passed != found for trial in trials) else found


def case_rate(case: CaseResult) -> float | None:
    trials = counted_trials(case)
    return count_passes(trials) / len(trials) if trials else None


def counted_trials(case: CaseResult) -> list[TrialSummary]:
    """Those that it would have had whatever they showed. An outage says nothing about the agent.

    A case that stops at its first failure always ends on one, so a rate over all of its trials would be too low.
    """
    return [trial for trial in case.fair_trials[: case.counted] if not trial.outage]
