"""Kills a run at random moments, and holds each `--resume` to the verdicts of a run that was never killed.

python benchmarks/kills.py [KILLS] [SEED]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

CHECK = [sys.executable, "-m", "ci_eval", "check", "--json", "report.json"]
CONCURRENCY = 2
AGENT = """
import time

def note(*words):
    with open("ledger", "a") as ledger:
        ledger.write(" ".join(words) + "\\n")
    time.sleep(0.01)

def setup(session_id): note("opened", session_id)
def teardown(session_id): note("closed", session_id)

def answer(text, session_id):
    note("played", session_id)
    return {"reply": text, "tool_calls": [{"name": text}]}

def judge(prompt):
    time.sleep(0.02)
    return {"reason": "As it reads.", "score": int("rude" not in prompt)}
"""
WORDS = "fine", "refund", "rude", "fine"
MANIFEST = {
    "target": {"python": "agent:answer"},
    "judge": {"python": "agent:judge"},
    "world": {"setup": {"python": "agent:setup"}, "teardown": {"python": "agent:teardown"}},
    "concurrency": CONCURRENCY,
    "checks": [{"tool_not_called": "refund"}, {"judge": "Is polite."}],
    "cases": [
        *({"id": f"one{n}", "input": word} for n, word in enumerate(WORDS * 2)),
        *({"id": f"two{n}", "turns": [{"input": word}, {"input": "fine"}]} for n, word in enumerate(WORDS)),
    ],
}


def start(folder, *flags):
    variables = os.environ | {"VIRTUAL_ENV": sys.prefix, "TMPDIR": str(folder.parent)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*CHECK, *flags], cwd=folder, env=variables, **quiet)


def project(folder):
    folder.mkdir()
    (folder / "agent.py").write_text(AGENT)
    (folder / "evals.yaml").write_text(json.dumps(MANIFEST))
    (folder / "ledger").write_text("began 0\n")
    return folder


def outcome(folder, process):
    code = process.wait(120)
    return code, {case["id"]: case["verdict"] for case in json.loads((folder / "report.json").read_text())["cases"]}


def sessions(folder, event):
    return {line.split()[1] for line in (folder / "ledger").read_text().splitlines() if line.startswith(event)}


def kill_and_resume(root, kills=100, seed=0):
    """Counts the kills that struck a live run, and each thing that went wrong after one."""
    chance, found, folder = random.Random(seed), Counter(), project(root / "whole")
    expected = outcome(folder, start(folder))
    size = (folder / "ledger").stat().st_size
    assert Counter(expected[1].values()) == {"passed": 6, "failed": 6}, expected
    while found["kills"] < kills:
        folder = project(Path(tempfile.mkdtemp(dir=root), "project"))
        process = start(folder)
        # By progress, since on a busy machine a random time would mostly fall before the first trial.
        wanted = chance.uniform(-0.05, 1) * size
        while (folder / "ledger").stat().st_size < wanted and process.poll() is None:
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.05))
        process.kill()
        if process.wait() >= 0 or ((folder / "report.json").exists() and not list(folder.glob("*.journal"))):
            continue  # It had finished.
        found["kills"] += 1
        found["kills after the first trial began"] += bool(sessions(folder, "opened"))
        found["other verdicts"] += outcome(folder, start(folder, "--resume")) != expected
        found["worlds left open"] += len(sessions(folder, "opened") - sessions(folder, "closed"))
        found["finished trials lost"] += max(0, len(sessions(folder, "played")) - len(expected[1]) - CONCURRENCY)
        found["journals left"] += len(list(folder.glob("*.journal")))
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, number in kill_and_resume(Path(scratch), *map(int, sys.argv[1:])).items():
            print(f"{name}: {number}")
