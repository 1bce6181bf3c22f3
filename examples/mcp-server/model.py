"""A scripted model. It calls the tool whose description begins with a word of the question, and repeats the result."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer(messages, tools):
    text = messages[-1]["content"]
    if messages[-1]["role"] == "tool":
        return {"content": text}
    for tool in (tool["function"] for tool in tools):
        if tool["description"].split()[0].lower() in text.lower():
            call = {"name": tool["name"], "arguments": json.dumps({"order_id": re.search(r"\d+", text)[0]})}
            return {"tool_calls": [{"id": "1", "type": "function", "function": call}]}
    return {"content": "I have no tool for that."}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", **answer(request["messages"], request["tools"])}
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8323), Handler)
print(f"The scripted model listens on port {server.server_port}.", flush=True)
server.serve_forever()
