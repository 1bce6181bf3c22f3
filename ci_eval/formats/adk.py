"""Google ADK events, in the wire's camelCase or the SDK's snake_case. Their content is Gemini's."""

from typing import Any

from ci_eval.formats import endings
from ci_eval.formats.base import Json, StreamEvent, snake_fields
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript
from ci_eval.model.record import Gap

_AGENT_TOOL = "A call may have gone to an AgentTool, whose own calls and tokens are not among the events."
_CONFIRMATION = "adk_request_confirmation"
_QUESTIONS = "adk_request_credential", "adk_request_input"


def _is_event(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("author"), str)
        and (bool(value.keys() & {"invocationId", "invocation_id"}) or _has_parts(value.get("content")))
    )


def _has_parts(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("parts"), list)


def response(value: Json, into: Transcript) -> bool:
    """A session, or one event by itself."""
    if _is_event(value):
        _read([value], into)
        return True
    return isinstance(value.get("events"), list) and events(value["events"], into)


def events(values: list[Any], into: Transcript) -> bool:
    if not any(map(_is_event, values)):
        return False
    _read(values, into)
    into.shows_whole_loop()
    return True


def stream(found: list[StreamEvent], into: Transcript) -> bool:
    if not any(map(_is_event, objects(found))):
        return False
    values = into.own_events(found, _is_event)
    events(values, into)
    # Nothing marks the end, but a run does not stop in the middle of its loop.
    last = snake_fields(values[-1])
    ends_on_result = snake_fields(last.get("actions")).get("skip_summarization")
    unanswered = any(not into.open_calls.is_answered(call) and not call.pending for call in into.calls)
    if not into.waiting and (unanswered or (into.step_answered and not ends_on_result)):
        into.cut_off()
    if last.get("finish_reason") is None and not ends_on_result:
        into.gap(endings.NO_FINISH_REASON)
    return True


def _read(values: list[Any], into: Transcript) -> None:
    # A whole event repeats the partial ones before it.
    partial: list[Json] = []
    for value in values:
        if into.ended:
            break
        if not _is_event(value):
            into.unknown("an event", value)
        elif (event := snake_fields(value)).get("partial"):
            partial += _parts(event)
        else:
            _event(event, into)
            if _parts(event):
                into.suspect("the partial events", _spoken(partial))
                partial = []
    if partial:
        into.step()
        into.blocks(partial)
        into.cut_off()
    if any(isinstance(call.arguments, dict) and call.arguments.keys() == {"request"} for call in into.calls):
        into.gaps += [Gap("calls", _AGENT_TOOL, waivable=True), Gap("tokens", _AGENT_TOOL, waivable=True)]


def _parts(event: Json) -> list[Json]:
    return [snake_fields(part) for part in event.get("content", {}).get("parts") or []]


def _spoken(parts: list[Json]) -> str:
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))


def _event(event: Json, into: Transcript) -> None:
    parts = [part for part in _parts(event) if not _is_about_approval(part, event, into)]
    is_result = any("function_response" in part for part in parts)
    if event["author"] == "user" or is_result:
        if parts:
            into.user(parts)
    elif parts or "error_code" in event:
        into.step()
        into.blocks(parts)
        into.answered_by = event["author"]
        into.stop(event.get("error_code") or event.get("finish_reason"), event.get("error_message"))
        into.spent(event.get("usage_metadata"), event.get("model_version"))
    if not parts and event.get("output") is not None:
        into.answer(event["output"])


def _is_about_approval(part: Json, event: Json, into: Transcript) -> bool:
    """ADK asks for approval through a call of its own, and gives the real call an error until it has one."""
    call, result = part.get("function_call") or {}, part.get("function_response") or {}
    if call.get("name") == _CONFIRMATION:
        into.hold(into.open_calls.find(snake_fields(call["args"])["original_function_call"].get("id")))
    elif call.get("name") in _QUESTIONS or result.get("name") in _QUESTIONS:
        into.waiting = bool(call)
    elif result.get("id") in snake_fields(event.get("actions")).get("requested_tool_confirmations", ()):
        into.hold(into.open_calls.find(result["id"]))
    else:
        return result.get("name") == _CONFIRMATION
    return True


FORMAT = Format(response=response, stream=stream)
