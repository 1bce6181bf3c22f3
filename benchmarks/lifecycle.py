"""What 20 pull requests and their merges cost in model calls, with and without `reuse`, through the real command.

python benchmarks/lifecycle.py [SEED [CASES]]

50 flaky cases and a model that takes 200 ms. Each case calls one tool, and a third of them call the one that changes.
With no key in CI, the calls are those of the author's `--record`.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CASES, SECONDS = 50, 0.2
CHANGES = [*["README"] * 12, *["PROMPT"] * 5, *["TOOL"] * 3]
# Each with the most that it may pay of the first row's calls.
ROWS = {
    "Without `reuse`": ({"reuse": False}, 1),
    "With `reuse`": ({"reuse": True}, 0.35),
    "With `reuse`, a clock and fresh ids": ({"reuse": True, "has_habits": True}, 0.35),
    "The same, with a file and no key in CI": ({"reuse": {"file": "answers.json"}, "has_habits": True}, 0.35),
}
AGENT = """import datetime, json, os, uuid
from urllib.request import Request, urlopen
def answer(text):
    has_habits = os.environ["HABITS"]
    prompt = "Version " + os.environ["PROMPT"] + (f". It is {datetime.datetime.now()}." if has_habits else "")
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    while True:
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = Request(url, json.dumps({"messages": messages}).encode(), headers)
        message = json.load(urlopen(request))["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        result = os.environ["TOOL"] if message["tool_calls"][0]["function"]["name"] == "changing" else "same"
        result += f", ticket {uuid.uuid4()}" if has_habits else ""
        messages += [message, {"role": "tool", "tool_call_id": "1", "content": result}]
"""


class Model(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, seed, size):
        super().__init__(("127.0.0.1", 0), Handler)
        self.rng, self.requests = random.Random(seed), []
        # The fitted agent of gate.py. No change makes it better or worse.
        self.chances = [self.rng.betavariate(0.64, 0.86) for _ in range(size)]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reply_to(self, messages):
        self.requests.append(number := int(messages[1]["content"]))
        if len(messages) > 2:
            return {"content": "ok" if self.rng.random() < self.chances[number] else "no"}
        function = {"name": "steady" if number % 3 else "changing", "arguments": "{}"}
        return {"tool_calls": [{"id": "1", "type": "function", "function": function}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = self.server.reply_to(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"])
        choice = {"message": {"role": "assistant", **message}, "finish_reason": "stop"}
        time.sleep(SECONDS)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"choices": [choice]}).encode())


def life_cycle(folder, seed, size, *, reuse, has_habits=False):
    """The model calls and the red runs for each kind of change, and the seconds. The first baseline is not counted."""
    model, versions, calls, reds = Model(seed, size), Counter(PROMPT=0, TOOL=0), Counter(), Counter()
    target = {"python": "agent:answer", "observe": {"openai": f"http://127.0.0.1:{model.server_port}"}}
    cases = [{"id": str(n), "input": str(n), "checks": [{"exact": "ok"}]} for n in range(size)]
    manifest = {"target": target, "reuse": reuse, "pass_rate": "baseline", "concurrency": 32, "cases": cases}
    (folder / "agent.py").write_text(AGENT)
    (folder / "evals.yaml").write_text(json.dumps(manifest))

    has_file = isinstance(reuse, dict)

    def check(change, *arguments):
        model.requests.clear()
        is_author = "--record" in arguments
        environment = os.environ | {name: str(versions[name]) for name in ("PROMPT", "TOOL")}
        environment["HABITS"] = "yes" if has_habits else ""
        environment["OPENAI_API_KEY"] = "" if has_file and not is_author else "a-key-for-the-benchmark"
        command = [sys.executable, "-m", "ci_eval", "check", "--json", "new.json", *arguments]
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if ran.returncode > 1:
            sys.exit(ran.stdout + ran.stderr)
        calls[change] += len(model.requests)
        reds[change] += 0 if is_author else ran.returncode
        if has_file and not is_author and model.requests:
            sys.exit("Missed: a request was sent with no key.")
        if "--as-baseline" in arguments:
            (folder / "new.json").replace(folder / "base.json")

    if has_file:
        check("first", "--record")
    check("first", "--as-baseline")
    del calls["first"], reds["first"]
    started = time.monotonic()
    for change in random.Random(seed).sample(CHANGES, len(CHANGES)):
        versions[change] += 1
        if has_file and change != "README":
            check(change, "--record")
        check(change, "--baseline", "base.json")
        check(change, "--baseline", "base.json", "--as-baseline")
    model.shutdown()
    return calls, reds, time.monotonic() - started


def main(seed=0, size=CASES):
    print("| 20 pull requests and their merges | Model calls | README (12) | Prompt (5) | Tool (3) | Red runs | Time |")
    print("|---" * 7 + "|")
    totals = []
    for name, (options, most) in ROWS.items():
        with tempfile.TemporaryDirectory() as folder:
            calls, reds, seconds = life_cycle(Path(folder), seed, size, **options)
        totals.append(calls.total())
        cells = [
            f"{calls.total():,} ({totals[-1] / totals[0]:.0%})",
            *(f"{calls[change]:,}" for change in dict.fromkeys(CHANGES)),
        ]
        cells += [f"{reds.total()} of 40", f"{seconds:.0f} s"]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
        if options["reuse"] and (calls["README"] or reds["README"] or totals[-1] > most * totals[0]):
            sys.exit(f"Missed: a change to the README must be free and green, and the whole at most {most:.0%}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
