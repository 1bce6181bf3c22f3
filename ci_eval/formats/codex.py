"""Codex's `exec --json`."""

import re

from ci_eval.errors import Outage
from ci_eval.formats import endings
from ci_eval.formats.base import Json, StreamEvent, error_text
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript
from ci_eval.model.record import DENIED

_ITEM_EVENTS = "item.started", "item.updated", "item.completed"
_EVENTS = "thread.started", "turn.started", "turn.completed", "turn.failed", "error", *_ITEM_EVENTS
# Its own tools are called by the type of their items. These keys are the arguments.
_ARGUMENTS = {
    "command_execution": ("command",),
    "file_change": ("changes",),
    "web_search": ("query", "action"),
    "collab_tool_call": ("tool", "prompt"),
}
# Such as a command that its sandbox stopped midway, or a patch that did not apply.
_LEAVES_OUT = "Codex's output leaves out some commands that ran, and some edits that failed."
# Its errors are only text. These stand for a 500, a lost connection, and a busy provider's error in mid-stream.
_NOT_NOW = r"(?i)high demand|at capacity|^rate limit|^stream disconnected"
_STATUS = r"(?:unexpected status|last status:) (\d{3})\b"


def is_stream(events: list[StreamEvent]) -> bool:
    return any(
        (event.get("type") == "thread.started" and "thread_id" in event)
        or (event.get("type") in _ITEM_EVENTS and "item" in event)
        for event in objects(events)
    )


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    if not is_stream(events):
        return False
    items: list[Json] = []
    under_way: dict[str, Json] = {}
    usages = []
    # An `error` is often only a notice that it reconnects. It is the end if no end of the turn follows.
    has_ended, failure, notice = False, None, None
    for event in into.own_events(events, lambda data: data.get("type") in _EVENTS):
        kind = event["type"]
        if kind == "turn.failed":
            failure = failure or event.get("error") or "The turn failed."
        elif kind == "turn.completed":
            usages.append(event.get("usage"))
        elif kind == "error":
            notice = event.get("message")
        elif kind in _ITEM_EVENTS:
            _update(event, items, under_way, into)
        has_ended = kind == "turn.completed"
    into.shows_whole_loop()
    into.gap(_LEAVES_OUT, waivable=True)
    if failure or (notice and not has_ended):
        into.fail(failure or notice)
        into.explains_exit, into.outage = True, _outage(error_text(failure or notice))
    elif not has_ended:
        into.cut_off()
    for item in items:
        _read_item(item, into)
    for usage in usages:
        into.spent(usage)
    return True


def _outage(words: str) -> Outage | None:
    status = re.search(_STATUS, words)
    is_busy = endings.is_busy_status(status[1]) if status else re.search(_NOT_NOW, words)
    # It also calls it a lost stream when the model's answer was cut or refused.
    is_final = endings.is_rejected_call(words) or endings.is_content_filter(words) or "Incomplete response" in words
    return endings.outage_in(words) if is_busy and not is_final else None


def _update(event: Json, items: list[Json], under_way: dict[str, Json], into: Transcript) -> None:
    """An item stands where it began, in its last state."""
    item = event.get("item")
    if not isinstance(item, dict):
        return into.unknown("an event", event)
    key = repr([item.get(name) for name in ("id", "type", "server", "tool", "command")])
    if key not in under_way:
        items.append(under_way.setdefault(key, {}))
    under_way[key].update(item)
    if event["type"] == "item.completed":
        del under_way[key]
    return None


def _read_item(item: Json, into: Transcript) -> None:
    kind = str(item.get("type"))
    if kind == "agent_message":
        into.step()
        into.text(item["text"])
    elif kind == "reasoning":
        into.thought(item.get("text"))
    elif kind == "mcp_tool_call" or kind in _ARGUMENTS:
        _read_call(kind, item, into)
    elif kind not in ("todo_list", "error"):
        into.unknown("an item", item)


def _read_call(kind: str, item: Json, into: Transcript) -> None:
    into.step()
    if kind == "mcp_tool_call":
        call = into.call(item.get("tool"), item.get("arguments"), item.get("id"))
        output = item.get("result") or {}
        result = output.get("content") or output.get("structured_content")
    else:
        call = into.call(kind, {key: item[key] for key in _ARGUMENTS[kind] if key in item}, item.get("id"))
        result = item.get("aggregated_output")
    if item.get("status") == "declined":
        into.finish(call, DENIED, failed=True)
    elif item.get("status") != "in_progress":
        into.finish(call, item.get("error") or result, failed=item.get("status") == "failed")
    if kind == "collab_tool_call":
        into.gap("Codex started a sub-agent, whose calls its output does not show.")


FORMAT = Format(stream=stream)
