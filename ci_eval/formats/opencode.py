"""opencode's `run --format json`. Its token counts leave out some requests, so they are not read."""

from ci_eval.formats import endings
from ci_eval.formats.base import Json, StreamEvent, error_text
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript

_EVENTS = "step_start", "step_finish", "text", "reasoning", "tool_use", "error"


def is_stream(events: list[StreamEvent]) -> bool:
    return any(event.get("type") in _EVENTS and event.keys() >= {"sessionID", "timestamp"} for event in objects(events))


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    if not is_stream(events):
        return False
    into.shows_whole_loop()
    has_ended = False
    for event in into.own_events(events, lambda data: data.get("type") in _EVENTS):
        kind, has_ended = event["type"], False
        if kind == "step_start":
            into.step()
        elif kind == "text":
            into.text(event["part"]["text"])
        elif kind == "reasoning":
            into.thought(event["part"]["text"])
        elif kind == "tool_use":
            _read_call(event["part"], into)
        elif kind == "step_finish":
            reason = event["part"]["reason"]
            into.stop(reason)
            has_ended = bool(reason) and not endings.announces_calls(reason)
        else:
            _read_error(event["error"], into)
    if not has_ended:
        into.cut_off()
    return True


def _read_call(part: Json, into: Transcript) -> None:
    state = part["state"]
    call = into.call(part["tool"], state.get("input"), part.get("callID"))
    # A command is "completed" whatever its exit code, which is null if it was killed.
    failed = state["status"] != "completed" or (state.get("metadata") or {}).get("exit", 0) != 0
    into.finish(call, state.get("error") or state.get("output"), failed=failed)
    if call.name == "task":
        into.gap("opencode started a sub-agent, whose calls its output does not show.")


def _read_error(error: Json, into: Transcript) -> None:
    data = error.get("data") or {}
    words = error_text(data.get("message") or error)
    into.fail(words)
    into.explains_exit = True
    if endings.is_busy_status(data.get("statusCode")):
        into.outage = endings.outage_in(words)


FORMAT = Format(stream=stream)
