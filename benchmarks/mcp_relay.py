"""What `mcp` costs: the time that the relay adds to a call, a large result, and start-up when it is not used.

python benchmarks/mcp_relay.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

CALLS, LARGE = 2000, 10**7
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def answer(line):
    request = json.loads(line)
    result = {"tools": [{"name": "read"}]}
    if request["method"] == "tools/call":
        result = {"content": [{"type": "text", "text": "x" * request["params"]["arguments"]["bytes"]}]}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        body = answer(self.rfile.read(int(self.headers["Content-Length"])))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def serve(transport):
    if transport == "http":
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
        server.serve_forever()
    for line in sys.stdin:
        print(answer(line).decode(), flush=True)


def connect(place, stack):
    """Gives a function from a request to its response."""
    if isinstance(place, str) and place.startswith("http"):
        client = stack.enter_context(closing(HTTPConnection(urlsplit(place).netloc)))
        return lambda body: client.request("POST", urlsplit(place).path, body) or client.getresponse().read()
    server = stack.enter_context(subprocess.Popen(place, **PIPES))
    return lambda body: server.stdin.write(body + b"\n") and (server.stdin.flush() or server.stdout.readline())


def milliseconds(ask, size, times):
    """The median of the waits, and the mean of this process's CPU time."""
    work = time.process_time()
    params = {"name": "read", "arguments": {"bytes": size}}
    body, taken = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode(), []
    for _ in range(times):
        started = time.perf_counter()
        response = ask(body)
        taken.append(time.perf_counter() - started)
        assert response.count(b"x") >= size
    return statistics.median(taken) * 1000, (time.process_time() - work) / times * 1000


def compare(title, place):
    from ci_eval.evidence.unchecked import UncheckedCalls
    from ci_eval.mcp.calls import Calls
    from ci_eval.mcp.relay import Relay, Servers

    with ExitStack() as stack:
        relay = Relay(Servers({"shop": place}, Path(), {}, stack), 30, stack, is_on_command_line=False)
        route = stack.enter_context(closing(relay.new_route("shop", Calls(["shop"], UncheckedCalls()))))
        clients = connect(place, stack), connect(route.address, stack)
        for what, size, times in ("a call", 100, CALLS), ("a result of 10 MB", LARGE, 5):
            (direct, own_work), (relayed, work) = (milliseconds(ask, size, times) for ask in clients)
            figures = direct, relayed, relayed - direct, work - own_work
            print(f"| {title}, {what} |", *(f"{figure:.2f} ms |" for figure in figures))


def loaded_when_unused():
    case = {"id": "a", "input": "a", "checks": ["succeeded"]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "evals.yaml").write_text(json.dumps({"target": {"command": "echo a"}, "cases": [case]}))
        command = [sys.executable, "-X", "importtime", "-m", "ci_eval", "check"]
        imports = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    return imports.count(" ci_eval.mcp")


def main():
    print("| | Direct | Relayed | Added | CPU in the relay |\n|---|---|---|---|---|")
    compare("stdio", [sys.executable, __file__, "stdio"])
    with subprocess.Popen([sys.executable, __file__, "http"], text=True, **PIPES) as server:
        try:
            compare("HTTP", server.stdout.readline().strip())
        finally:
            server.kill()
    print(f"\nModules of the relay that a run without `mcp` loads: {loaded_when_unused()}")


if __name__ == "__main__":
    serve(sys.argv[1]) if sys.argv[1:] else main()
