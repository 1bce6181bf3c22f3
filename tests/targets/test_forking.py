"""Workers are forked once the agent's libraries are imported, and each behaves as under `fork: false`."""

import os
import sys
import textwrap
import weakref
from contextlib import ExitStack, closing

import psutil
import pytest
from support.project import OK, case, eventually, is_gone, manifest, program
from support.server import completion

from ci_eval.errors import NoResponse
from ci_eval.system import platform
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.observers.tool_log import ToolLog
from ci_eval.targets.processes.worker_pool import WorkerPool
from ci_eval.targets.processes.workers import Recipe, Worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")

# The expected reply where each worker must give another.
DISTINCT = object()
# A stand-in library notes in which process it was imported.
LIBRARY = "import os, posix\nIMPORTER, MODE = posix.getpid(), os.environ.get('MODE')\n"
TAIL = """
import os, sys
with open(os.environ["IMPORTS"], "a") as file:
    file.write("x")
def answer(expression):
    return {"value": eval(expression)}
"""
AHEAD = "sorted(n for n in ('early', 'lib', 'late') if getattr(sys.modules.get(n), 'IMPORTER', 0) == os.getppid())"


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.root)


def write(project, source, files=()):
    for name in "early", "lib", "late":
        project.write(f"site-packages/{name}.py", LIBRARY)
    for name, text in dict(files).items():
        project.write(name, LIBRARY * name.startswith("site-packages/") + textwrap.dedent(text))
    project.write("shop.py", textwrap.dedent(source) + TAIL)


def new_pool(project, *, forks, entry_point="shop:answer", python=sys.executable):
    variables = os.environ | {"PYTHONPATH": str(project.root / "site-packages"), "IMPORTS": str(project.root / "count")}
    recipe = Recipe(python, project.root, entry_point, [], variables)
    return closing(WorkerPool(recipe, 30, lambda: Observers([ToolLog()]), forks=forks))


def ask(worker, expression):
    answer = worker.ask({"input": expression}, 30, "It")
    assert isinstance(answer, dict), answer
    return answer["value"]


def imported_ahead(project, expression, expected, **options):
    """Holds two workers to the expected value, with forks and without, and gives the libraries that forks shared."""
    for forks in False, True:
        project.write("count", "")
        with new_pool(project, forks=forks, **options) as pool:
            workers = pool.take(), pool.take()
            first, second = (ask(worker, expression) for worker in workers)
            assert first != second if expected is DISTINCT else first == second == expected, f"forks: {forks}"
            ahead = ask(workers[0], AHEAD)
        assert project.read("count") == "xx"
    return ahead


@pytest.mark.parametrize(
    ("code", "expression", "expected"),
    [
        ("import uuid; ID = uuid.uuid4().hex", "ID", DISTINCT),
        ("import random; random.seed(7)", "random.randint(1, 999)", 332),
        ("import random; own = random.Random()", "own.random()", DISTINCT),
        ("import random", "random.random()", DISTINCT),
        ("import tempfile; folder = tempfile.TemporaryDirectory()", "folder.name", DISTINCT),
        ("source = open(__file__)", "source.readline()", "import lib\n"),
        ("import os; LOG = os.getenv('CI_EVAL_TOOL_LOG')", "LOG == os.environ['CI_EVAL_TOOL_LOG']", True),
        ("import sqlite3; db = sqlite3.connect('db')", "db.execute('create temp table t (a)').fetchall()", []),
        ("import threading; t = threading.Timer(90, print); t.daemon = True; t.start()", "t.is_alive()", True),
        ("", "[repr(os.urandom), sys.stdin.read()]", [repr(os.urandom), ""]),
    ],
)
def test_each_worker_runs_the_agents_own_code(project, code, expression, expected):
    write(project, f"import lib\n{code}")
    assert imported_ahead(project, expression, expected) == ["lib"]


DOTENV = "from dotenv import load_dotenv\n"
BESIDE = "import os, sys\nfrom pathlib import Path\nHERE = Path(__file__).resolve().parent\n"


@pytest.mark.parametrize(
    ("opening", "files", "mode"),
    [
        ('"""A shop."""\nfrom __future__ import annotations', {}, None),
        ("import os; os.environ['MODE'] = 'set'", {}, "set"),
        ("import os; os.environ.setdefault('MODE', 'set')", {}, "set"),
        ("import os; os.environ['MODE'] = os.getenv('MODE', '') + 'once'", {}, "once"),
        (f"{DOTENV}load_dotenv()", {".env": "MODE=file"}, "file"),
        (f"{DOTENV}{BESIDE}load_dotenv(HERE / 'keys', override=True)", {"keys": "MODE=file"}, "file"),
        ("try:\n    import dotenv\n    dotenv.load_dotenv()\nexcept ImportError:\n    pass", {".env": "MODE=a"}, "a"),
        ("import config", {"config.py": f"{DOTENV}load_dotenv()\ndef f(a=1): 1 / 0", ".env": "MODE=file"}, "file"),
        ("from app import a", {"app/__init__.py": "", "app/a.py": "from . import b", "app/b.py": "import lib"}, None),
        ("from app.inner import a", {"app/inner/a.py": "import lib\nsize = len('a')"}, None),
        ("import os, typing\nN = 1\ndef f(a: typing.Any = N, *, b, c=os.environ['PATH']) -> list[str]: pass", {}, None),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import late", {}, None),
        ("import logging, os\nlog = logging.getLogger(__name__)\nSIZE: int = int(os.getenv('SIZE', '1'))", {}, None),
    ],
)
def test_libraries_are_shared_after_a_plain_opening(project, opening, files, mode):
    write(project, f"{opening}\nimport lib", files)
    assert imported_ahead(project, "[lib.MODE, os.getenv('MODE')]", [mode, mode]) == ["lib"]


@pytest.mark.parametrize(
    ("code", "files", "expression", "expected"),
    [
        ("import os; os.environ.update(MODE='set')", {}, "lib.MODE", "set"),
        ("import os, uuid; os.environ['MODE'] = uuid.uuid4().hex", {}, "lib.MODE", DISTINCT),
        ("import os; os.environ['MODE'] = os.path.dirname(os.getenv('CI_EVAL_TOOL_LOG'))", {}, "lib.MODE", DISTINCT),
        ("import os\ndef f(a=os.environ.setdefault('MODE', 'set')): pass", {}, "lib.MODE", "set"),
        ("import os\nclass A:\n    os.environ['MODE'] = 'set'", {}, "lib.MODE", "set"),
        ("import os\ndef f(g): os.environ['MODE'] = 'set'\n@f\ndef g(): pass", {}, "lib.MODE", "set"),
        ("import os\ntry:\n    import absent\nexcept ImportError:\n    os.environ['MODE'] = 'a'", {}, "lib.MODE", "a"),
        ("early.MODE = 'patched'", {"site-packages/lib.py": "from early import MODE"}, "lib.MODE", "patched"),
        ("early.patch()", {"site-packages/early.py": "def patch(): os.environ['MODE'] = 'a'"}, "lib.MODE", "a"),
        ("import sys; sys.modules['lib'] = sys", {}, "lib.__name__", "sys"),
        ("import sys; had = 'lib' in sys.modules", {}, "had", False),
        ("from sys import modules; had = 'lib' in modules", {}, "had", False),
        ("", {"lib.py": "import uuid; ID = uuid.uuid4().hex"}, "lib.ID", DISTINCT),
        (f"{BESIDE}sys.path.insert(0, str(HERE / 'a'))", {"a/lib.py": ""}, "sys.path.count(lib.__file__[:-7])", 1),
        ("import select; print()", {"select.py": "OWN = True"}, "select.OWN", True),
    ],
)
def test_a_library_is_not_imported_ahead_of_code_that_could_change_it(project, code, files, expression, expected):
    write(project, f"import early\n{code}\nimport lib", files)
    assert imported_ahead(project, expression, expected) == ["early"]


@pytest.mark.parametrize(
    ("library", "expression", "expected"),
    [
        ("LOG = os.environ['CI_EVAL_TOOL_LOG']", "lib.LOG", DISTINCT),
        ("kept = dict(os.environ)", "lib.kept['CI_EVAL_TOOL_LOG']", DISTINCT),
        ("os.environ['CI_EVAL_TOOL_LOG'] = 'mine'", "os.environ['CI_EVAL_TOOL_LOG']", "mine"),
        ("import uuid; ID = uuid.uuid4().hex", "lib.ID", DISTINCT),
        ("import secrets; ID = secrets.token_hex()", "lib.ID", DISTINCT),
        ("ID = os.getpid()", "lib.ID", DISTINCT),
        ("import random; ID = random.random()", "lib.ID", DISTINCT),
        ("import random; ID = random.getrandbits(64)", "lib.ID", DISTINCT),
        ("import random; random.seed(7)", "lib.random.randint(1, 999)", 332),
        ("import random; own = random.Random()", "lib.own.random()", DISTINCT),
        ("import tempfile; folder = tempfile.TemporaryDirectory()", "lib.folder.name", DISTINCT),
        ("source = open(__file__)", "lib.source.read(6)", "import"),
        ("import socket; pair = socket.socketpair()", "os.fstat(lib.pair[0].fileno()).st_ino", DISTINCT),
        ("import mmap; memory = mmap.mmap(-1, 1)", "[lib.memory[0], lib.memory.write(b'x')]", [0, 1]),
        ("import threading; t = threading.Timer(90, print); t.daemon = True; t.start()", "lib.t.is_alive()", True),
        ("import subprocess; child = subprocess.Popen(['sleep', '90'])", "lib.child.pid", DISTINCT),
        ("import signal; signal.alarm(90)", "lib.signal.alarm(0) > 0", True),
        ("import settings", "lib.settings is settings", True),
        ("import unloaded", "lib.unloaded is sys.modules['unloaded']", True),
        ("import early; early.MODE = 'patched'", "MODE", None),
        ("os.environ['LATER'] = 'set'", "settings.LATER", None),
    ],
)
def test_a_library_that_forks_could_not_share_is_left_to_each_worker(project, library, expression, expected):
    files = {"site-packages/lib.py": library, "settings.py": "import os\nLATER = os.getenv('LATER')", "unloaded.py": ""}
    write(project, "from early import MODE\nimport settings, lib, late", files)
    assert imported_ahead(project, expression, expected) == ["early"]


@pytest.mark.parametrize(
    ("code", "library", "expression"),
    [
        ("HERE = os.getcwd()", "os.chdir('site-packages')", "HERE != os.getcwd()"),
        ("join = os.path.join", "old = os.path.join; os.path.join = lambda *parts: old(*parts)", "join is lib.old"),
        ("def f(a=time.sleep): return a", "import time; time.sleep = print", "f() is not print"),
        ("def f(*, a=early.MODE): return a", "import early; early.MODE = 'patched'", "f() is None"),
        ("def f(a=os.environ['IMPORTS']): return a", "os.environ['IMPORTS'] = 'count'", "f() != 'count'"),
        ("def f(a: time.struct_time): pass", "import time; time.struct_time = int", "f.__annotations__['a'] != int"),
    ],
)
def test_a_library_is_not_imported_ahead_of_code_that_reads_what_it_changes(project, code, library, expression):
    write(project, f"import early, os, time\n{code}\nimport lib", {"site-packages/lib.py": library})
    assert imported_ahead(project, expression, True) == ["early"]


@pytest.mark.parametrize(
    ("library", "expression", "expected"),
    [
        ("os.environ['MODE'] = 'set'", "os.environ['MODE']", "set"),
        ("import random; own = random.Random(7)", "lib.own.randint(1, 999)", 332),
        ("class Source:\n    read = os.urandom", "lib.Source().read(8).hex()", DISTINCT),
        ("import multiprocessing, asyncio, logging", "lib.asyncio.run(lib.asyncio.sleep(0, 'ok'))", "ok"),
        ("import numpy.random; numpy.ones((200, 200)) @ numpy.ones((200, 200))", "lib.numpy.random.rand()", DISTINCT),
    ],
)
def test_a_library_that_forks_can_share(project, library, expression, expected):
    write(project, "import lib", {"site-packages/lib.py": library})
    assert imported_ahead(project, expression, expected) == ["lib"]


def test_a_library_that_seeds_numpy(project):
    write(project, "import early, lib", {"site-packages/lib.py": "import numpy; numpy.random.seed(7)"})
    assert imported_ahead(project, "int(lib.numpy.random.randint(999))", 175) == ["early"]


@pytest.mark.parametrize(
    "imports",
    [
        "from langchain.agents import create_agent; from langchain_openai import ChatOpenAI",
        "import agents, anthropic, pydantic_ai.models.openai, tqdm, filelock",
    ],
)
def test_the_frameworks_are_shared(project, imports):
    write(project, f"{imports}\nimport late")
    with new_pool(project, forks=True) as pool:
        workers = pool.take(), pool.take()
        assert ask(workers[0], AHEAD) == ["late"]
        # LangChain's ids come from a native generator.
        assert len({ask(worker, "__import__('uuid_utils').uuid7().hex[-8:]") for worker in workers}) == 2


@pytest.mark.parametrize(
    ("part", "expression", "expected", "ahead"),
    [
        ("", "httpcore.MODE", "set", ["early", "lib"]),
        ("ID = os.getpid()", "httpcore.ID", DISTINCT, ["early"]),
        ("import settings", "httpcore.settings is sys.modules['settings']", True, ["early"]),
    ],
)
def test_what_a_client_imports_on_use_is_shared_if_it_can_be(project, part, expression, expected, ahead):
    files = {"site-packages/httpx.py": "", "site-packages/httpcore.py": f"import lib\n{part}", "settings.py": ""}
    write(project, "import os\nos.environ['MODE'] = 'set'\nimport early, httpx\nprint()\nimport httpcore", files)
    assert imported_ahead(project, expression, expected) == ahead


def test_openais_client_imports_nothing_more_in_a_fork(project):
    write(project, "import openai, sys\nhad = set(sys.modules)\nopenai.OpenAI(api_key='none').chat.completions")
    with new_pool(project, forks=True) as pool:
        assert ask(pool.take(), "[n for n in set(sys.modules) - had if n.startswith(('openai', 'httpcore'))]") == []


@pytest.mark.parametrize(
    ("library", "hooks"), [("langgraph.graph", "langgraph"), ("pydantic_ai",) * 2, ("agents", "openai_agents")]
)
def test_a_fork_has_the_code_that_will_watch_its_framework(project, library, hooks):
    write(project, f"import {library}, sys\nhad = sorted(sys.modules)")
    with new_pool(project, forks=True) as pool:
        had = ask(pool.take(), "had")
    assert {f"ci_eval.worker.frameworks.{hooks}.hooks", "ci_eval.worker.leftovers.settling"} <= set(had)


def test_anyio_uses_what_the_agent_has_put_in_asyncio(project):
    source = """
        import anyio, asyncio, lib
        slept = []
        async def sleep(seconds):
            slept.append(seconds)
        asyncio.sleep = sleep
    """
    write(project, source)
    assert imported_ahead(project, "anyio.run(anyio.sleep, 0.01) or 0.01 in slept", True) == ["lib"]


def test_a_part_that_this_release_lacks_does_not_keep_the_others_from_being_shared(project):
    files = {"site-packages/anyio.py": ""}
    write(project, "import lib, anyio, asyncio\nhad = 'ctypes' in __import__('sys').modules", files)
    with new_pool(project, forks=True) as pool:
        assert ask(pool.take(), f"[had, {AHEAD}]") == [True, ["lib"]]


@pytest.mark.parametrize("entry_point", ["shop.py:answer", "app/main.py:answer", "app.main:answer"])
def test_however_the_agent_is_named(project, entry_point):
    files = {"app/__init__.py": "", "app/main.py": "from . import other\nfrom shop import answer", "app/other.py": ""}
    write(project, "import lib", files)
    assert imported_ahead(project, "1", 1, entry_point=entry_point) == ["lib"]


@pytest.mark.parametrize(
    ("entry_point", "home", "files"),
    [
        ("mine:answer", "site-packages", {}),
        (
            "shop:answer",
            "site-packages",
            {"m.dist-info/direct_url.json": "{}", "m.dist-info/RECORD": "mine.py,,"},
        ),
        ("shop:answer", "src", {"editable.py": "import sys; sys.path.append(__file__.split('site-')[0] + 'src')"}),
    ],
    ids=["named", "pip install .", "pip install -e ."],
)
def test_the_users_installed_package_is_no_library(project, entry_point, home, files):
    write(project, "")
    for name, text in {"editable.py": "", **files}.items():
        project.write(f"site-packages/{name}", text)
    project.write(f"{home}/mine.py", "import lib" + TAIL)
    project.write("shop.py", "import editable\nfrom mine import answer")
    assert imported_ahead(project, "1", 1, entry_point=entry_point) == ["lib"]


@pytest.mark.parametrize("line", ['"{}" "$@"; exit $?', 'MODE=$CI_EVAL_TOOL_LOG exec "{}" "$@"'])
def test_an_interpreter_that_is_a_wrapper_is_not_forked(project, line):
    write(project, "import lib")
    (wrapper := project.write("wrapper", f"#!/bin/sh\n{line.format(sys.executable)}\n")).chmod(0o755)
    assert imported_ahead(project, "lib.MODE in (None, os.environ['CI_EVAL_TOOL_LOG'])", True, python=wrapper) == []


def test_sitecustomize_runs_for_each_worker(project):
    write(project, "import lib, sitecustomize", {"site-packages/sitecustomize.py": "import os; ID = os.getpid()"})
    assert imported_ahead(project, "sitecustomize.ID", DISTINCT) == []


def test_under_the_oldest_python(project):
    write(project, f"{BESIDE}os.environ['MODE'] = 'set'\nimport random, lib")
    assert imported_ahead(project, "lib.MODE + str(random.random())", DISTINCT, python=program("python3.9")) == ["lib"]


@pytest.mark.parametrize("forks", [False, True])
def test_the_oldest_python_exits_cleanly_after_a_failed_import(project, forks, monkeypatch):
    write(project, "import random, lib\n1 / 0")
    codes, close = [], Worker.close
    monkeypatch.setattr(Worker, "close", lambda worker: (codes.append(worker.process.wait()), close(worker)))
    with new_pool(project, forks=forks, python=program("python3.9")) as pool, pytest.raises(NoResponse):
        pool.take()
    assert set(codes) == {0}


def test_a_closed_pool_keeps_no_files_open(project):
    write(project, "import lib")
    with new_pool(project, forks=True) as pool:
        log = weakref.ref(pool.take().log)
    assert eventually(lambda: log() is None)


def test_a_run_with_many_open_files_still_forks(project):
    write(project, "import lib")
    platform.make_room_for(100)
    with ExitStack() as files:
        for _ in range(1024):
            files.enter_context(open(os.devnull))
        assert imported_ahead(project, "1", 1) == ["lib"]


@pytest.mark.parametrize("library", ["raise KeyError('KEY')", "import absent", "os._exit(3)", "1 +"])
def test_a_library_that_fails_gives_the_same_error(project, library):
    write(project, "import early, lib", {"site-packages/lib.py": f"print('about to')\n{library}"})
    errors = set()
    for forks in False, True:
        with new_pool(project, forks=forks) as pool, pytest.raises(NoResponse) as caught:
            pool.take()
        errors.add(str(caught.value))
    assert len(errors) == 1


@pytest.mark.parametrize("forks", [False, True])
@pytest.mark.parametrize("mode", ["a", "a+"])
def test_each_worker_runs_its_exit_handlers_and_loses_no_output(project, forks, mode):
    source = f"""
        import atexit, lib
        log = open("log", "{mode}")
        log.write("import ")
        atexit.register(log.write, "exit ")
    """
    write(project, source)
    with new_pool(project, forks=forks) as pool:
        workers = pool.take(), pool.take()
        ids = [ask(worker, f"print({n}, flush=True) or os.getpid()") for n, worker in enumerate(workers)]
        assert [worker.take_log().strip() for worker in workers] == ["0", "1"]
        ids += [ask(workers[0], "os.getppid()")] * forks
        for worker in workers:
            pool.give_back(worker)
    assert project.read("log") == "import exit " * 2 and all(map(is_gone, ids))


@pytest.mark.parametrize(("cores", "seconds"), [(1, 2), (2, 1), (8, 1)])
def test_workers_that_crowd_the_cores_get_longer_to_exit(project, monkeypatch, cores, seconds):
    write(project, "import lib")
    monkeypatch.setattr(platform, "cores", lambda: cores)
    with new_pool(project, forks=True) as pool:
        workers = [pool.take() for _ in range(8)]
        for worker in workers:
            pool.give_back(worker)
    assert {worker.seconds for worker in workers} == {seconds}


WAL = "db = sqlite3.connect('db'); db.executescript('pragma journal_mode=wal; create table t (a)')"


@pytest.mark.parametrize(
    ("code", "must_look"),
    [
        ("source = open(__file__)", False),
        (WAL, False),
        (f"{WAL}; log = open('log', 'w+')", True),
        ("log = open('log-wal', 'w+')", True),
        ("log = open('log', 'a')", True),
    ],
)
def test_a_worker_searches_its_memory_at_exit_only_for_a_file_that_it_may_have_to_flush(project, code, must_look):
    write(project, f"import sqlite3\nfrom ci_eval.worker import leaving\n{code}")
    with new_pool(project, forks=True) as pool:
        assert ask(pool.take(), "leaving._may_have_unwritten_files()") is must_look


def test_a_crash_or_a_hang_costs_one_trial(project):
    faults = ["os._exit(3)", "os.kill(os.getpid(), 11)", "hang()", "os.killpg(0, 9)"]
    cases = [case(f"errored/{n}", fault, OK, timeout=2) for n, fault in enumerate(faults)]
    cases += [case(f"passed/{n}", "time.sleep(0.05)", OK) for n in range(12)]
    result = project.check(manifest(*cases, target={"python": "agent:do"}, concurrency=3))
    result.assert_ids_are_verdicts()
    causes = "exited with code 3", "SIGSEGV", "timed out after 2 s", "SIGKILL"
    assert [cause in result.run(f"errored/{n}")["error"] for n, cause in enumerate(causes)] == [True] * 4
    assert eventually(lambda: all(map(is_gone, project.read("pids").split())))


def test_workers_start_by_themselves_if_the_fork_server_dies(project):
    write(project, "import lib")
    with new_pool(project, forks=True) as pool:
        worker = pool.take()
        server = psutil.Process(worker.process.pid).parent()
        assert server.ppid() == os.getpid() and server.cmdline()[-1] == "forks"
        server.kill()
        assert isinstance(worker.ask({"input": "__import__('time').sleep(90)"}, 30, "It"), NoResponse)
        pool.give_back(worker)
        assert ask(pool.take(), AHEAD) == []


def test_no_fork_outlives_a_killed_run(project):
    project.write("evals.yaml", manifest(case("a", "hang()", OK), case("b", "", OK), target={"python": "agent:do"}))
    process = project.start("check")
    assert eventually(lambda: project.has("pids"))
    process.kill()
    process.communicate()
    assert eventually(lambda: all(map(is_gone, project.read("pids").split())))


KEEPS_VARIABLES = """
    import lib, agent, json, os, urllib.request
    URL, LOG = os.environ["OPENAI_BASE_URL"] + "/chat/completions", os.environ["CI_EVAL_TOOL_LOG"]
    def play(text):
        agent.meet(3)
        urllib.request.urlopen(URL, json.dumps({"messages": [{"content": text}]}).encode()).read()
        with open(LOG, "a") as log, open("ledger", "a") as ledger:
            print(json.dumps({"name": f"logged{text}"}), file=log)
            ledger.write(text)
        return "alone" if lib.IMPORTER == os.getpid() else "forked"
"""


@pytest.mark.parametrize(("fork", "reply"), [(True, "forked"), (False, "alone")])
def test_variables_kept_from_the_import_are_the_workers_own_and_no_trial_is_played_twice(project, serve, fork, reply):
    model = serve(lambda request: completion(calls=[(f"asked{request.json['messages'][0]['content']}", {})]))
    write(project, KEEPS_VARIABLES)
    variables = {"PYTHONPATH": str(project.root / "site-packages"), "IMPORTS": "count"}
    target = {"python": "shop:play", "env": variables, "observe": {"openai": model.url}, "fork": fork}
    result = project.check(manifest(*(case(f"passed/{n}", n, {"exact": reply}) for n in "012"), target=target))
    result.assert_ids_are_verdicts()
    calls = [sorted(call["name"] for call in result.run(id)["tool_calls"]) for id in result.cases]
    assert calls == [[f"asked{n}", f"logged{n}"] for n in "012"]
    assert (sorted(project.read("ledger")), project.read("count")) == (list("012"), "xxx")


@pytest.mark.parametrize("arguments", [["--list"], ["--filter", "nothing"]])
def test_the_agent_is_not_imported_unless_it_is_played(project, arguments):
    write(project, "")
    project.write("evals.yaml", manifest(case("a", "ok", OK), target={"python": "shop:answer"}))
    assert project.cli("check", *arguments, env={"IMPORTS": "count"}).output and not project.has("count")
