"""A scripted model that speaks each provider's wire format. Told `TOOL ORDER`, it asks for that tool, then says ok."""

import json
import re

from support.server import completion, sse


def scripted(request):
    body, path = request.json, request.path.partition("?")[0]
    turns = body.get("messages") or body.get("contents") or body["input"]
    has_asked = any(turn.get("role") in ("assistant", "model") or "call_id" in turn for turn in turns)
    wanted = re.search(r"(lookup_order|issue_refund) (\d+)", json.dumps(turns))
    call = (wanted[1], {"order": wanted[2]}) if wanted and not has_asked else None
    if not call and (for_answer := re.search(r"final_(answer|result)", json.dumps(body.get("tools")))):
        call = for_answer[0], {"answer": "ok"}
    speak = {"completions": chat, "responses": responses, "messages": messages}.get(path.rpartition("/")[2], gemini)
    return speak(call, body.get("stream") or "stream" in path)


def halves(arguments):
    text = json.dumps(arguments)
    return text[:5], text[5:]


def named(*events):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, body.encode(), {"Content-Type": "text/event-stream"}


def chunk(delta, finish=None):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat(call, is_streamed):
    whole = completion(calls=[call]) if call else completion("ok")
    if not is_streamed:
        return whole
    deltas = [{"content": "o"}, {"content": "k"}]
    if call:
        start = {"index": 0, "id": "c0", "type": "function", "function": {"name": call[0], "arguments": ""}}
        pieces = [{"index": 0, "function": {"arguments": half}} for half in halves(call[1])]
        deltas = [{"tool_calls": [piece]} for piece in (start, *pieces)]
    end = chunk({}, whole["choices"][0]["finish_reason"]) | {"usage": whole["usage"]}
    return sse(chunk({"role": "assistant"}), *map(chunk, deltas), end, "[DONE]")


def responses(call, is_streamed):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]}
    if call:
        item = {"type": "function_call", "call_id": "c0", "name": call[0], "arguments": json.dumps(call[1])}
    item |= {"id": "i", "status": "completed"}
    whole = {"id": "r", "object": "response", "status": "completed", "output": [item]}
    whole["usage"] = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    events = [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}},
        *({"type": f"response.output_item.{step}", "output_index": 0, "item": item} for step in ("added", "done")),
        {"type": "response.completed", "response": whole},
    ]
    return named(*events) if is_streamed else whole


def messages(call, is_streamed):
    block = {"type": "tool_use", "id": "c0", "name": call[0], "input": call[1]} if call else None
    whole = {"id": "m", "type": "message", "role": "assistant", "usage": {"input_tokens": 10, "output_tokens": 5}}
    end = {"stop_reason": "tool_use" if call else "end_turn"}
    if not is_streamed:
        return whole | end | {"content": [block or {"type": "text", "text": "ok"}]}
    start, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": letter} for letter in "ok"]
    if call:
        start = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(call[1])]
    return named(
        {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    )


def gemini(call, is_streamed):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "ok"}
    whole = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    whole["usageMetadata"] = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return sse(whole) if is_streamed else whole
