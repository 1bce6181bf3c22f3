"""Comparing how often the agent's own functions ran with the calls that the record shows."""

from collections.abc import Sequence

from ci_eval.evidence.tool_names import call_fit, is_named
from ci_eval.formats.evidence import Evidence, FunctionRuns
from ci_eval.model.record import Gap, ToolCall, TrialRecord
from ci_eval.text.wording import count
from ci_eval.worker.watched import ANY_TOOL


def is_watched_by_name(name: str, watched: Sequence[str]) -> bool:
    return any(is_named(pattern, name) for pattern in watched if pattern != ANY_TOOL)


def with_unrecorded_runs(evidence: Evidence, watched: Sequence[str], earlier: Sequence[TrialRecord]) -> Evidence:
    """Each function counts by itself, since a wrapper and the function inside it may share a name."""
    if not evidence.function_runs:
        return evidence
    offered = {*(evidence.offered or ()), *(name for turn in earlier for name in turn.offered or ())}
    reports: dict[tuple[str, str], list[FunctionRuns]] = {}
    for runs in evidence.function_runs:
        if runs.name in offered or is_watched_by_name(runs.name, watched):
            reports.setdefault((runs.name, runs.place), []).append(runs)
    # A call that awaited approval runs in the next turn, whose response may not show it again.
    approved = [call for turn in earlier[-1:] for call in turn.tool_calls if call.pending]
    gaps = (_gap(each, evidence.calls, approved) for each in reports.values())
    return evidence.with_gaps(*filter(None, gaps))


def _gap(reports: Sequence[FunctionRuns], calls: Sequence[ToolCall], approved: Sequence[ToolCall]) -> Gap | None:
    name, place = reports[0].name, reports[0].place
    named = [call for call in calls if call_fit(name, call)]
    shown = sum(not call.never_ran for call in named) if named else sum(call.name == name for call in approved)
    # Runs within the calls that hooks saw were not counted, so those calls account for no other run.
    hooked = max(runs.hooked for runs in reports)
    accounted = max(shown - hooked, sum(call.source == "manual" for call in named))
    times, is_cut = sum(runs.times for runs in reports), any(runs.is_cut for runs in reports)
    if times <= accounted and not is_cut:
        return None
    how_often = f"{'at least ' if is_cut else ''}{count(times, 'time')}{' outside the framework' if hooked else ''}"
    record = f"{count(accounted, 'such call')}" if accounted else "no such call"
    return Gap(
        "calls",
        f"The function {name} ({place}) ran {how_often}, and the record shows {record}. "
        "If it is the tool, name it in `tools`, and otherwise rename it.",
        tool=name,
    )
