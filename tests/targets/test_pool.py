"""The pool, with real workers."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.project import eventually

from ci_eval.errors import NoResponse
from ci_eval.system import platform
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.observers.tool_log import ToolLog
from ci_eval.targets.processes.worker_pool import WorkerPool
from ci_eval.targets.processes.workers import Recipe


def new_pool(project, entry_point="agent:do", **options):
    return closing(
        WorkerPool(
            Recipe(sys.executable, project.root, entry_point, [], dict(os.environ)),
            30,
            lambda: Observers([ToolLog()]),
            **options,
        )
    )


def ask(worker, code, seconds=30):
    return worker.ask({"input": code}, seconds, "It")


@pytest.fixture(params=[False, True], ids=["started", "forked"])
def pool(request, project):
    with new_pool(project, forks=request.param) as pool:
        yield pool


def test_a_free_worker_is_used_again(pool):
    pool.give_back(first := pool.take())
    assert pool.take() is first and pool.take() is not first


@pytest.mark.parametrize(("code", "cause"), [("os._exit(7)", "exited with code 7"), ("time.sleep(90)", "timed out")])
def test_a_lost_worker_is_replaced_and_disturbs_no_other(pool, code, cause):
    lost, other = pool.take(), pool.take()
    assert cause in str(ask(lost, code, 0.5))
    pool.give_back(lost)
    assert ask(other, "") == "ok" and ask(pool.take(), "") == "ok"


def test_a_worker_that_died_while_idle_is_not_handed_out(pool):
    pool.give_back(dead := pool.take())
    dead.process.kill()
    assert eventually(lambda: dead.process.poll() is not None)
    assert ask(pool.take(), "") == "ok"


def test_no_worker_serves_two_at_once(pool):
    def serve(number):
        worker = pool.take()
        try:
            ask(worker, f"os.mine = {number}")
            return ask(worker, "reply = os.mine")
        finally:
            pool.give_back(worker)

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(serve, range(200))) == list(range(200))


def test_closing_ends_the_busy_and_the_idle(pool):
    busy, idle = pool.take(), pool.take()
    pool.give_back(idle)
    pool.close()
    assert busy.process.poll() is not None and idle.process.poll() == 0
    with pytest.raises(NoResponse):
        pool.give_back(busy)
        pool.take()


def test_a_failed_import_is_raised_with_its_cause(project):
    project.write("broken.py", "raise KeyError('OPENAI_API_KEY')")
    with new_pool(project, "broken:answer") as pool, pytest.raises(NoResponse, match="OPENAI_API_KEY"):
        pool.take()


def test_those_that_run_will_do_if_no_other_can_start(project):
    project.write("once.py", "import agent\n(agent.HERE / 'lock').touch(exist_ok=False)\nanswer = agent.do")
    with new_pool(project, "once:answer") as pool:
        first = pool.take()
        threading.Timer(0.5, pool.give_back, [first]).start()
        assert pool.take() is first


HEAVY = """
import os, time, agent
answer, ballast = agent.do, b"x" * 60_000_000
mark = agent.HERE / f"importing-{os.getpid()}"
mark.touch()
while time.process_time() < 0.2:
    pass
(agent.HERE / f"seen-{len(list(agent.HERE.glob('importing-*')))}").touch()
mark.unlink()
"""


def test_imports_that_compute_do_not_outnumber_the_cores(project, monkeypatch):
    monkeypatch.setattr(platform, "cores", lambda: 1)
    project.write("heavy.py", HEAVY)
    with new_pool(project, "heavy:answer") as pool, ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: pool.take(), range(4)))) == 4
    assert [path.name for path in project.root.glob("seen-*")] == ["seen-1"]


def test_no_further_worker_starts_without_room_in_memory(project, monkeypatch):
    monkeypatch.setattr(platform, "room_in_memory", lambda: 100_000_000)
    project.write("heavy.py", HEAVY)
    with new_pool(project, "heavy:answer") as pool:
        first = pool.take()
        threading.Timer(1.5, pool.give_back, [first]).start()
        assert pool.take() is first
