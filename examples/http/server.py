"""An agent behind HTTP, with a response of its own shape. It listens on the port that it is given."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send({"ok": True})

    def do_POST(self):
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["question"]
        if number := re.search(r"\d+", question):
            steps = [{"name": "lookup_order", "arguments": {"order_id": number[0]}}]
            self.send({"data": {"answer": f"Order {number[0]} has shipped.", "steps": steps}})
        else:
            self.send({"data": {"answer": "Which order is this about?", "steps": []}})

    def send(self, value):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
