"""The JSON report: writing it, reading it back, and merging those of several jobs."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ci_eval import limits
from ci_eval.errors import CannotGate
from ci_eval.model.results import BLOCKING, VERSION, Comparison, Report, summarise
from ci_eval.report.migration import upgrade
from ci_eval.system import files
from ci_eval.text.wording import listed


class _Version(msgspec.Struct):
    version: int


def render(report: Report) -> bytes:
    return msgspec.json.encode(report) + b"\n"


def read(path: Path) -> Report:
    return parse(files.read_text(path, limits.REPORT_BYTES), files.shown(path))


def parse(data: str | bytes, name: str) -> Report:
    try:
        version = msgspec.json.decode(data, type=_Version).version
        if version > VERSION:
            raise CannotGate(
                f"{name}: written in format {version} by a newer ci-eval. This one reads format {VERSION}."
            )
        return upgrade(msgspec.json.decode(data, type=Report))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise CannotGate(f"{name}: not a whole ci-eval report, so it may be corrupt: {error}") from None


def require_baseline(report: Report, name: str) -> Report:
    if report.interrupted:
        raise CannotGate(f"{name}: cannot be a baseline, because that run was interrupted.")
    if report.replayed:
        raise CannotGate(f"{name}: cannot be a baseline, because it is a replay: the agent was not run.")
    if report.error:
        raise CannotGate(f"{name}: cannot be a baseline, because that run did not finish: {report.error}")
    return report


def merge(reports: Sequence[Report]) -> Report:
    """One report from several. It passes only if all do and no shard is missing."""
    # Two jobs may both have a shard 1 of 2, so only a report that was given twice is dropped.
    reports = [report for index, report in enumerate(reports) if report not in reports[:index]]
    errors = [report.error for report in reports if report.error]
    shards = Counter(report.shard for report in reports if report.shard)
    for total in sorted({total for _, total in shards}):
        given = [shards[index, total] for index in range(1, total + 1)]
        if missing := [str(index) for index, times in enumerate(given, 1) if times < max(given)]:
            errors.append(f"Missing the report of shard {listed(missing)} of {total}, so those cases were not checked.")
    cases = [case for report in sorted(reports, key=lambda report: report.shard or (0, 0)) for case in report.cases]
    if not cases and not errors:
        errors.append("The report holds no cases.")
    whole = all(report.summary.pass_k or not report.cases for report in reports)
    return msgspec.structs.replace(
        reports[0],
        passed=all(report.passed for report in reports)
        and not errors
        and not any(c.verdict in BLOCKING for c in cases),
        error="\n".join(dict.fromkeys(errors)) or None,
        problems=list({str(problem): problem for report in reports for problem in report.problems}.values()),
        name=", ".join(dict.fromkeys(report.name for report in reports if report.name)) or None,
        notes=list(dict.fromkeys(note for report in reports for note in report.notes)),
        shard=None,
        seconds=max(report.seconds for report in reports),
        summary=summarise(cases, sum(report.summary.agent_calls for report in reports), every_trial_ran=whole),
        comparison=_merged([report.comparison for report in reports if report.comparison]),
        cases=cases,
        **{
            flag: any(getattr(report, flag) for report in reports)
            for flag in ("interrupted", "replayed", "has_gates", "lacks_baseline")
        },
    )


def _merged(parts: list[Comparison]) -> Comparison | None:
    if not parts:
        return None
    merged = Comparison(parts[0].baseline, sum(part.cases for part in parts), dropped=any(p.dropped for p in parts))
    if merged.cases:
        merged.before = sum((part.before or 0) * part.cases for part in parts) / merged.cases
        merged.after = sum((part.after or 0) * part.cases for part in parts) / merged.cases
    for name in "removed", "newly_skipped", "not_selected", "still_failing":
        setattr(merged, name, list(dict.fromkeys(item for part in parts for item in getattr(part, name))))
    return merged
