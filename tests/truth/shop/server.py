import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import HTTPError

import loop
import world


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        world.enter(request["session_id"])
        try:
            status, response = 200, loop.answer(request["input"])
        except HTTPError as error:
            status, response = 503 if error.code >= 500 else 500, f"The model answered {error.code}."
        except RuntimeError as error:
            status, response = 500, f"{error} for {self.headers['X-Shop']}"
        is_text = isinstance(response, str)
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write((response if is_text else json.dumps(response)).encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
