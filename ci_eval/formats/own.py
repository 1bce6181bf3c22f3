"""ci-eval's own form: a trial's record, of which only `reply` is required."""

from typing import Any

import msgspec
from msgspec.structs import replace

from ci_eval.errors import Unreadable
from ci_eval.formats import suspicions
from ci_eval.formats.base import Json
from ci_eval.formats.calls import read_calls
from ci_eval.formats.evidence import OWN_FORM, Evidence
from ci_eval.formats.usage import read_charge
from ci_eval.model.record import STATUSES, Entry, Gap, ToolCall
from ci_eval.text import jsontext
from ci_eval.text.wording import quote

NO_CALL_LIST = Gap("calls", "The response has no list of tool calls.", waivable=True)
_SAYS_INCOMPLETE = Gap("calls", 'The response says that its calls are not complete, with "calls_complete".')
_KEYS = {"input", "reply", "status", "tool_calls", "calls_complete", "usage", "cost", "seconds", "error", "metadata"}


def read(value: Json, read_messages: suspicions.ReadMessages) -> Evidence:
    calls = [] if value.get("tool_calls") is None else read_calls(value["tool_calls"])
    transcript, gaps = _typed(value, "transcript", list[Entry]), _typed(value, "gaps", list[Gap])
    claim, gaps_given = value.get("calls_complete"), gaps or []
    if claim is None and value.get("tool_calls") is None:
        gaps_given = [*gaps_given, NO_CALL_LIST]
    elif claim is not None and claim is not True and all(gap.kind != "calls" for gap in gaps_given):
        gaps_given = [*gaps_given, _SAYS_INCOMPLETE]
    read_keys = {key for key, found in (("transcript", transcript), ("gaps", gaps)) if found is not None}
    metadata = read_metadata(value, _KEYS | read_keys)
    unread = {key: item for key, item in metadata.items() if key != "offered"}
    evidence = Evidence(
        events=tuple(_in_order(transcript or [], calls)),
        source=OWN_FORM,
        covers="all calls",
        answered_by=value["answered_by"] if isinstance(value.get("answered_by"), str) else None,
        suspicions=(*suspicions.beside(unread, read_messages), *suspicions.inside_calls(value.get("tool_calls"))),
        charges=(read_charge(value.get("usage")),),
        cost=float(value["cost"]) if jsontext.is_amount(value.get("cost")) else None,
        metadata=metadata,
    )
    evidence = evidence.with_gaps(*gaps_given).with_reply(
        "" if value["reply"] is None else jsontext.as_text(value["reply"])
    )
    return _with_ending(evidence, value.get("status"), value.get("error"))


def _with_ending(evidence: Evidence, status: Any, error: Any) -> Evidence:
    if status is not None and status not in STATUSES:
        error = error or f"Unknown status {quote(status)}. Expected one of: {', '.join(STATUSES)}."
    if error or status == "error":
        evidence = evidence.failed(error or "The agent reported an error.")
    return replace(evidence, status=status) if status in STATUSES else evidence


def _typed(value: Json, key: str, kind: Any) -> Any:
    """None if the key is absent, or is the agent's own and so goes to `metadata`."""
    entries = value.get(key)
    known = {"role", "text", "call", "agent", "kind", "reason", "waivable", "part"}
    if not isinstance(entries, list) or not all(isinstance(e, dict) and e.keys() <= known for e in entries):
        return None
    try:
        return msgspec.convert(entries, kind)
    except msgspec.ValidationError:
        return None


def _in_order(transcript: list[Entry], calls: list[ToolCall]) -> list[Entry | ToolCall]:
    unplaced = dict(enumerate(calls))
    events: list[Entry | ToolCall] = []
    for entry in transcript:
        if entry.role != "tool":
            events.append(Entry(entry.role, entry.text, agent=entry.agent))
        elif entry.call in unplaced:
            events.append(call := unplaced.pop(entry.call))
            call.agent = entry.agent or call.agent
        else:
            raise Unreadable(f'The transcript refers to the call {entry.call}, which "tool_calls" does not have.')
    if unplaced and len(unplaced) < len(calls):
        raise Unreadable('The transcript refers to only some of "tool_calls", so their order is not known.')
    return [*unplaced.values(), *events]


def read_metadata(value: Json, known: set[str]) -> Json:
    others = {key: item for key, item in value.items() if key not in known}
    metadata = value.get("metadata")
    if isinstance(metadata, dict):
        return {key: item for key, item in others.items() if key != "metadata"} | metadata
    return others if metadata is None else others | {"metadata": metadata}
