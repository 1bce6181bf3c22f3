"""An agent is imported once and its process is copied, where that is safe."""

import json
import sys
import textwrap

import pytest
from support.project import OK, case, eventually, is_gone, manifest
from support.server import completion

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")

WORKERS = 4
HEAD = """
import os, sys, agent
with open(agent.HERE / "imports", "a") as file:
    file.write(f"{os.getpid()} ")
"""


def check(project, at_import="", reply="'ok'", checks=(OK,), **options):
    """Each trial waits for the others, so each has a worker of its own."""
    body = f"def answer(text):\n    agent.meet({WORKERS})\n    return {reply}\n"
    project.write("shop.py", f"{HEAD}{textwrap.dedent(at_import)}\n{body}")
    cases = [case(f"passed/{n}", str(n), *checks) for n in range(WORKERS)]
    return project.check(manifest(*cases, target={"python": "shop:answer", **options}, timeout=30))


def imports(project):
    return project.read("imports").split()


@pytest.mark.parametrize(
    "at_import",
    [
        "",
        "import numpy; numpy.ones((200, 200)) @ numpy.ones((200, 200))",
        "import logging; logging.basicConfig(filename='agent.log')",
        "import sqlite3; database = sqlite3.connect(':memory:')",
        "import threading; thread = threading.Thread(); thread.start(); thread.join(); __import__('time').sleep(0.1)",
        "import openai; client = openai.OpenAI(api_key='none')",
        "import langgraph.graph",
    ],
)
def test_imported_once(project, at_import):
    check(project, at_import).assert_ids_are_verdicts()
    assert len(imports(project)) == 1
    workers = [path.name.removeprefix("here-") for path in project.root.glob("here-*")]
    assert all(is_gone(pid) for pid in workers + imports(project))


@pytest.mark.parametrize(
    "at_import",
    [
        "import threading, time; threading.Thread(target=time.sleep, args=(90,), daemon=True).start()",
        "import socket; pair = socket.socketpair()",
        "import sqlite3; database = sqlite3.connect('shop.db'); database.execute('select * from sqlite_master')",
        "source = open(__file__)",
        "import asyncio; loop = asyncio.new_event_loop()",
        "import subprocess; child = subprocess.Popen(['sleep', '90'])",
        "import tempfile; folder = tempfile.TemporaryDirectory()",
        "import mmap; shared = mmap.mmap(-1, 4096)",
    ],
)
def test_imported_by_each_worker_where_copies_would_share_something(project, at_import):
    check(project, at_import).assert_ids_are_verdicts()
    assert len(imports(project)) == WORKERS


def test_fork_false(project):
    check(project, fork=False).assert_ids_are_verdicts()
    assert len(imports(project)) == WORKERS


def test_an_interpreter_that_is_a_wrapper_is_not_forked(project):
    project.write("wrapper", f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n').chmod(0o755)
    check(project, interpreter="./wrapper").assert_ids_are_verdicts()
    assert len(imports(project)) == WORKERS


def test_copies_share_no_seed(project):
    at_import = (
        "import random, numpy; own, generator = random.Random(), numpy.random.default_rng(); numpy.random.rand()"
    )
    draws = "str([random.random(), own.random(), generator.random(), numpy.random.rand()])"
    result = check(project, at_import, draws, ["succeeded"])
    assert len({draw for id in result.cases for draw in json.loads(result.run(id)["reply"])}) == 4 * WORKERS
    assert len(imports(project)) == 1


def test_each_copy_runs_its_exit_handlers_and_loses_no_output(project):
    at_import = """
        import atexit
        log = open("log", "a")
        log.write("import ")
        atexit.register(log.write, "exit ")
    """
    result = check(project, at_import, "log.write('call ') and print(text) or 'ok'")
    assert sorted(project.read("log").split()) == ["call"] * WORKERS + ["exit"] * WORKERS + ["import"]
    assert [result.run(id)["log"].strip() for id in result.cases] == list("0123")


def test_a_crash_or_a_hang_costs_one_trial_and_no_import(project):
    project.write("shop.py", f"{HEAD}answer = agent.do\n")
    faults = ["os._exit(3)", "os.kill(os.getpid(), 11)", "hang()", "os.killpg(0, 9)"]
    cases = [case(f"errored/{n}", fault, OK, timeout=2) for n, fault in enumerate(faults)]
    cases += [case(f"passed/{n}", "time.sleep(0.05)", OK) for n in range(12)]
    result = project.check(manifest(*cases, target={"python": "shop:answer"}, concurrency=3))
    result.assert_ids_are_verdicts()
    causes = "exited with code 3", "SIGSEGV", "timed out after 2 s", "SIGKILL"
    assert [cause in result.run(f"errored/{n}")["error"] for n, cause in enumerate(causes)] == [True] * 4
    assert len(imports(project)) == 1 and all(map(is_gone, project.read("pids").split()))


def test_the_run_goes_on_if_the_template_dies(project):
    cases = [case("first", "os.kill(os.getppid(), 9); time.sleep(9)", OK)]
    cases += [case(f"later/{n}", "time.sleep(0.05)", OK) for n in range(10)]
    result = project.check(manifest(*cases, target={"python": "agent:do"}, concurrency=2))
    assert result.verdicts["first"] == "errored" and list(result.verdicts.values())[3:] == ["passed"] * 8


def test_no_copy_outlives_a_killed_run(project):
    project.write("evals.yaml", manifest(case("a", "hang()", OK), case("b", "", OK), target={"python": "agent:do"}))
    process = project.start("check")
    assert eventually(lambda: project.has("pids"))
    process.kill()
    process.communicate()
    assert eventually(lambda: all(map(is_gone, project.read("pids").split())))


RECORD = (
    "subprocess.run([sys.executable, '-c', f'import ci_eval; ci_eval.record_tool_call(\"t{text}\")'], env=%s) and 'ok'"
)


def assert_each_has_its_own_call(result):
    calls = [[call["name"] for call in result.run(id)["tool_calls"]] for id in result.cases]
    assert calls == [[f"t{n}"] for n in range(WORKERS)], result.output


def test_a_copys_child_process_records_for_its_trial(project):
    assert_each_has_its_own_call(check(project, "import subprocess", RECORD % "None", calls_complete=True))
    assert len(imports(project)) == 1


def test_no_call_is_lost_to_variables_that_the_import_kept(project):
    result = check(project, "import subprocess; kept = dict(os.environ)", RECORD % "kept", calls_complete=True)
    assert_each_has_its_own_call(result)
    assert result.report["summary"]["set_aside"] >= 1


def model(request):
    return completion(calls=[(f"t{request.json['messages'][0]['content']}", {})])


ASK = "client.chat.completions.create(model='m', messages=[{'role': 'user', 'content': text}])"


@pytest.mark.parametrize(
    ("client", "ask"), [("OpenAI", ASK), ("AsyncOpenAI", f"__import__('asyncio').run({ASK})")], ids=["sync", "async"]
)
def test_a_client_made_at_import_is_credited_to_each_trial(project, serve, client, ask):
    at_import = f"import openai; client = openai.{client}(api_key='none')"
    result = check(project, at_import, f"{ask} and 'ok'", observe={"openai": serve(model).url})
    assert_each_has_its_own_call(result)
    assert len(imports(project)) == 1 and result.report["summary"]["set_aside"] == 0


def test_a_client_that_we_cannot_tell_apart_is_played_again(project, serve):
    at_import = """
        import subprocess
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        code = "import sys, json, urllib.request as r; body = {'messages': [{'content': sys.argv[2]}]}; "
        code += "r.urlopen(sys.argv[1], json.dumps(body).encode()).read()"
    """
    reply = "subprocess.run([sys.executable, '-c', code, url, text]) and 'ok'"
    assert_each_has_its_own_call(check(project, at_import, reply, observe={"openai": serve(model).url}))


@pytest.mark.parametrize("arguments", [["--list"], ["--filter", "nothing"]])
def test_the_agent_is_not_imported_unless_it_is_played(project, arguments):
    project.write("shop.py", HEAD)
    project.write("evals.yaml", manifest(case("a", "ok", OK), target={"python": "shop:answer"}))
    assert project.cli("check", *arguments).output and not project.has("imports")
