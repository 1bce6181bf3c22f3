"""Hooks, checks, factories and crashes, on a real worker's pipes."""

import json
import os
import subprocess
import sys

import pytest
from support.project import clean_environment, posix_only
from worker.pipe import START, Pipe

WORLD = """
    import asyncio, dataclasses, datetime, enum, uuid
    from ci_eval import record_tool_call

    outbox = []
    Seat = dataclasses.make_dataclass("Seat", [("row", int, 1)])

    def answer(text, context: Seat, folder=None):
        outbox.append(text)
        context.row += 1
        return f"{context.row} in {folder}"

    async def reset(session_id):
        await asyncio.sleep(0)
        record_tool_call("seed")
        return object()

    def state(context: Seat, **others):
        return {"outbox": outbox, "seat": context, "others": others}

    def odd():
        keys = {1: "a", (1, 2): "b", datetime.date(2026, 1, 2): "c", enum.Enum("E", {"x": "y"}).x: "d"}
        return {"keys": keys, "sets": [{10, 9}, {"b", 1}], "bytes": b"\\xff"}

    opaque = lambda: {"deep": [{"lock": asyncio.Lock()}]}
    clash = lambda: {uuid.UUID(int=1): 1, str(uuid.UUID(int=1)): 2}
    def loop():
        outbox.append(outbox)
        return outbox

    is_empty = lambda run, most: len(outbox) <= most
"""


@pytest.mark.parametrize(("agent", "hooks"), [("src/shop.py", "src.shop"), ("src.shop", "./src/shop.py")])
def test_hooks_and_checks_see_the_agents_memory(project, agent, hooks):
    project.write("src/shop.py", WORLD)
    with Pipe(project.root, f"{agent}:answer") as pipe:
        assert pipe.ready[1]["wants"] == ["session_id", "context", "folder"]
        assert (pipe.hook(f"{hooks}:reset", {"row": 5}, step="setup"), pipe.seen) == (("value", False), [])
        turn = {"input": "hi", "session_id": "1", "context": {"row": 5}, "folder": "here"}
        assert [pipe.ask(**turn)[1] for _ in range(2)] == ["6 in here", "7 in here"]
        others = {"session_id": "1", "folder": "."}
        assert pipe.hook(f"{hooks}:state")[1] == {"outbox": ["hi", "hi"], "seat": {"row": 7}, "others": others}
        assert pipe.ask(op="check", function=f"{hooks}:is_empty", run={}, options={"most": 1}) == ("value", False)
        assert (pipe.hook(f"{hooks}:reset", step="setup"), pipe.seen) == (("value", False), [])
        assert pipe.ask(**{**turn, "session_id": "2", "context": None})[1] == "2 in here"
    assert not project.has("tools.log")


def test_state_is_exact_or_an_error(project):
    project.write("types.py", WORLD)
    with Pipe(project.root, "") as pipe:
        keys = {"1": "a", "[1,2]": "b", "2026-01-02": "c", "y": "d"}
        assert pipe.hook("types.py:odd")[1] == {"keys": keys, "sets": [[9, 10], ["b", 1]], "bytes": "\\xff"}
        assert pipe.hook("types.py:opaque") == ("error", "its result holds a Lock, which has no JSON form.")
        assert "the same as text" in pipe.hook("types.py:clash")[1]
        assert "no JSON form" in pipe.hook("types.py:loop")[1]
        assert pipe.ask(input="hi") == ("error", "this worker has no agent.")


FACTORIES = """
    import asyncio, contextlib, contextvars, subprocess, sys
    import anyio

    log, mood = [], contextvars.ContextVar("mood", default="lost")
    reply = lambda text: mood.get()

    def generator():
        token = mood.set("kept")
        sidecar = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
        yield reply
        sidecar.kill()
        mood.reset(token)
        log.append("closed")

    manager = contextlib.contextmanager(generator)

    async def beat():
        while True:
            await asyncio.sleep(0.01)

    async def async_generator():
        async with anyio.create_task_group() as group:
            group.start_soon(beat)
            with manager() as agent:
                yield agent
            group.cancel_scope.cancel()

    async_manager = contextlib.asynccontextmanager(async_generator)

    async def coroutine():
        return async_manager()

    async def broken():
        raise OSError("no server")
        yield

    def nothing():
        yield
        log.append("closed")

    def plain(context, session_id):
        return lambda messages: [context, session_id, messages]

    def make(context, **others):
        return plain(context, "1") if context == "plain" else globals()[context](**others)

    closed = lambda: log
"""


def test_each_kind_of_factory(project):
    project.write("made.py", FACTORIES)
    kinds = ["generator", "manager", "async_generator", "async_manager", "coroutine"]
    with Pipe(project.root, "made:make", "factory") as pipe:
        assert pipe.ready[1]["wants"] == ["messages", "session_id", "context", "folder"]
        for number, kind in enumerate(kinds):
            assert pipe.begin(context=kind, session_id=kind) == ("value", {"sees_all_calls": False})
            assert pipe.ask(input="hi", messages=[], session_id=kind, context=kind, folder=None) == ("value", "kept")
            assert {seen["kind"] for seen in pipe.seen} <= {"answered"}, kind
            assert len(pipe.hook("made:closed", session_id=kind)[1]) == number
            assert pipe.ask(op="end") == ("value", None)
        assert pipe.begin(context="broken", session_id="a") == ("error", "OSError: no server")
        assert "gave None" in pipe.begin(context="nothing", session_id="b")[1]
        assert "nothing stands in front" in pipe.begin("refund", context="manager", session_id="c")[1]
        assert pipe.ask(input="hi", session_id="c")[0] == "error"
        assert len(pipe.hook("made:closed")[1]) == len(kinds) + 2
        pipe.begin(context="plain")
        assert pipe.ask(input="hi", messages=[{}], session_id="1", context=None, folder=None)[1] == ["plain", "1", [{}]]


def test_crash_sends_the_users_own_frames(project):
    project.write(
        "src/app.py",
        "import json\ndef answer(text, depth=10):\n    answer(text, depth - 1) if depth else json.loads(text)",
    )
    with Pipe(project.root, "src/app.py:answer") as pipe:
        assert pipe.ask(input="x")[0] == "error"
    [frames] = pipe.seen
    assert frames["text"].startswith(f'  File "{os.path.join("src", "app.py")}", line 3, in answer\n')
    assert "repeated 5 more times" in frames["text"] and "decoder" not in frames["text"]


@posix_only
def test_debugging_leaves_the_terminal_to_the_agent(project):
    project.write("app.py", "def answer(text):\n    breakpoint()\n    return text")
    (requests, ask), (listen, answers) = os.pipe(), os.pipe()
    os.write(ask, json.dumps({"input": "hi"}).encode() + b"\n")
    os.close(ask)
    command = [sys.executable, START, project.root, "app:answer", "spool", "debug", str(requests), str(answers)]
    environment = clean_environment() | {"CI_EVAL_TOOL_LOG": str(project.root / "log"), "PYTHONBREAKPOINT": ""}
    shown = subprocess.check_output(command, input=b"p text * 2\nc\n", pass_fds=(requests, answers), env=environment)
    os.close(requests)
    os.close(answers)
    with open(listen) as lines:
        assert b"'hihi'" in shown and lines.read().splitlines()[-1] == 'value "hi"'
