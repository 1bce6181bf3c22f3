"""What `observe` costs: added latency, many streams at once, a long stream, and start-up when it is not used.

python benchmarks/proxy.py
"""

import json
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ci_eval.proxy.server import Proxy
from ci_eval.reuse.cassette import Cassette
from ci_eval.run.budget import Budget

STREAMS, PAUSE = 64, 1.0
ANSWER = json.dumps({"choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}]})


def event(text, finish=None):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': text}, 'finish_reason': finish}]})}\n\n"


class Model(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        pieces, media_type = [ANSWER], "application/json"
        if "bytes" in asked:
            pieces, media_type = [event("word ")] * (asked["bytes"] // len(event("word "))), "text/event-stream"
            pieces.append(event("", "stop"))
        self.wfile.write(
            f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
        )
        for piece in pieces:
            self.wfile.write(f"{len(piece):x}\r\n{piece}\r\n".encode())
        if "pause" in asked:
            time.sleep(asked["pause"])
        self.wfile.write(b"0\r\n\r\n")


def timed(client, prefix, **asked):
    started = time.perf_counter()
    client.request("POST", f"{prefix}/chat/completions", json.dumps(asked | {"messages": ["word " * 400]}).encode())
    client.getresponse().read()
    return time.perf_counter() - started


@contextmanager
def observed(proxy):
    """Gives the path of a route whose answers are read and kept, as for a baseline."""
    route = proxy.new_route()
    route.begin("target", Cassette(Budget(), {}, keeps=True))
    yield f"/{route.token}/openai"
    assert not route.end().limits


def once(proxy, **asked):
    with observed(proxy) as prefix, closing(HTTPConnection(proxy.host)) as client:
        return timed(client, prefix, **asked)


def main():
    ThreadingHTTPServer.request_queue_size = 1024
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    host = f"127.0.0.1:{model.server_port}"
    proxy = Proxy({"openai": f"http://{host}"}, 60)
    with observed(proxy) as prefix:
        direct, through = HTTPConnection(host), HTTPConnection(proxy.host)
        added = statistics.median(timed(through, prefix) - timed(direct, "") for _ in range(500))
    started = time.perf_counter()
    with ThreadPoolExecutor(STREAMS) as pool:
        list(pool.map(lambda _: once(proxy, bytes=1000, pause=PAUSE), range(STREAMS)))
    together = time.perf_counter() - started
    short, long = (min(once(proxy, bytes=size) for _ in range(3)) for size in (10**6, 10**7))
    code = "import sys, ci_eval.cli.checking, ci_eval.targets.http; print('ci_eval.proxy.server' in sys.modules)"
    is_loaded = subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"

    rows = [
        ("Added to a request, median of 500", f"{added * 1000:.1f} ms", added < 0.003),
        (f"{STREAMS} streams of {PAUSE:g} s at once", f"{together:.2f} s", together < 2 * PAUSE),
        ("A stream of 1 MB, and one of 10 MB", f"{short:.2f} s, {long:.2f} s", long < 20 * short),
        ("Loaded without `observe`", "yes" if is_loaded else "no", not is_loaded),
    ]
    print("| The proxy | |\n|---|---|", *(f"| {title} | {figure} |" for title, figure, _ in rows), sep="\n")
    if missed := [title for title, _, is_met in rows if not is_met]:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
