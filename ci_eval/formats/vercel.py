"""The Vercel AI SDK: generateText results, model messages, UI messages and the UI stream."""

from typing import Any

from ci_eval.formats.base import Json, StreamEvent
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript
from ci_eval.model.record import DENIED

_HOLDERS = {"content", "toolCalls"}
_OUTPUTS = {"text", "json", "content", "error-text", "error-json", "execution-denied"}
_EVENTS = "start", "finish", "abort", "text-", "tool-", "reasoning", "source-", "file", "data-", "message-metadata"
STATES = {
    "tool-input-available": "input-available",
    "tool-input-error": "output-error",
    "tool-output-available": "output-available",
    "tool-output-error": "output-error",
    "tool-output-denied": "output-denied",
    "tool-approval-request": "approval-requested",
    "tool-approval-response": "approval-responded",
}


def response(value: Json, into: Transcript) -> bool:
    steps = value.get("steps")
    if not isinstance(steps, list) or not steps:
        return False
    if not all(isinstance(step, dict) and "finishReason" in step and step.keys() & _HOLDERS for step in steps):
        return False
    into.shows_whole_loop()
    for step in steps:
        into.step()
        into.blocks(step["content"] if "content" in step else _parts_of_old_step(step))
        into.stop(step["finishReason"])
        into.spent(step.get("usage"), (step.get("response") or {}).get("modelId"))
    into.spent_in_all(value.get("totalUsage"))
    return True


def _parts_of_old_step(step: Json) -> list[Any]:
    """Version 4 keeps each kind of part apart."""
    return [
        {"type": "reasoning", "text": step.get("reasoning")},
        step.get("text"),
        *({"type": "tool-call", **call} for call in step["toolCalls"]),
        *({"type": "tool-result", "input": None, **result} for result in step.get("toolResults") or []),
    ]


def block(part: Json, into: Transcript) -> bool:
    kind, call_id = str(part.get("type")), part.get("toolCallId")
    if kind == "step-start":
        into.step()
    elif kind == "tool-approval-request":
        into.hold(into.open_calls.find(call_id or part["toolCall"]["toolCallId"]))
    elif kind == "tool-approval-response" or not call_id:
        return kind == "tool-approval-response" or kind.startswith("data-")
    elif "state" in part and (kind.startswith("tool-") or kind == "dynamic-tool"):
        _ui_tool(part, into)
    elif kind == "tool-call":
        call = into.call(part.get("toolName"), part.get("input", part.get("args")), call_id)
        call.error = "invalid input" if part.get("invalid") else None
    elif kind in ("tool-error", "tool-output-denied"):
        into.result(
            call_id, part.get("error") if kind == "tool-error" else DENIED, failed=True, name=part.get("toolName")
        )
    elif kind == "tool-result":
        output, failed = part.get("output", part.get("result")), bool(part.get("isError"))
        # A model message wraps the output. A step, which repeats the input here, does not.
        if "input" not in part and isinstance(output, dict) and output.get("type") in _OUTPUTS:
            failed = output["type"].startswith(("error", "execution"))
            output = DENIED if output["type"] == "execution-denied" else output.get("value")
        into.result(call_id, output, failed=failed, name=part.get("toolName"))
    else:
        return False
    return True


def _ui_tool(part: Json, into: Transcript) -> None:
    name = part.get("toolName") if part["type"] == "dynamic-tool" else part["type"].removeprefix("tool-")
    arguments = part["input"] if part.get("input") is not None else part.get("rawInput")
    call, state = into.call(name, arguments, part["toolCallId"]), part["state"]
    if state == "output-available":
        into.finish(call, part.get("output"), failed=False)
    elif state == "output-denied" or (part.get("approval") or {}).get("approved") is False:
        into.finish(call, DENIED, failed=True)
    elif state == "output-error":
        into.finish(call, part.get("errorText"), failed=True)
    elif state == "approval-requested":
        into.hold(call)
    elif state == "input-streaming":
        into.gap("The arguments of a call were still arriving when the response ended.")


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    """Builds the parts of the UI message that the stream describes."""
    if not any(
        e.get("type") in ("start-step", "text-delta", "tool-input-start", "tool-input-available")
        for e in objects(events)
    ):
        return False
    parts: list[Any] = []
    tools: dict[str, Json] = {}
    finish = None
    for event in into.own_events(events, lambda data: str(data.get("type")).startswith(_EVENTS)):
        kind = str(event.get("type"))
        if kind == "start-step":
            parts.append({"type": "step-start"})
            finish = None
        elif kind == "text-delta":
            parts.append({"type": "text", "text": _piece(event)})
        elif kind == "reasoning-delta":
            parts.append({"type": "reasoning", "text": _piece(event)})
        elif kind.startswith("tool-"):
            _update_tool(event, tools, parts, into)
        elif kind == "finish":
            finish = event
        elif kind == "abort":
            into.fail("The stream was aborted.")
    for part in parts:
        if isinstance(part, dict) and part.get("pieces"):
            part["rawInput"] = "".join(part["pieces"])
    into.blocks(parts)
    into.shows_whole_loop()
    if finish is None:
        into.cut_off()
    else:
        into.stop(finish.get("finishReason"))
        into.spent_in_all(finish.get("totalUsage") or finish.get("usage"))
    return True


def _piece(event: Json) -> Any:
    return event.get("delta", event.get("text", event.get("textDelta")))


def _update_tool(event: Json, tools: dict[str, Json], parts: list[Any], into: Transcript) -> None:
    kind, call_id = event["type"], event.get("toolCallId", "")
    if kind == "tool-approval-response":
        # The route's own policy has decided.
        call_id = next((id for id, part in tools.items() if part.get("approvalId") == event.get("approvalId")), "")
        event = {"approval": {"approved": event.get("approved")}}
    part = tools.get(call_id)
    # A later step may use an id again.
    is_input = kind in ("tool-input-available", "tool-input-error")
    if part is None or kind == "tool-input-start" or (is_input and part["state"] != "input-streaming"):
        part = tools[call_id] = {"type": "dynamic-tool", "state": "input-streaming", "pieces": []}
        parts.append(part)
    part.update({key: value for key, value in event.items() if key != "type"})
    if kind == "tool-input-delta":
        part["pieces"].append(event["inputTextDelta"])
    elif kind in STATES:
        part["state"] = STATES[kind]
    elif kind != "tool-input-start":
        into.unknown("an event", event)


FORMAT = Format(response=response, block=block, stream=stream)
