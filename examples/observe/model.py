"""A scripted model, so that the example needs no key. Run it with `python3 model.py [PORT]`."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


def reply_to(last):
    if last["role"] == "tool":
        return {"content": f"Your order has {last['content']}."}
    if not (number := re.search(r"\d+", last["content"])):
        return {"content": "Which order is this about?"}
    function = {"name": "lookup_order", "arguments": json.dumps({"order_id": number[0]})}
    return {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        message = reply_to(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1])
        ending = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"message": {"role": "assistant", **message}, "finish_reason": ending}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"object": "chat.completion", "choices": [choice]}).encode())

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    HTTPServer.request_queue_size = 64
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8322), Model)
    print(f"Listening on port {server.server_port}", flush=True)
    server.serve_forever()
