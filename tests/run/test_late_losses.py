"""What a run already knew when it was lost still counts after `--resume`."""

import sys

import psutil
import pytest
from support.project import OK, ROOT, Outcome, case, eventually, manifest

AGENT = """
    import os, time
    import plain_agent

    def refund():
        return "paid"

    def wait(name):
        open(f"{name}.reached", "w").close()
        while not os.path.exists(f"{name}.over"):
            time.sleep(0.01)

    def answer(code):
        with open("ledger", "a") as ledger:
            ledger.write("played\\n")
        reply = None if os.path.exists("kill.over") else eval(code)
        return {"reply": "no" if reply == "no" else "ok", "tool_calls": []}

    def slow_check(run):
        wait("kill")
        return True
"""
TOOLS = {"tools": ["shop:refund"]}
RELAY = {"mcp": {"shop": [sys.executable, "-S", "plain_server.py"]}, "env": {"SHOP": "{{ mcp.shop }}"}}
NO_REFUND, ALWAYS = {"tool_not_called": "refund"}, OK | {"always": True}
REFUNDS, WAITS = "refund(), wait('kill')", "wait('kill')"


def start(project, *cases, **keys):
    for name in "plain_agent.py", "plain_server.py":
        project.write(name, (ROOT / "tests/mcp" / name).read_bytes())
    project.write("shop.py", AGENT)
    project.write("evals.yaml", manifest(*cases, target={"python": "shop:answer", **keys}, concurrency=1))
    return project.start("check", "--json", "report.json")


def reach(project, name):
    assert eventually(lambda: project.has(f"{name}.reached"))


def kill_and_resume(project, process):
    reach(project, "kill")
    process.kill()
    Outcome(process, None)
    project.write("kill.over", "")
    return project.check(None, "--resume").verdicts, len(project.read("ledger").split())


@pytest.mark.parametrize(
    ("code", "check", "keys"),
    [
        (REFUNDS, NO_REFUND | {"pending": False}, TOOLS),
        (REFUNDS, {"tool_called": "refund", "result": "paid", "times": 0}, TOOLS),
        ("plain_agent.Client().call('refund'), wait('kill')", NO_REFUND | {"failed": False}, RELAY),
    ],
)
def test_a_call_that_is_forbidden_by_how_it_ends(project, code, check, keys):
    process = start(project, case("a", code, check), **keys)
    assert eventually(lambda: project.has("kill.reached") and "lost during" in project.read("report.json.journal"))
    assert kill_and_resume(project, process) == ({"a": "failed"}, 1)


@pytest.mark.parametrize(
    ("keys", "turns"),
    [
        ({"turns": [{"input": "'no'", "checks": [ALWAYS]}, {"input": WAITS}]}, 2),
        ({"input": "'no'", "checks": [ALWAYS, {"python": "shop:slow_check"}]}, 1),
    ],
)
def test_an_always_gate_that_has_failed(project, keys, turns):
    assert kill_and_resume(project, start(project, {"id": "a", **keys})) == ({"a": "failed"}, turns)


can_limit = pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs to limit another process's files")


def limit_files(project, process, name, size):
    """While the agent waits at the place of that name."""
    reach(project, name)
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (size(), psutil.RLIM_INFINITY))
    project.write(f"{name}.over", "")


@can_limit
def test_a_disk_that_stays_full_is_reported(project):
    process = start(project, case("a", "wait('full')", OK))
    limit_files(project, process, "full", lambda: 1)
    assert "no room for all of report.json.journal" in Outcome(process, None).output


@can_limit
def test_trials_that_ended_while_the_disk_was_full(project):
    steps = {"a": "wait('full')", "b": "'no'", "c": "wait('room')", "d": WAITS}
    process = start(project, *(case(id, code, OK) for id, code in steps.items()))
    limit_files(project, process, "full", lambda: len(project.read("report.json.journal")) + 10)
    limit_files(project, process, "room", lambda: psutil.RLIM_INFINITY)
    assert kill_and_resume(project, process) == ({"a": "passed", "b": "failed", "c": "passed", "d": "passed"}, 5)
