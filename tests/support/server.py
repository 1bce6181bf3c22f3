"""A real HTTP server on loopback, driven by a function."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def sse(*events):
    body = "".join(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events)
    return 200, body.encode(), {"Content-Type": "text/event-stream"}


def completion(content=None, calls=(), finish=None):
    tool_calls = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": content, **({"tool_calls": tool_calls} if calls else {})}
    choice = {"index": 0, "message": message, "finish_reason": finish or ("tool_calls" if calls else "stop")}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, json=None)
        with suppress(ValueError):  # It may be an upload.
            request.json = json.loads(sent)
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if answer is None:
            return
        status, body, headers = (*answer, {})[:3] if isinstance(answer, tuple) else (200, answer, {})
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            body = json.dumps(body).encode() if isinstance(body, dict | list) else body
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """`answer` gives a body, (status, body) or (status, body, headers). With None, it hangs up."""

    request_queue_size = 256

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.requests = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
