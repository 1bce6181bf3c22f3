"""What `tools` adds to a call, in a real worker: the CPU time of the agent's thread.

python benchmarks/tools.py
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

AGENT = """
import time

def lookup(order, fields=("status", "total")):
    return {"order": order, "status": "shipped", "total": 40}

def answer(calls):
    started = time.thread_time()
    for order in range(calls):
        lookup(order)
    return f"{(time.thread_time() - started) / calls * 1000:.4f}"
"""
CALLS = 2000


def milliseconds(**keys):
    case = {"id": "calls", "input": CALLS, "checks": ["succeeded"]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_text(AGENT)
        Path(folder, "evals.yaml").write_text(json.dumps({"cases": [case], **keys}))
        command = [sys.executable, "-m", "ci_eval", "check", "--json", "report.json"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return json.loads(Path(folder, "report.json").read_text())["cases"][0]["trials"][0]["run"]["reply"]


if __name__ == "__main__":
    target = {"python": "app:answer", "interpreter": sys.executable}
    watching = target | {"tools": ["app"]}
    print(f"A call that is not watched: {milliseconds(target=target)} ms")
    print(f"A watched call: {milliseconds(target=watching)} ms")
    print(f"A faked call: {milliseconds(target=watching, fakes={'lookup': {'returns': 'lost'}})} ms")
