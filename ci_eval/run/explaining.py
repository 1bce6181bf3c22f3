"""What a report says beyond its verdicts: the pass rate, edits to cases, untested tools and a slow decline."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ci_eval.model.pass_rate import case_rate, counted_trials, pass_rate
from ci_eval.model.report import Comparison, Recorded, Report
from ci_eval.model.results import CaseResult, count_passes, mean
from ci_eval.run import case_edits
from ci_eval.run.cases import RunCase
from ci_eval.run.selection import Selection
from ci_eval.run.settings import Settings
from ci_eval.run.untested import untested_tools
from ci_eval.verdicts import rules, slide

# The baseline's cases, by id and input.
_Stored = Mapping[tuple[str, str], CaseResult]


def explained(
    report: Report,
    matched: Sequence[RunCase],
    selection: Selection,
    settings: Settings,
    old: Report | None,
    replay: Report | None,
) -> Report:
    by_id = {each.id: each for each in matched}
    # As they were stored, and not as they were graded again.
    stored = {(case.id, case.input_hash): case for case in old.cases} if old else {}
    cases = [_described(case, by_id[case.id], stored, settings) for case in report.cases]
    if replay:
        # Its trials are not fair draws just because a replay plays them all.
        counted = {case.id: len(case.fair_trials[: case.counted]) for case in replay.cases}
        cases = [replace(case, counted=counted.get(case.id)) for case in cases]
    report = replace(
        report,
        cases=cases,
        summary=replace(report.summary, pass_rate=pass_rate(cases)),
        comparison=report.comparison and _with_rates(report.comparison, cases, by_id),
        untested_tools=untested_tools(cases, selection.everything, old),
    )
    if not report.as_baseline or report.error or report.replayed:
        return report
    others = {each.id for each in selection.selected} - by_id.keys()
    return _with_past(report, by_id, old, {case.id: case.past for case in stored.values() if case.id in others})


def _described(result: CaseResult, each: RunCase, stored: _Stored, settings: Settings) -> CaseResult:
    case = each.case
    result = replace(
        result,
        pass_rate=case.pass_rate,
        row_pass_rate=case.rows.pass_rate if case.rows else None,
        counted=_counted(each, settings),
        doubt=each.doubt if stored and case.pass_rate == "baseline" and result.trials else None,
        part_hashes=case_edits.part_hashes(each),
    )
    if not each.old:
        return result
    return replace(result, edited=case_edits.between(stored[each.old.id, each.old.input_hash], result, each))


def _counted(each: RunCase, settings: Settings) -> int | None:
    case = each.case
    if case.pass_rate == "baseline" or case.repeat == 1 or settings.all_trials:
        return None
    return rules.trials_wanted([], case.repeat, case.pass_rate, guarded=each.is_guarded)


def _with_rates(comparison: Comparison, cases: Sequence[CaseResult], by_id: Mapping[str, RunCase]) -> Comparison:
    pairs = ((by_id[case.id].old, case) for case in cases if case.change != "edited")
    rates = ((case_rate(old), case_rate(case)) for old, case in pairs if old)
    known = [(before, after) for before, after in rates if before is not None and after is not None]
    return replace(comparison, cases=len(known), before=mean([b for b, _ in known]), after=mean([a for _, a in known]))


def _with_past(
    report: Report, by_id: Mapping[str, RunCase], old: Report | None, of_other_shards: dict[str, slide.Past]
) -> Report:
    """One shard has too few trials to tell, so the others' cases count too, as the last baseline had them."""
    earlier = (old.past or [Recorded(0, old.commit)]) if old else []
    baselines = slide.with_next(earlier, report.commit)
    pasts = {}
    for case in report.cases:
        if case.pass_rate == "baseline":
            past = _carried(by_id[case.id], earlier)
            pasts[case.id] = slide.extended(past, baselines, *_counts(case), is_reused=case.unchanged)
    cases = [replace(case, past=pasts.get(case.id, [])) for case in report.cases]
    is_shard = bool(of_other_shards)
    if report.comparison and (found := slide.find(of_other_shards | pasts, baselines, is_shard=is_shard)):
        comparison = replace(report.comparison, slid=True, slide=found)
        return replace(report, cases=cases, past=baselines[-1:], comparison=comparison)
    return replace(report, cases=cases, past=baselines)


def _carried(each: RunCase, earlier: Sequence[Recorded]) -> slide.Past:
    """Trials of another input, or under other gates, say nothing about a decline."""
    if not each.old or each.change:
        return []
    if each.old.past and not each.regraded:
        return each.old.past
    return slide.extended([], earlier, *_counts(each.old), is_reused=False)


def _counts(case: CaseResult) -> tuple[int, int]:
    trials = counted_trials(case)
    return count_passes(trials), len(trials)
