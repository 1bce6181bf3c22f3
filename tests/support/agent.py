"""Agents and custom checks that the tests copy beside their manifests. They run under Python 3.9 too.

A thousand workers import this file, so each function imports the dear modules that it needs.
"""

import os
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
loops = set()


def echo(value):
    (HERE / "called").touch()
    return value


def do(code):
    """Run the input as Python, and answer with what it leaves in `reply`."""
    scope = {**globals(), "reply": "ok"}
    exec(code, scope)
    return scope["reply"]


def stall():
    """Never answer. With the `clock` fixture, minutes go by in each second, so any timeout soon ends it."""
    with open(os.environ.get("TEST_CLOCK", os.devnull), "ab", buffering=0) as clock:
        for _ in range(9000):
            clock.write(b"." * 1000)
            time.sleep(0.01)


def hang(*ignored):
    import subprocess

    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(90)"], start_new_session=bool(ignored))
    (HERE / "pids.tmp").write_text(f"{os.getpid()} {child.pid}")
    (HERE / "pids.tmp").rename(HERE / "pids")
    stall()


def record_on_thread(name):
    import threading

    from ci_eval import record_tool_call

    thread = threading.Thread(target=record_tool_call, args=(name, {"id": 1}))
    thread.start()
    thread.join()


def meet(others):
    """Return only once this many workers are here together."""
    (HERE / f"here-{os.getpid()}").touch()
    while len(list(HERE.glob("here-*"))) < others:
        time.sleep(0.01)
    return "ok"


async def count_loops(text):
    import asyncio

    loops.add(asyncio.get_running_loop())
    return str(len(loops))


def remember(text, messages, session_id, context):
    said = "|".join(str(message["content"]) for message in messages if message["role"] == "user")
    return {"reply": said, "tool_calls": [text], "session": session_id, "context": context}


def scripted(script):
    """The script's next word at each call. It needs a concurrency of 1."""
    counter = HERE / ("count " + script)
    with counter.open("a") as file:
        word = script.split()[file.tell()]
        file.write(".")
    if word == "crash":
        raise RuntimeError("scripted")
    return {"reply": "ok" if word == "refund" else word, "tool_calls": ["refund"] if word == "refund" else []}


def score(run, factor=1):
    return {"score": float(run["reply"]) * factor, "message": "as measured"}
