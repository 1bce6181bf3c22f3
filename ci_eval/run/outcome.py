"""From the tallies at the end of a run to the records of its report."""

from collections.abc import Sequence

from msgspec.structs import replace

from ci_eval.errors import ProviderDown
from ci_eval.model.history import MOST_BASELINES, point_of
from ci_eval.model.results import BLOCKING, CaseResult, Comparison, Point, Report, mean
from ci_eval.run import baseline
from ci_eval.run.tally import Tally
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.regression import Gate
from ci_eval.verdicts.rules import Ruling


def case_results(
    tallies: Sequence[Tally], plan: Plan, failure: BaseException | None, *, keeps_trials: bool
) -> list[CaseResult]:
    """Cases that never started have none."""
    rulings = plan.rulings([tally for tally in tallies if not tally.case.skip], finished=not failure)
    results = []
    for tally in tallies:
        if tally.case.skip:
            results.append(_result(tally, ("skipped", tally.case.skip)))
        elif tally in rulings:
            result = _result(tally, rulings[tally])
            result.unsettled = result.verdict != "passed" and plan.is_open(tally)
            if result.change == "broken" and isinstance(failure, ProviderDown):
                result.change = None
            if result.unsettled and not tally.change:
                result.change = None
            if tally.pass_rate == "baseline" and not tally.unchanged:
                for trial in tally.trials[0 if tally.carried else tally.repeat :]:
                    trial.extra = True
            if tally.carried:
                result.trials = [*(replace(trial, kept=True) for trial in tally.carried), *tally.trials]
            elif keeps_trials and not tally.unchanged:
                result.trials = baseline.with_kept_trials(tally, result.verdict)
            results.append(result)
    return results


def _result(tally: Tally, ruling: Ruling) -> CaseResult:
    case, (verdict, reason) = tally.case, ruling
    return CaseResult(
        id=case.id,
        verdict=verdict,
        reason=reason,
        file=tally.suite.file,
        line=case.line,
        trials=tally.trials,
        input_hash=tally.input_hash,
        gates_hash=tally.gates_hash,
        description=case.description,
        tags=case.tags,
        row=f"{case.row[0]}:{case.row[1]}" if case.row else None,
        context=case.context,
        before=tally.before,
        change=baseline.change(tally, verdict),
        regraded=tally.regraded,
        unchanged=tally.unchanged,
        asked_again=tally.asked_again,
    )


def compared(
    comparison: Comparison,
    gate: Gate | None,
    everything: Sequence[Tally],
    selected: Sequence[Tally],
    cases: list[CaseResult],
) -> Comparison:
    chosen = set(selected)
    comparison.not_selected = [tally.case.id for tally in everything if tally.before and tally not in chosen]
    comparison.still_failing = [case.id for case in cases if case.change == "still_failing"]
    if gate and (tested := [tally for tally in selected if tally.is_compared and tally.trials]):
        comparison.cases, comparison.dropped = len(tested), gate.dropped
        comparison.before, comparison.after = gate.rates(tested)
        by_statistics = {tally.case.id for tally in tested if gate.fails_by_statistics(tally)}
        blocking = [case.id for case in cases if case.verdict in BLOCKING and not case.unsettled]
        comparison.by_statistics = bool(blocking) and by_statistics.issuperset(blocking)
    else:
        pairs = [(case.before, case) for case in cases if case.before and case.trials and case.change != "edited"]
        comparison.cases = len(pairs)
        comparison.before = mean([before.passes / before.trials for before, _ in pairs])
        comparison.after = mean([case.passes / len(case.trials) for _, case in pairs])
    return comparison


def history(report: Report, old: Report | None) -> list[Point]:
    earlier = (old.history or [point_of(old)]) if old else []
    is_baseline = report.as_baseline and not report.error
    return [*earlier, point_of(report)][-MOST_BASELINES:] if is_baseline else earlier
