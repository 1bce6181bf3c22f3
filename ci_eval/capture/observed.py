"""Calls seen while the agent ran, by hand or through a framework's hooks, joined with those in its response."""

from collections import deque
from typing import Any

from ci_eval.errors import NoResponse
from ci_eval.formats import own
from ci_eval.formats.known import FORMATS, guarded
from ci_eval.formats.transcript import Json, Transcript
from ci_eval.model.run import Run, ToolCall
from ci_eval.text import jsontext


def add_observed(run: Run, observations: list[Json]) -> None:
    """The kinds of observation are those that `worker.recorder` sends."""
    seen = Transcript(FORMATS)
    running: dict[str, ToolCall] = {}
    for observation in observations:
        if observation["kind"] == "restart":
            seen = Transcript(FORMATS)
        guarded(lambda value, into: _observe(value, into, running), observation, seen)
    for call in seen.calls:
        if call.source != "manual":
            call.source = "hook"
            if run.status == "waiting":
                call.pending = not seen.is_answered(call) and call.error is None
    run.tool_calls = _merged(run.tool_calls, seen.calls)
    run.calls_complete &= not seen.has_gap
    # Hooks also see what sub-agents spend.
    if seen.usage and seen.usage.total > (run.usage.total if run.usage else 0):
        run.usage = seen.usage


def _observe(event: Json, into: Transcript, running: dict[str, ToolCall]) -> None:
    kind = event["kind"]
    if kind == "model":
        into.has_gap |= not (into.response(event["value"]) or into.message(event["value"]))
    elif kind == "start":
        call = into.unanswered(event["id"], event["name"])
        if call is None or call.name != event["name"]:
            call = into.call(event["name"], event["arguments"], event["id"])
        # Taken, so that a second call of the same name is told apart.
        into.finish(call, None)
        running[event["key"]] = call
    elif kind == "end" and event["key"] in running:
        into.finish(running.pop(event["key"]), event["value"], failed=event["failed"])
    elif kind == "pause" and event["key"] in running:
        into.reopen(running.pop(event["key"]))
    elif kind == "manual":
        try:
            call = own.read_call(event["value"])
        except NoResponse:
            into.has_gap = True
            return
        # A tool that records itself is one call, though a hook saw it too.
        if all(other.name != call.name for other in running.values()):
            call.source = "manual"
            into.calls.append(call)
    elif kind == "gap":
        into.has_gap = True


def _keys(call: ToolCall) -> list[tuple[Any, ...]]:
    return [(call.name, "id", call.id), (call.name, "arguments", jsontext.dump(call.arguments)), (call.name,)]


def _merged(shown: tuple[ToolCall, ...], seen: list[ToolCall]) -> tuple[ToolCall, ...]:
    """Each call once, in the order seen."""
    places: dict[tuple[Any, ...], deque[int]] = {}
    for index, call in enumerate(seen):
        for key in _keys(call) if call.source == "hook" else []:
            places.setdefault(key, deque()).append(index)
    slots: dict[int, list[ToolCall]] = {}
    unplaced: list[ToolCall] = []
    for call in shown:
        unplaced.append(call)
        by_id, by_arguments, by_name = _keys(call)
        for key in [by_id] * bool(call.id) + [by_name if call.arguments is None else by_arguments]:
            queue = places.get(key, deque())
            while queue and queue[0] in slots:
                queue.popleft()
            if queue:
                twin = seen[queue[0]]
                call.error = call.error if call.error is not None else twin.error
                call.arguments = call.arguments if call.arguments is not None else twin.arguments
                slots[queue[0]], unplaced = unplaced, []
                break
    return (*(call for index, twin in enumerate(seen) for call in slots.get(index, [twin])), *unplaced)
