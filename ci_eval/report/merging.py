"""One report from those of several jobs."""

from collections import Counter
from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.model.edits import Blame, Cause
from ci_eval.model.history import point_of
from ci_eval.model.pass_rate import pass_rate
from ci_eval.model.report import Comparison, Recorded, Report, Summary, UntestedTool, judged, summarise
from ci_eval.model.results import CaseResult
from ci_eval.report.digest.edits import identity
from ci_eval.text.wording import listed

_COUNTS = "set_aside", "model_calls", "reused"
_IDS = "removed", "newly_skipped", "not_selected", "still_failing"
_ANY = "interrupted", "replayed", "has_gates", "lacks_baseline", "baseline_unreadable"


def merge(reports: Sequence[Report]) -> Report:
    """It passes only if all do and no shard is missing."""
    # Two jobs may both have a shard 1 of 2, so only a report that was given twice is dropped.
    reports = [report for index, report in enumerate(reports) if report not in reports[:index]]
    errors = [*(report.error for report in reports if report.error), *_missing_shards(reports)]
    cases = [case for report in sorted(reports, key=lambda report: report.shard or (0, 0)) for case in report.cases]
    if not cases and not errors:
        errors.append("The report holds no cases.")
    is_one_revision = len({(report.commit, report.edits) for report in reports}) == 1
    merged = replace(
        reports[0],
        error="\n".join(dict.fromkeys(errors)) or None,
        problems=list({str(problem): problem for report in reports for problem in report.problems}.values()),
        name=", ".join(dict.fromkeys(report.name for report in reports if report.name)) or None,
        notes=list(dict.fromkeys(note for report in reports for note in report.notes)),
        shard=None,
        cut_from=None,
        seconds=max(report.seconds for report in reports),
        comparison=_comparison([report for report in reports if report.comparison]),
        targets={file: found for report in reports for file, found in report.targets.items()},
        differences=list({identity(edit): edit for report in reports for edit in report.differences}.values()),
        causes=_causes(reports),
        blame=_blame([report.blame for report in reports if report.blame]),
        untested_tools=_untested_tools(reports, cases),
        unchecked_calls=sorted({name for report in reports for name in report.unchecked_calls}),
        past=_past(reports),
        unreached=UNSET,
        cases=cases,
        summary=_summary(cases, reports),
        commit=reports[0].commit if is_one_revision else None,
        edits=reports[0].edits if is_one_revision else None,
        **{flag: any(getattr(report, flag) for report in reports) for flag in _ANY},
    )
    if merged.as_baseline and merged.history and not merged.error:
        merged = replace(merged, history=[*merged.history[:-1], point_of(merged)])
    merged = judged(merged, vetoed=not all(report.passed for report in reports))
    # A shard cannot tell that, since it may have been dealt only the cases that never pass.
    if merged.passed and _excuses_every_case(merged):
        notes = [*merged.notes, "No trial of any case passed, and no baseline excuses that."]
        return judged(replace(merged, notes=notes), vetoed=True)
    return merged


def _excuses_every_case(report: Report) -> bool:
    return not any(case.passes for case in report.cases) and any(case.verdict == "warned" for case in report.cases)


def _missing_shards(reports: Sequence[Report]) -> list[str]:
    """Each commit needs all its own, since two that are red may each have a green shard."""
    shards = Counter((report.cut_from, report.commit, *report.shard) for report in reports if report.shard)
    runs = list(dict.fromkeys((cut_from, commit, total) for cut_from, commit, _, total in shards))
    errors = []
    for cut_from, commit, total in runs:
        given = [shards[cut_from, commit, index, total] for index in range(1, total + 1)]
        if missing := [str(index) for index, times in enumerate(given, 1) if times < max(given)]:
            errors.append(f"Missing the report of shard {listed(missing)} of {total}, so those cases were not checked.")
    if errors and len({commit for _, commit, _ in runs} - {None}) > 1:
        errors.append("The shards were run on different commits. Run them all again on one.")
    elif errors and len({cut_from for cut_from, _, _ in runs} - {None}) > 1:
        errors.append(
            "The shards were cut from different lists of cases. Give every job the same cases, in one order, "
            "and the same files for their worlds."
        )
    return errors


def _summary(cases: list[CaseResult], reports: Sequence[Report]) -> Summary:
    whole = all(report.summary.pass_k or not report.cases for report in reports)
    summary = summarise(cases, sum(report.summary.agent_calls for report in reports), every_trial_ran=whole)
    counts = {name: sum(getattr(report.summary, name) for report in reports) for name in _COUNTS}
    return replace(summary, pass_rate=pass_rate(cases), **counts)


def _causes(reports: Sequence[Report]) -> list[Cause]:
    """The counts stay those of the first case."""
    joined: dict[object, Cause] = {}
    for cause in (cause for report in reports for cause in report.causes):
        key = identity(cause), cause.only_with and identity(cause.only_with)
        first = joined.get(key, cause)
        joined[key] = replace(first, cases=list(dict.fromkeys(first.cases + cause.cases)))
    return list(joined.values())


def _blame(parts: list[Blame]) -> Blame | None:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    return Blame(sum(part.trials for part in parts), notes) if parts else None


def _untested_tools(reports: Sequence[Report], cases: list[CaseResult]) -> list[UntestedTool]:
    """A tool that was on offer in a job, and is not among its untested ones, is covered there."""
    covered = {name for case in cases for trial in case.trials for name in trial.run.called}
    for report in reports:
        offered = {name for case in report.cases for trial in case.trials for name in trial.run.offered}
        covered |= offered - {tool.name for tool in report.untested_tools}
    tools = sorted((tool for report in reports for tool in report.untested_tools), key=lambda t: (t.name, t.new))
    return list({tool.name: tool for tool in tools if tool.name not in covered}.values())


def _past(reports: Sequence[Report]) -> list[Recorded]:
    """The baselines that all have. So after a decline that one shard found, all start again."""
    pasts = [report.past for report in reports if report.past]
    if not pasts:
        return []
    last = max((past[-1] for past in pasts), key=lambda baseline: baseline.number)
    return [*(each for each in pasts[0] if each != last and all(each in past for past in pasts)), last]


def _comparison(reports: list[Report]) -> Comparison | None:
    parts = [report.comparison for report in reports if report.comparison]
    if not parts:
        return None
    cases = sum(part.cases for part in parts)
    red = [part for report, part in zip(reports, parts, strict=True) if not report.passed]
    ids = {name: list(dict.fromkeys(item for part in parts for item in getattr(part, name))) for name in _IDS}
    return replace(
        parts[0],
        cases=cases,
        before=sum((part.before or 0) * part.cases for part in parts) / cases if cases else None,
        after=sum((part.after or 0) * part.cases for part in parts) / cases if cases else None,
        dropped=any(part.dropped for part in parts),
        slid=any(part.slid for part in parts),
        slide=max((part.slide for part in parts if part.slide), key=lambda slide: slide.fall, default=None),
        by_statistics=bool(red) and all(part.by_statistics for part in red),
        **ids,
    )
