"""OpenAI Responses."""

from typing import Any

from ci_eval.formats.events import objects
from ci_eval.formats.transcript import Event, Format, Json, Transcript

_SILENT = {"reasoning", "reasoning_deadline", "current_time_reminder", "mcp_list_tools", "additional_tools"}
_SILENT |= {"compaction", "configuration_update"}
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "error", "output", "outputs", "result", "results", "index"}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
# The Agents SDK has no error flag, only these texts.
_SDK_FAILURES = ("An error occurred while running the tool.", "Tool execution was not approved.")


def response(value: Json, into: Transcript) -> bool:
    if value.get("object") != "response":
        return False
    into.step()
    into.messages(value.get("output") or [])
    if value.get("status") == "incomplete":
        into.stop((value.get("incomplete_details") or {}).get("reason") or "incomplete")
    elif value.get("error"):
        into.fail(value["error"])
    else:
        into.stop(value.get("status"))
    into.spent(value.get("usage"))
    return True


def message(item: Json, into: Transcript) -> bool:
    """Calls stand in the list itself, with no role."""
    if (
        "role" in item
        or not isinstance(item.get("type"), str)
        or not item.keys() & {"id", "call_id", "summary", "approve"}
    ):
        return False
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
        into.result(item.get("call_id") or item.get("id"), output, failed=failed, name=_owner(kind, item))
    elif kind == "mcp_approval_response":
        if call := into.unanswered(item.get("approval_request_id")):
            call.pending = False
            if not item.get("approve"):
                into.finish(call, item.get("reason") or "denied", failed=True)
    else:
        return kind in _SILENT
    return True


def _owner(kind: str, item: Json) -> str | None:
    """The built-in that an output belongs to, where it has no call id to say so."""
    return None if item.get("call_id") else kind.removesuffix("_output").removesuffix("_call")


def _call(kind: str, item: Json, into: Transcript) -> None:
    approved = item.get("approval_request_id") and into.unanswered(item["approval_request_id"])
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
        into.finish(call, outputs[0] if outputs else None)


def _arguments(kind: str, item: Json) -> Any:
    if kind in ("code_interpreter_call", "program"):
        return {"code": item.get("code")}
    for key in "arguments", "input", "action", "operation":
        if item.get(key) is not None:
            return item[key]
    rest = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS and value is not None}
    return None if "name" in item else rest or None


def stream(events: list[Event], into: Transcript) -> bool:
    found = objects(events)
    if not any(str(event.get("type")).startswith("response.") for event in found):
        return False
    items: dict[Any, Json] = {}
    deltas: dict[Any, list[str]] = {}
    ended = False
    for event in found:
        kind, index = str(event.get("type")), event.get("output_index")
        if kind in _ENDINGS:
            output = event["response"].get("output") or _rebuilt(items, deltas)
            response({**event["response"], "object": "response", "output": output}, into)
            items, deltas, ended = {}, {}, True
        elif kind in ("response.output_item.added", "response.output_item.done"):
            items[index], deltas[index], ended = event["item"], [], False
        elif kind.endswith(("output_text.delta", "refusal.delta", "arguments.delta", "input.delta")):
            deltas.setdefault(index, []).append(event["delta"])
            ended = False
        elif kind == "response.created":
            ended = False
        elif not kind.startswith("response.") and kind not in ("keepalive", "ping"):
            into.has_gap = True
    if not ended:
        into.messages(_rebuilt(items, deltas))
        into.cut_off()
    return True


def _rebuilt(items: dict[Any, Json], deltas: dict[Any, list[str]]) -> list[Json]:
    rebuilt = []
    for index, pieces in deltas.items():
        item = items.get(index, {"type": "message", "role": "assistant"})
        key = {"message": "content", "custom_tool_call": "input"}.get(item["type"], "arguments")
        rebuilt.append({**item, key: "".join(pieces)} if pieces else item)
    return rebuilt


FORMAT = Format(response=response, message=message, block=block, stream=stream)
