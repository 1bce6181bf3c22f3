"""The last phase: from the trials that were played to each case's result, and the comparison with the baseline."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ci_eval.errors import ProviderDown
from ci_eval.model.report import Comparison
from ci_eval.model.results import BLOCKING, CaseResult, Change, TrialSummary, Verdict
from ci_eval.run.play import PlayedCase, PlayedRun
from ci_eval.run.stored import not_reusable
from ci_eval.verdicts import rules
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.regression import Gate
from ci_eval.verdicts.rules import Ruling

_MOST_KEPT = 16


def decide(
    played: PlayedRun, plan: Plan, set_aside: Mapping[str, list[TrialSummary]], *, keeps_trials: bool
) -> list[CaseResult]:
    """Cases that never started have no result. With `keeps_trials`, the baseline is of this very code."""
    rulings = plan.rulings([case for case in played.cases if not case.each.case.skip], finished=not played.failure)
    results = []
    for case in played.cases:
        if reason := case.each.case.skip:
            results.append(_result(case, ("skipped", reason), [], case.each.change))
        elif case in rulings:
            verdict = rulings[case][0]
            unsettled, change = verdict != "passed" and plan.is_open(case), _change(case, verdict)
            is_cut_short = change == "broken" and isinstance(played.failure, ProviderDown)
            if is_cut_short or (unsettled and not case.each.change):
                change = None
            trials = _trials_to_store(case, verdict, keeps_trials=keeps_trials)
            result = _result(case, rulings[case], trials, change, unsettled=unsettled)
            results.append(_with_reuse(result, case, len(set_aside[case.each.id]), records=plan.records))
    return results


def _result(
    played: PlayedCase, ruling: Ruling, trials: list[TrialSummary], change: Change | None, *, unsettled: bool = False
) -> CaseResult:
    each, case = played.each, played.each.case
    return CaseResult(
        id=case.id,
        verdict=ruling[0],
        reason=ruling[1],
        file=each.suite.file,
        line=case.line,
        trials=trials,
        input_hash=each.input_hash,
        gates_hash=each.gates_hash,
        hook_hashes=each.hook_hashes,
        description=case.description,
        tags=case.tags,
        row=f"{case.row[0]}:{case.row[1]}" if case.row else None,
        context=case.context,
        before=each.before,
        change=change,
        regraded=each.regraded,
        unsettled=unsettled,
    )


def _with_reuse(result: CaseResult, played: PlayedCase, set_aside: int, *, records: bool) -> CaseResult:
    each, found = played.each, played.reuse
    if not each.suite.reuse:
        return result
    remedy = "--record --fresh" if each.recorded else "--as-baseline --fresh, as a run by hand on that branch does"
    note = f". This is replayed from the base branch. Mend the agent, or ask the model again with {remedy}"
    return replace(
        result,
        reason=result.reason + (note if found.replays_forbidden and result.verdict in BLOCKING else ""),
        unchanged=played.unchanged,
        asked_again=found.asked_again or each.not_reused,
        not_reusable=not_reusable(each, played.trials[: played.repeat]) if records else None,
        replays_set_aside=set_aside,
        depends_on=each.suite.reuse.depends_on,
    )


def _change(case: PlayedCase, verdict: Verdict) -> Change | None:
    old = case.each.old
    if case.each.change or not old:
        return case.each.change
    # A case that was red for a drop has still passed, and what it shows now is what later runs compare with.
    is_by_rate = case.pass_rate != "baseline" and old.verdict in BLOCKING and not case.each.regraded
    if old.passes and not is_by_rate and not any(map(rules.is_intolerable, old.trials)):
        return "broken" if verdict in BLOCKING else "same"
    return "still_failing" if verdict in BLOCKING or not case.passes else "mended"


def _trials_to_store(case: PlayedCase, verdict: Verdict, *, keeps_trials: bool) -> list[TrialSummary]:
    each = case.each
    # The file's further trials are there because of how its first ones went.
    if case.pass_rate != "baseline" or (case.unchanged and not each.recorded):
        return case.trials
    fair, kept = case.trials[: case.repeat], []
    if keeps_trials and not each.stored and not (each.change or each.regraded or verdict in BLOCKING):
        # They are further draws of the same agent.
        kept = each.old_trials[len(fair) - _MOST_KEPT :] if len(fair) < _MOST_KEPT else []
    extra = [replace(trial, extra=True) for trial in case.trials[len(fair) :]]
    return [*(replace(trial, kept=True) for trial in kept), *fair, *extra]


def compared(
    comparison: Comparison, gate: Gate | None, played: Sequence[PlayedCase], cases: list[CaseResult]
) -> Comparison:
    comparison = replace(comparison, still_failing=[case.id for case in cases if case.change == "still_failing"])
    if not gate:
        return comparison
    tested = (case for case in played if case.is_compared and case.trials)
    by_statistics = {case.each.id for case in tested if gate.fails_by_statistics(case)}
    blocking = [case.id for case in cases if case.verdict in BLOCKING and not case.unsettled]
    return replace(
        comparison, dropped=gate.dropped, by_statistics=bool(blocking) and by_statistics.issuperset(blocking)
    )
