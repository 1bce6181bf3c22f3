"""An agent whose input is a Python expression, with a client for each transport. As a program, it is a command."""

import itertools
import json
import os
import subprocess
import sys
import threading  # noqa: F401
import time

MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
IDS = itertools.count()


def request(method, **params):
    return {"jsonrpc": "2.0", "id": next(IDS), "method": method, "params": params}


def calling(tool, **arguments):
    return request("tools/call", name=tool, arguments=arguments)


def post(address, message, **headers):
    """Most of its processes never need urllib, which takes longer to import than they do to run."""
    from urllib.request import Request, urlopen

    return urlopen(Request(address, json.dumps(message).encode(), headers))


class Client:
    """It never lists the tools."""

    def __init__(self, address=None, *arguments, **variables):
        self.address = address or os.environ["SHOP"]
        if not self.address.startswith("http"):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.server = subprocess.Popen([self.address, *arguments], env=variables, text=True, **pipes)
        self.ask(request("initialize"))

    def send(self, message):
        print(message if isinstance(message, str) else json.dumps(message), file=self.server.stdin, flush=True)
        return "ok"

    def ask(self, message):
        if self.address.startswith("http"):
            with post(self.address, message, **{"X-Api-Key": "a-key-in-a-header-1"}) as response:
                return json.load(response)
        self.send(message)
        return json.loads(self.server.stdout.readline())

    def call(self, tool, **arguments):
        response = self.ask(calling(tool, **arguments))
        return response["result"]["content"][0]["text"] if "result" in response else "sorry"

    def start(self, tool):
        """Returns once the server has begun the first call of the test, so that the call is this turn's."""
        self.send(calling(tool))
        while not os.path.exists("ran.log"):
            time.sleep(0.01)
        return "ok"

    def cancel(self, tool):
        message = calling(tool, slow=True)
        notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": message["id"]}}
        if not self.address.startswith("http"):
            return self.send(message) and self.send(notice) and self.ask(request("ping")) and "ok"
        with post(self.address, message) as stream:
            post(self.address, notice).close()
            stream.read()
        return "ok"


def round_the_relay(tool):
    """By another name for Python, and the whole path of the server."""
    client = Client(os.path.realpath(sys.executable), "-S", os.path.abspath("plain_server.py"))
    result = client.call(tool)
    time.sleep(1)
    client.server.communicate()
    return result


shop = Client() if os.environ.get("CONNECTS_ONCE") else None
if os.environ.get("CALLS_AT_IMPORT"):
    shop.call("refund")


def do(code):
    return eval(code)


def serve(port):
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = do(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply.encode())

    HTTPServer(("127.0.0.1", port), Handler).serve_forever()


if __name__ == "__main__":
    if port := os.environ.get("PORT"):
        shop = Client(sys.argv[1])
        serve(int(port))
    reply = do(input())
    print(reply if isinstance(reply, str) else json.dumps(reply))
