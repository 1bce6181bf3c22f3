import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import ROOT, case, clean_environment, manifest, program

AGENT = Path(__file__).with_name("watched_agent.py")
NO_REFUND, ONCE = {"tool_not_called": "refund"}, {"tool_called": "refund", "times": 1}
UNRECORDED = [
    "TOOLS['pay']()",
    "closure()",
    "made()()",
    "Shop().refund()",
    "asyncio.run(Bank.refund())",
    "list(Till().refund())",
    "__import__('late').refund()",
    "exec('def refund(): pass\\nrefund()', {})",
    "finish(threading.Thread(target=refund))",
    "threading.Timer(0.02, refund).start()",
    "fork()",
    "pool.submit(refund).result()",
    "finish(multiprocessing.get_context('spawn').Process(target=refund))",
    "finish(multiprocessing.get_context('forkserver').Process(target=refund))",
    "is_unchanged()",
]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the agent forks")


@pytest.fixture
def project(project):
    project.write("app.py", AGENT.read_bytes())
    project.write("late.py", "def refund():\n    pass\n")
    return project


def interpreter(version):
    return program(f"python{version}") if version else sys.executable


@linux_only
@pytest.mark.parametrize("version", ["3.9", None, "3.14"])
def test_a_function_that_ran_more_often_than_the_record_shows(project, version):
    cases = [
        # The pool's process is older than any watching.
        case("passed/unwatched", "refund(), pool.submit(refund).result()", "succeeded"),
        *(case(f"errored/{number}", code, NO_REFUND) for number, code in enumerate(UNRECORDED)),
        case("passed/innocent", "[step(n) for n in range(2000)]", NO_REFUND),
        case("passed/only defined", "exec('def refund(): pass', {})", NO_REFUND),
        case("passed/another name", "refund()", {"tool_not_called": "cancel"}),
        case("errored/glob", "refund()", {"tool_not_called": "ref*"}),
        case("passed/wrapper and inner", "recorded()()", ONCE),
        case("errored/once more", "refund(), refund(), record_tool_call('refund')", ONCE),
        case("errored/on offer", "refund()", "no_tools"),
        case("errored/not allowed", "refund()", {"only_tools": "lookup"}),
        case("passed/allowed", "refund()", {"only_tools": "refund"}),
        case("passed/not on offer", "[step(n) for n in range(2000)]", {"max_tool_calls": 1}),
        case("errored/after counting was cut", "step(1)", {"tool_not_called": "step"}),
        case("passed/the entry point", "1", {"tool_not_called": "answer"}),
    ]
    target = {"python": "app:answer", "interpreter": interpreter(version)}
    outcome = project.check(manifest(*cases, target=target, concurrency=1))
    outcome.assert_ids_are_verdicts()
    for id in filter(lambda id: id.startswith("errored"), outcome.cases):
        run = outcome.run(id)
        assert (run["status"], {bool(gap.get("tool")) for gap in run["gaps"]}) == ("completed", {True}), id
    assert "The function refund (app.py:18) ran 1 time," in outcome.run("errored/0")["gaps"][0]["reason"]


def test_an_agent_that_is_installed_among_the_libraries(project):
    project.write("site-packages/shop/__init__.py", AGENT.read_bytes())
    project.write("site-packages/library.py", "def refund():\n    pass\n")
    cases = case("errored", "refund()", NO_REFUND), case("passed", "__import__('library').refund()", NO_REFUND)
    target = {"python": "shop:answer", "env": {"PYTHONPATH": "site-packages"}}
    project.check(manifest(*cases, target=target)).assert_ids_are_verdicts()


IN_PROCESS = """
import json, sys, app
from ci_eval import evaluate
def verdict(code, agent=app.answer):
    return evaluate(agent, code, [{"tool_not_called": "refund"}]).verdict
found = [verdict(code) for code in sys.argv[1:] if "get_context" not in code]
def refund(): pass
found.append(verdict("sys.modules['__main__'].refund()"))
print(json.dumps([set(found) == {"errored"}, verdict("1", app.Entry.refund), verdict("pool.submit(eval, RECORD)")]))
""".replace("RECORD", r"\"__import__('ci_eval').record_tool_call('refund')\"")


@linux_only
def test_in_the_callers_process(project):
    command = [sys.executable, "-c", IN_PROCESS, *UNRECORDED]
    printed = subprocess.check_output(command, cwd=project.root, env=clean_environment())
    assert json.loads(printed) == [True, "passed", "failed"]


FRAMEWORK = """
from langchain_core.tools import tool
from tenacity import retry

tries = []

@tool
@retry
def refund(order: str):
    "Pays."
    tries.append(order)
    assert len(tries) % 2 == 0

def answer(code):
    eval(code)
    return "Done."
"""


def test_calls_that_hooks_see_account_only_for_their_own_runs(project):
    project.write("app.py", FRAMEWORK)
    call, fakes = "refund.invoke('1')", {"refund": {"returns": "ok"}}
    cases = [
        case("passed/retried", call, ONCE),
        case("errored/round the framework", "refund.func('1')", NO_REFUND),
        case("passed/faked", call, ONCE, fakes=fakes),
        case("errored/faked, and run", f"{call}, tries.append(0), refund.func('1')", ONCE, fakes=fakes),
    ]
    target = {"python": "app:answer", "calls_complete": True}
    project.check(manifest(*cases, target=target, concurrency=1)).assert_ids_are_verdicts()


SAME_BUT_FOR_THE_PROLOGUE = """
import argparse, asyncio.base_events, dis, types
from ci_eval.worker.watched.prologue import with_prologue

def functions(code):
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from [inner] * (inner.co_flags & 1) + list(functions(inner))

def steps(code, skipped):
    found = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    del found[skipped]
    index = lambda offset: sum(step.offset < offset for step in found)
    starts = dict(dis.findlinestarts(code))
    lines = [starts.get(max((start for start in starts if start <= step.offset), default=0)) for step in found]
    arguments = [index(step.argval) if step.opcode in dis.hasjabs + dis.hasjrel else step.arg for step in found]
    handlers = getattr(dis.Bytecode(code), "exception_entries", ())
    return [step.opname for step in found], arguments, lines, [[*map(index, each[:3]), *each[3:]] for each in handlers]

for module in argparse, asyncio.base_events:
    for code in functions(compile(open(module.__file__).read(), "file", "exec")):
        names = [step.opname for step in dis.get_instructions(code)]
        start = names.index("RESUME") + 1 if "RESUME" in names else names.count("GEN_START")
        prologue = slice(start, start + (7 if "RESUME" in names else 5))
        assert steps(with_prologue(code, None), prologue) == steps(code, slice(0)), code.co_name
"""


@pytest.mark.parametrize("version", ["3.9", None][: 2 if sys.version_info < (3, 12) else 1])
def test_the_prologue_moves_every_jump_line_and_handler(version):
    subprocess.run([interpreter(version), "-B", "-c", SAME_BUT_FOR_THE_PROLOGUE], cwd=ROOT, check=True)


EXEC_IS_AS_IT_WAS = """
import ci_eval.worker.watched.placing, dataclasses, sys

def in_a_function(value):
    exec("seen.append(value); value = 2")
    return value

class InAClass:
    exec("made = 1")

seen, scope, local = [], {}, {}
assert (in_a_function(1), seen, InAClass.made) == (1, [1], 1)
exec(b"name: int = 1", scope), exec("other = seen", None, local)
assert scope["name"] == 1 and local == {"other": seen} and "other" not in globals()
exec("def typed(a: int): pass")
assert typed.__annotations__ == {"a": int}
exec("from __future__ import annotations\\nexec('def typed(a: Unknown): pass')")
assert typed.__annotations__ == {"a": "Unknown"}
assert dataclasses.make_dataclass("Made", ["a"])(1).a == 1
"""


@pytest.mark.parametrize("version", ["3.9", None, "3.14"])
def test_watching_does_not_change_what_exec_does(version):
    subprocess.run([interpreter(version), "-B", "-c", EXEC_IS_AS_IT_WAS], cwd=ROOT, check=True)
