"""From the combined evidence of a turn to its record."""

from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.evidence import guesses
from ci_eval.formats.base import user_texts
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.usage import models_in
from ci_eval.model.record import NOT_TEXT, SILENT, Entry, Gap, ToolCall, TrialRecord, resumed, resumes, with_summary
from ci_eval.text import jsontext
from ci_eval.text.wording import quote
from ci_eval.worker.serialise import holds_bytes


def record_of(evidence: Evidence, input: Any) -> TrialRecord:
    evidence = _with_aliases(evidence)
    transcript, calls = _numbered(evidence, input)
    reply, status, error = evidence.reply, evidence.status, evidence.error
    if status == "completed" and not calls and not reply.strip():
        status, error = "error", error or SILENT
    doubts = guesses.calls_left_as_text(evidence.events, evidence.offered or {})
    doubts += _unexplained(evidence, transcript, calls)
    doubts += [NOT_TEXT] if any(entry.is_said and holds_bytes(entry.text) for entry in transcript) else []
    # So that a limit on time means the same with stored answers.
    reused_seconds = sum(request.seconds for request in evidence.requests if request.is_reused)
    record = TrialRecord(
        input=input,
        reply=reply,
        answered_by=evidence.answered_by or UNSET,
        status=status,
        tool_calls=tuple(calls),
        transcript=tuple(transcript),
        gaps=tuple(dict.fromkeys([*evidence.gaps, *evidence.limits, *doubts])),
        sources=evidence.sources or UNSET,
        offered=evidence.offered or UNSET,
        usage=evidence.usage,
        cost=evidence.cost,
        models=models_in(evidence.charges) or UNSET,
        seconds=round((evidence.seconds or 0.0) + reused_seconds, 6),
        error=error,
        metadata=dict(evidence.metadata),
        log=evidence.log,
        frames=evidence.frames or UNSET,
    )
    return with_summary(record)


def _with_aliases(evidence: Evidence) -> Evidence:
    if not (aliases := evidence.aliases):
        return evidence
    offered = evidence.offered or {}
    events = (
        replace(event, alias=aliases[event.name]) if isinstance(event, ToolCall) and event.name in aliases else event
        for event in evidence.events
    )
    others = {alias: offered[name] for name, alias in aliases.items() if name in offered and alias not in offered}
    return replace(evidence, events=tuple(events), offered=offered | others)


def _numbered(evidence: Evidence, input: Any) -> tuple[list[Entry], list[ToolCall]]:
    transcript: list[Entry] = []
    calls: list[ToolCall] = []
    paused: list[int] = []
    steps: dict[int, int] = {}
    shows_user = False
    for event in evidence.events:
        if isinstance(event, Entry):
            shows_user |= event.role == "user"
            if event.text:
                transcript.append(event)
        elif places := [place for place in paused if _settles(event, calls[place])]:
            calls[places[0]] = resumed(event, calls[places[0]])
        else:
            if event.pending:
                paused.append(len(calls))
            transcript.append(Entry("tool", call=len(calls), agent=event.agent or None))
            calls.append(event)
    if not shows_user:
        transcript.insert(0, Entry("user", user_texts(input)[-1]))
    return transcript, [
        call if call.step is UNSET else replace(call, step=steps.setdefault(call.step, len(steps) + 1))
        for call in calls
    ]


def _settles(call: ToolCall, paused: ToolCall) -> bool:
    return not call.pending and (call.step is UNSET or call.step != paused.step) and resumes(call, paused)


def _unexplained(evidence: Evidence, transcript: list[Entry], calls: list[ToolCall]) -> list[Gap]:
    if not evidence.suspicions:
        return []
    texts = {entry.text.strip() for entry in transcript}
    known = {(call.name, arguments) for call in calls for arguments in (None, _arguments(call))}
    gaps = []
    for where, what in evidence.suspicions:
        if isinstance(what, str):
            if what.strip() and what.strip() not in texts:
                gaps.append(Gap("text", f"There is more that the agent may have said in {where}.", part=what))
        elif what is None:
            gaps.append(Gap("calls", f"There seem to be tool calls that cannot be read in {where}."))
        elif (what.name, _arguments(what)) not in known:
            gaps.append(Gap("calls", f"There seems to be a call to {quote(what.name, 80)} in {where}."))
    return gaps


def _arguments(call: ToolCall) -> str | None:
    return jsontext.canonical(call.arguments) if call.arguments else None
