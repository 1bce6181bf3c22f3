"""An MCP client that connects once, and keeps its connection from trial to trial."""

import functools
import itertools
import json
import os
import subprocess
import threading
import time

import world

PROGRAM = os.environ.get("SHOP_SERVER")
_lock, _ids = threading.RLock(), itertools.count()


@functools.cache
def _server():
    variables = {name: value for name, value in os.environ.items() if name != "SHOP_SERVER"}
    server = subprocess.Popen([PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables)
    _ask(server, "initialize", protocolVersion="2025-06-18", capabilities={})
    print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True)
    _ask(server, "tools/list")
    return server


def _ask(server, method, **params):
    request = {"jsonrpc": "2.0", "id": next(_ids), "method": method, "params": params}
    print(json.dumps(request), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]


def connect():
    with _lock:
        return PROGRAM and _server()


def call(name, arguments):
    with _lock:
        return _ask(connect(), "tools/call", name=name, arguments=arguments, _meta={"session": world.session})


def call_directly(command, name, arguments):
    """A server that ends at once may be missed, as the manual says."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        _ask(server, "tools/call", name=name, arguments=arguments, _meta={"session": world.session})
        time.sleep(0.3)
