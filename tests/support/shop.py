"""An agent and its hooks, as functions and as a program. Each notes its call, and keeps the state in a file."""

import json
import os
import sys
import types
from pathlib import Path

HERE = Path(__file__).parent
STATE = HERE / "state.json"


class Busy(Exception):
    response = types.SimpleNamespace(status_code=429, headers={"Retry-After": "0"})


def note(name, text):
    with open(HERE / name, "a") as file:
        file.write(f"{text}\n")


def hang():
    from agent import stall

    note("pids", os.getpid())
    (HERE / "hanging").touch()
    stall()


def be_busy_once():
    if not (HERE / "was-busy").exists():
        (HERE / "was-busy").touch()
        raise Busy("slow down")


def start_server():
    import subprocess

    note("pids", subprocess.Popen([sys.executable, "-c", "import time; time.sleep(90)"]).pid)


def step(name, context, folder):
    """The context may give code for this step to run."""
    note("steps", name)
    note("folders", folder or "")
    exec((context or {}).get(name, ""))


def setup(context, folder):
    STATE.write_text(json.dumps((context or {}).get("start", {"n": 0})))
    step("setup", context, folder)


def state(context, folder):
    step("state", context, folder)
    return json.loads(STATE.read_text())


def teardown(context, folder):
    step("teardown", context, folder)


def agent(input, context=None, folder=None):
    """Runs its input, which may change `s`, the state."""
    step("agent", context, folder)
    scope = {**globals(), "s": json.loads(STATE.read_text()) if STATE.exists() else {}, "reply": "ok", "folder": folder}
    try:
        exec(input, scope)
    finally:
        if STATE.exists():
            STATE.write_text(json.dumps(scope["s"]))
    return scope["reply"]


def check(run):
    note("steps", "check")
    return True


if __name__ == "__main__":
    sent = json.load(sys.stdin)
    arguments = [sent["input"]] if sys.argv[1] == "agent" else []
    try:
        result = globals()[sys.argv[1]](*arguments, sent["context"], sent.get("folder") or os.getcwd())
    except Busy:
        print("Retry-After: 0", file=sys.stderr)
        sys.exit(75)
    print(result if arguments else json.dumps(result))
