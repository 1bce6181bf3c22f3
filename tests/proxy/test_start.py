"""The servers that `start` runs."""

import sys
import time
from pathlib import Path

import pytest
from support.gitea import free_port
from support.project import OK, case, eventually, is_gone, manifest

from ci_eval.errors import NoResponse
from ci_eval.targets.context import Environment
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.processes.servers import server_pool

CASES = [case(f"passed/{n}", "offline", OK) for n in range(8)]


def on_port(shop, port):
    return shop(kind="http", http=f"http://127.0.0.1:{port}/", start=[sys.executable, "shop.py", str(port)])


def test_no_server_is_left(project, shop):
    project.check(manifest(*CASES, target=shop(kind="http"))).assert_ids_are_verdicts()
    # One that was being started as the run ended is left to the reaper.
    assert eventually(lambda: all(map(is_gone, project.read("pids").split())))


def test_a_server_that_dies_is_replaced(project, shop):
    result = project.check(manifest(case("errored", "die", OK), *CASES, target=shop(kind="http"), concurrency=1))
    result.assert_ids_are_verdicts()
    assert "last words" in result.run("errored")["error"] and len(project.read("pids").split()) == 2


def test_a_server_that_cannot_start_shows_its_output(project, shop):
    target = shop(kind="http", start=[sys.executable, "-c", "exit('no database')", "{{ port }}"])
    result = project.check(manifest(*CASES, target=target))
    assert result.code == 2 and "no database" in result.output and "before it listened" in result.output


def test_a_server_that_never_listens_is_ended(monkeypatch, tmp_path):
    said, real = tmp_path / "said", time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + 3600 * said.exists())
    command = [
        sys.executable,
        "-c",
        "import os, sys, time; print(os.getpid(), flush=True); open(sys.argv[1], 'w'); time.sleep(600)",
        str(said),
    ]
    servers = server_pool(lambda port: (command, {}), lambda port: True, Environment(Path(), {}, 60), Observers, None)
    with pytest.raises(NoResponse, match="was not up on port") as caught:
        servers.take()
    assert is_gone(str(caught.value).split()[-1])


def test_a_fixed_port_has_one_server(project, shop):
    project.check(manifest(*CASES, target=on_port(shop, free_port()))).assert_ids_are_verdicts()
    assert len(project.read("pids").split()) == 1


def test_another_program_on_the_fixed_port_is_not_graded(project, serve, shop):
    other = serve(lambda request: {"reply": "ok"})
    result = project.check(manifest(*CASES, target=on_port(shop, other.server_port)))
    assert (result.code, other.requests) == (2, []) and "Another program listens" in result.output


def test_wait_for(project, shop):
    target = shop(kind="http", wait_for="http://127.0.0.1:{{ port }}/health")
    project.check(manifest(case("passed", "asked", {"exact": "2"}), target=target)).assert_ids_are_verdicts()


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ({"http": "http://127.0.0.1:1/", "observe": {"openai": "http://127.0.0.1:1"}}, "`observe` needs `start`"),
        ({"http": "http://127.0.0.1:{{ port }}/"}, "needs `start`"),
        ({"http": "http://127.0.0.1:{{ port }}/", "start": "server"}, "both in the URL"),
        ({"http": "http://127.0.0.1/", "start": "server"}, "needs a port"),
        ({"command": "agent", "observe": {"opnai": "http://127.0.0.1:1"}}, "unknown provider"),
    ],
)
def test_mistakes(project, target, words):
    result = project.check(manifest(*CASES, target=target))
    assert result.code == 2 and words in result.output
