"""OpenAI Responses."""

from typing import Any

from msgspec import UNSET

from ci_eval.formats.base import Json, StreamEvent, read_offer
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript
from ci_eval.model.record import DENIED, ToolCall
from ci_eval.text.thoughts import split_thought

_SILENT = {"reasoning_deadline", "current_time_reminder", "mcp_list_tools", "additional_tools"}
_SILENT |= {"compaction", "configuration_update"}
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "error", "output", "outputs", "result", "results", "index"}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
# The provider runs these itself.
_HOSTED = {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"}
# The Agents SDK has no error flag, only these texts.
_SDK_FAILURES = ("An error occurred while running the tool.", "Tool execution was not approved.")


def response(value: Json, into: Transcript) -> bool:
    if value.get("object") != "response":
        return False
    into.step()
    earlier = len(into.calls)
    into.messages(value.get("output") or [])
    for call in into.calls[earlier:]:
        call.step = into.calls[earlier].step
    into.offered = (into.offered or {}) | read_offer(value.get("tools"))
    if value.get("status") == "incomplete":
        into.stop((value.get("incomplete_details") or {}).get("reason") or "incomplete")
    elif value.get("error"):
        into.fail(value["error"])
    else:
        into.stop(value.get("status"))
    into.spent(value.get("usage"), value.get("model"))
    return True


def message(item: Json, into: Transcript) -> bool:
    """Calls stand in the list itself, with no role."""
    if (
        "role" in item
        or not isinstance(item.get("type"), str)
        or not item.keys() & {"id", "call_id", "summary", "approve"}
    ):
        return False
    if item["type"] == "reasoning":
        into.thought(item)
        return True
    if _is_call(item["type"]) and into.step_answered and item.get("call_id"):
        into.step()
    return block(item, into)


def _is_call(kind: str) -> bool:
    return kind.endswith("_call") or kind in ("program", "mcp_approval_request")


def block(item: Json, into: Transcript) -> bool:
    kind = item.get("type")
    if not isinstance(kind, str):
        return False
    if _is_call(kind):
        _call(kind, item, into)
    elif kind.endswith("_output"):
        output = item.get("output", item.get("result", item.get("tools")))
        failed = item.get("status") == "failed" or (isinstance(output, str) and output.startswith(_SDK_FAILURES))
        into.result(item.get("call_id") or item.get("id"), output, failed=failed or None, name=_owner(kind, item))
    elif kind == "mcp_approval_response":
        if call := into.open_calls.find(item.get("approval_request_id")):
            call.pending = False
            if not item.get("approve"):
                into.finish(call, DENIED, failed=True)
    else:
        return kind in _SILENT
    return True


def _owner(kind: str, item: Json) -> str | None:
    """The built-in that an output belongs to, where it has no call id to say so."""
    return None if item.get("call_id") else kind.removesuffix("_output").removesuffix("_call")


def _call(kind: str, item: Json, into: Transcript) -> None:
    approved = item.get("approval_request_id") and into.open_calls.find(item["approval_request_id"])
    is_named = kind in ("function_call", "custom_tool_call", "mcp_call", "mcp_approval_request", "tool_call")
    name = item.get("name") or (None if is_named else kind.removesuffix("_call"))
    call_id = item.get("call_id") or (None if kind == "tool_search_call" else item.get("id"))
    call = approved or into.call(name, _arguments(kind, item), call_id, free_text=kind == "custom_tool_call")
    outputs = [item[key] for key in ("output", "outputs", "results") if item.get(key) is not None]
    if kind == "mcp_approval_request":
        into.hold(call)
    elif item.get("error") or item.get("status") == "failed":
        into.finish(call, item.get("error"), failed=True)
    elif outputs or approved:
        into.finish(call, outputs[0] if outputs else None, failed=False)
    elif kind in _HOSTED and item.get("status") == "completed":
        call.unproved = UNSET


def _arguments(kind: str, item: Json) -> Any:
    if kind in ("code_interpreter_call", "program"):
        return {"code": item.get("code")}
    for key in "arguments", "input", "action", "operation":
        if item.get(key) is not None:
            return item[key]
    rest = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS and value is not None}
    return None if "name" in item else rest or None


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    if not any(str(data.get("type")).startswith("response.") for data in objects(events)):
        return False
    streamed, ended = _Streamed(), False
    for event in into.own_events(events, _is_event, ("response.",)):
        if event["type"] in _ENDINGS:
            output = event["response"].get("output") or streamed.items()
            response({**event["response"], "object": "response", "output": output}, into)
            streamed.leave_suspicions(into)
            streamed, ended = _Streamed(), True
        elif streamed.add(event):
            ended = False
    if not ended:
        into.messages(streamed.items())
        streamed.leave_suspicions(into)
        into.cut_off()
    return True


def _is_event(data: Json) -> bool:
    return str(data.get("type")).startswith(("response.", "keepalive", "ping"))


class _Streamed:
    """The items of one response, as its events give them before the last one repeats them all."""

    def __init__(self) -> None:
        self._items: dict[Any, Json] = {}
        self._deltas: dict[Any, list[str]] = {}
        self._texts: dict[Any, list[str]] = {}
        self._names: list[str] = []

    def add(self, event: Json) -> bool:
        """Whether the event belongs to a response that is under way."""
        kind, index = event["type"], event.get("output_index")
        if kind in ("response.output_item.added", "response.output_item.done"):
            self._items[index], self._deltas[index] = event["item"], []
            if isinstance(event["item"].get("name"), str):
                self._names.append(event["item"]["name"])
        elif kind.endswith(("output_text.delta", "refusal.delta", "arguments.delta", "input.delta")):
            self._deltas.setdefault(index, []).append(event["delta"])
            if kind.endswith(("output_text.delta", "refusal.delta")):
                self._texts.setdefault(index, []).append(event["delta"])
        else:
            return bool(kind == "response.created")
        return True

    def items(self) -> list[Json]:
        rebuilt = []
        for index, pieces in self._deltas.items():
            item = self._items.get(index, {"type": "message", "role": "assistant"})
            key = {"message": "content", "custom_tool_call": "input"}.get(item["type"], "arguments")
            rebuilt.append({**item, key: "".join(pieces)} if pieces else item)
        return rebuilt

    def leave_suspicions(self, into: Transcript) -> None:
        """What was streamed has happened, even if the last event leaves it out."""
        where = "an event that the stream's last one does not repeat"
        for pieces in self._texts.values():
            into.suspect(where, split_thought("".join(pieces))[1])
        for name in self._names:
            into.suspect(where, ToolCall(name))


FORMAT = Format(response=response, message=message, block=block, stream=stream)
