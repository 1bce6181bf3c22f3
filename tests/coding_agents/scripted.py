"""A model that asks a coding agent for the call that the task names, and then says ok."""

import json
import re

from support import model


def with_http_1_1(server):
    """Codex takes no older answer to its WebSocket, and would try again for seconds."""

    class Handler(server.RequestHandlerClass):
        protocol_version = "HTTP/1.1"

        def end_headers(self):
            self.send_header("Connection", "close")
            super().end_headers()

    server.RequestHandlerClass = Handler
    return server


def scripted(calls):
    """`calls` gives the tool's name and its arguments for each task. A number is an HTTP status to answer with."""

    def answer(request):
        if request.method != "POST":
            return 426 if "Upgrade" in request.headers else 404, {}
        body, path = request.json, request.path.partition("?")[0]
        turns = body.get("messages") or body.get("contents") or body["input"]
        has_asked = any(turn.get("role") in ("assistant", "model") or "call_id" in turn for turn in turns)
        task = re.search(r"Please ([a-z-]+) now", json.dumps(turns))
        # Requests with no tools are the program's own, such as for a title. Codex lists its tools in the input.
        call = calls[task[1]] if task and not has_asked and (body.get("tools") or "input" in body) else None
        if isinstance(call, int):
            return call, {"type": "error", "error": {"type": "api_error", "message": "scripted trouble"}}
        if path.endswith("/responses"):
            return for_codex(*call) if call else model.responses(None, True)
        return (model.messages if path.endswith("/messages") else model.gemini)(
            call, body.get("stream") or "stream" in path
        )

    return answer


def for_codex(name, arguments):
    item = {"type": "custom_tool_call", "input": arguments}
    if not isinstance(arguments, str):
        item = {"type": "function_call", "namespace": "collaboration", "arguments": json.dumps(arguments)}
    item |= {"id": "i", "call_id": "c0", "name": name, "status": "completed"}
    whole = {"id": "r", "object": "response", "status": "completed", "output": [item]}
    whole["usage"] = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return model.named(
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    )
