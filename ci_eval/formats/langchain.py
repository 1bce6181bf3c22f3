"""LangChain messages and LangGraph states."""

from typing import Any

from ci_eval.formats import openai_chat
from ci_eval.formats.base import Json, StreamEvent, error_text, parse_arguments
from ci_eval.formats.transcript import Format, Transcript
from ci_eval.model.record import ToolCall
from ci_eval.text import jsontext

_KEYS = "tool_calls", "invalid_tool_calls", "tool_call_chunks", "tool_call_id"
_EXTRA_KEYS = ["tool_calls", "function_call", "tool_outputs"]
_EXTRA_KEYS += ["__openai_function_call_ids__", "__gemini_function_call_thought_signatures__"]
_KINDS = {"AIMessageChunk": "ai", "ToolMessageChunk": "tool", "HumanMessageChunk": "human", "function": "tool"}
_MODES, _OTHER_MODES = ("values", "updates", "data"), ("messages", "debug", "tasks", "checkpoints", "events")
_SYNTHETIC = "Returning structured response:"


def _flat(value: Json) -> Json:
    """A message from dumpd() or messages_to_dict(), as model_dump() gives it."""
    inner = value.get("kwargs") if value.get("type") == "constructor" else value.get("data")
    return {"type": value.get("type"), **inner} if isinstance(inner, dict) else value


def response(value: Json, into: Transcript) -> bool:
    if not value.get("__interrupt__") and (value.get("structured_response") is None or "messages" not in value):
        return False
    if into.messages(value.get("messages") or []):
        into.shows_whole_loop()
    if value.get("__interrupt__"):
        _pause(value, into)
    else:
        into.answer(value["structured_response"])
    return True


def _pause(state: Json, into: Transcript) -> None:
    """What the graph asks is its reply. A request to approve calls is shown by those calls."""
    into.hold_unanswered()
    interrupts = _as_list(state["__interrupt__"])
    asked = [found.get("value") for found in interrupts if isinstance(found, dict)]
    questions = [q for q in asked if q and not (isinstance(q, dict) and "action_requests" in q)]
    if questions:
        into.answer(questions[0] if len(questions) == 1 else "\n".join(map(jsontext.as_text, questions)))
    into.metadata |= {key: item for key, item in state.items() if key not in ("messages", "__interrupt__")}


def message(value: Json, into: Transcript) -> bool:
    value = _flat(value)
    kind = _KINDS.get(str(value.get("type")), value.get("type"))
    if kind not in ("human", "ai", "tool", "system") or "content" not in value:
        return False
    if kind == "human":
        into.user(value["content"])
    elif kind == "ai":
        _assistant(value, into)
    elif kind == "tool":
        call_id, content = value.get("tool_call_id"), value["content"]
        if isinstance(content, str) and content.startswith(_SYNTHETIC):
            if call := into.open_calls.find(call_id):
                into.drop(call)
                into.answer(call.arguments)
        else:
            into.result(call_id, content, failed=value.get("status") == "error", name=value.get("name"))
    into.note_unknown_keys(value, _KEYS)
    return True


def _assistant(value: Json, into: Transcript) -> None:
    into.step()
    extra, about = value.get("additional_kwargs") or {}, value.get("response_metadata") or {}
    first, into.answered_by = len(into.calls), value.get("name")
    into.thought(extra.get("reasoning_content") or extra.get("reasoning"))
    into.blocks(extra.get("tool_outputs"))
    into.blocks(value["content"])
    # A call may stand in the content, in tool_calls and in the provider's raw form.
    in_content = {call.id: call for call in into.calls[first:] if call.id}
    for entry in [*(value.get("tool_calls") or []), *(value.get("invalid_tool_calls") or [])]:
        call = in_content.pop(entry.get("id"), None) or into.call(entry.get("name"), None, entry.get("id"))
        _fill(call, entry)
    seen = {key for call in into.calls[first:] for key in (call.id, call.name)} - {None}
    for raw in openai_chat.calls_in(extra):
        if (raw.get("id") or raw["function"].get("name")) not in seen:
            openai_chat.tool_call(raw, into)
    into.note_unknown_keys(extra, _EXTRA_KEYS)
    if extra.get("refusal"):
        into.refusal(extra["refusal"])
    reasons = [about.get("normalized_finish_reason"), (about.get("incomplete_details") or {}).get("reason")]
    reasons += [about.get(key) for key in ("finish_reason", "stop_reason", "stopReason", "done_reason")]
    into.stop(next(filter(None, reasons), None))
    # A message that a node wrote by hand has neither, and was no request.
    if about or value.get("usage_metadata"):
        into.spent(_usage(value.get("usage_metadata"), about), about.get("model_name") or about.get("model"))


def _usage(counts: Json | None, about: Json) -> Json | None:
    """LangChain's own counts leave out the cost that a gateway states."""
    stated = about.get("token_usage") or about.get("usage") or {}
    return counts and {"cost": about.get("cost"), **{key: stated[key] for key in stated if "cost" in key}, **counts}


def _fill(call: ToolCall, entry: Json) -> None:
    call.arguments = parse_arguments(entry.get("args"))
    if entry.get("type") == "invalid_tool_call" or "error" in entry:
        call.error = error_text(entry.get("error"))


def block(value: Json, into: Transcript) -> bool:
    kind = value.get("type")
    if kind in ("tool_call", "server_tool_call", "invalid_tool_call") and "args" in value:
        name = (value.get("extras") or {}).get("tool_name") or value.get("name")
        _fill(into.call(name, None, value.get("id")), value)
    elif kind == "server_tool_result":
        into.result(value.get("tool_call_id"), value.get("output"), failed=value.get("status") == "error")
    elif kind == "non_standard":
        into.blocks([value.get("value")])
    else:
        return False
    return True


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    """A LangGraph stream in the mode `values` (whole states) or `updates` (what each node added)."""
    found = [event.data for event in events if isinstance(event.data, dict) and _is_state(event)]
    states = [state["messages"] for state in found if isinstance(state.get("messages"), list)]
    added = [
        entry
        for update in found
        for changes in update.values()
        # A node that returns several commands has a list of changes.
        for change in _as_list(changes)
        if isinstance(change, dict) and "messages" in change
        for entry in _as_list(change["messages"])
    ]
    if not into.messages(_ever_held(states) if states else added):
        return False
    into.own_events([e for e in events if not e.name.startswith(_OTHER_MODES)], lambda data: True, _MODES)
    if found[-1].get("__interrupt__"):
        _pause(found[-1], into)
    # The server need not mark the end, and without a mark a cut stream looks whole.
    if events[-1].name == "end":
        into.shows_whole_loop()
    elif not into.waiting and (into.step_answered or not all(map(into.open_calls.is_answered, into.calls))):
        into.cut_off()
    return True


def _is_state(event: StreamEvent) -> bool:
    return event.is_unnamed or event.name.startswith(_MODES)


def _ever_held(states: list[list[Any]]) -> list[Any]:
    """A graph may trim its messages, so the last state need not hold all that was said."""
    messages = [message for state in states for message in state]
    if not all(isinstance(message, dict) and isinstance(message.get("id"), str) for message in messages):
        return states[-1]
    return list({message["id"]: message for message in messages}.values())


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


FORMAT = Format(response=response, message=message, block=block, stream=stream)
