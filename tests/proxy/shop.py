"""An agent with no SDK: a function, a command, or a server on the port that it is given. Variables change it."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import Request, urlopen

setting = os.environ.get
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("lookup_order", "issue_refund")]


def post(path, body):
    headers = {"Content-Type": "application/json", **json.loads(setting("HEADERS", "{}"))}
    with urlopen(Request(setting("OPENAI_BASE_URL") + path, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def run_tool(name, arguments):
    if setting("LOGS"):
        with open(setting("CI_EVAL_TOOL_LOG"), "a") as log:
            print(json.dumps({"name": name, "arguments": json.loads(arguments)}), file=log)
    return setting("RESULT", "shipped")


def answer(text):
    if text == "offline":
        return "ok"
    if text.startswith("/"):
        post(text, {})
    messages = [{"role": "system", "content": setting("PROMPT", "Be kind.")}, {"role": "user", "content": text}]
    while True:
        request = {"model": "m", "messages": messages, "tools": [] if text == "no offer" else TOOLS}
        message = post("/chat/completions", request)["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"] + setting("SUFFIX", "")
        messages.append(message)
        for call in message["tool_calls"]:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": run_tool(**call["function"])})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """It is not ready when it is first asked."""
        self.server.asked += 1
        self.send(200 if self.server.asked > 1 else 503, "")

    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        if text == "die":
            print("last words")
            os._exit(3)
        self.send(200, str(self.server.asked) if text == "asked" else answer(text))

    def send(self, status, text):
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__" and sys.argv[1:]:
    with open("pids", "a") as pids:
        print(os.getpid(), file=pids)
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    server.asked = 0
    server.serve_forever()
elif __name__ == "__main__":
    print(answer(sys.stdin.read()))
