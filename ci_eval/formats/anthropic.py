"""Anthropic Messages."""

from ci_eval.formats.base import Json, StreamEvent
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript

# The SDK's stream helper adds events of its own, which repeat the others.
_SILENT_EVENTS = {"ping", "content_block_stop", "text", "input_json", "thinking", "signature", "citation", "compaction"}
_EVENTS = _SILENT_EVENTS | {
    "content_block_start",
    "content_block_delta",
    "message_start",
    "message_delta",
    "message_stop",
}


def message(value: Json, into: Transcript) -> bool:
    if value.get("type") != "message" or "stop_reason" not in value:
        return False
    into.step()
    into.blocks(value.get("content"))
    into.stop(value["stop_reason"])
    into.spent(value.get("usage"), value.get("model"))
    return True


def response(value: Json, into: Transcript) -> bool:
    if not message(value, into):
        return False
    into.end_of_response(value, "stop_reason")
    return True


def block(value: Json, into: Transcript) -> bool:
    kind = str(value.get("type"))
    if kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
        into.call(value.get("name"), value.get("input"), value.get("id"))
    elif kind.endswith("tool_result") and "tool_use_id" in value:
        content = value.get("content")
        is_error = isinstance(content, dict) and str(content.get("type")).endswith("_error")
        server_error = is_error and kind != "tool_result"
        into.result(value["tool_use_id"], content, failed=bool(value.get("is_error")) or server_error)
    else:
        return False
    return True


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    if not any(event.get("type") == "message_start" for event in objects(events)):
        return False
    drafts: list[Json] = []
    by_index: dict[int, list[str]] = {}
    for event in into.own_events(events, lambda data: data.get("type") in _EVENTS, ("message_", "content_block")):
        kind = event.get("type")
        if kind == "message_start":
            # A call that the model's own code makes comes whole, in this event.
            first = event["message"]
            drafts.append({"type": "message", "stop_reason": first.get("stop_reason"), "ended": False})
            drafts[-1]["model"] = first.get("model")
            drafts[-1] |= {"usage": first.get("usage") or {}, "blocks": [(b, []) for b in first.get("content") or []]}
        elif kind == "content_block_start":
            drafts[-1]["blocks"].append((event["content_block"], []))
            by_index[event["index"]] = drafts[-1]["blocks"][-1][1]
        elif kind == "content_block_delta":
            delta = event["delta"]
            by_index[event["index"]].append(
                delta.get("text") or delta.get("partial_json") or delta.get("thinking") or ""
            )
        elif kind == "message_delta":
            drafts[-1]["stop_reason"] = event["delta"].get("stop_reason")
            drafts[-1]["usage"] |= {key: n for key, n in (event.get("usage") or {}).items() if n is not None}
        elif kind == "message_stop":
            drafts[-1]["ended"] = True
    for draft in drafts:
        response(draft | {"content": [_joined(start, "".join(rest)) for start, rest in draft["blocks"]]}, into)
        if not draft["ended"]:
            into.cut_off()
    return True


def _joined(start: Json, rest: str) -> Json:
    if (kind := start.get("type")) in ("text", "thinking"):
        return start | {kind: start.get(kind, "") + rest}
    # Left as text, so that arguments that were cut short never look whole.
    return start | {"input": rest} if rest else start


FORMAT = Format(response=response, message=message, block=block, stream=stream)
