"""What a run already knew when it was lost still counts after `--resume`."""

import subprocess
import sys

import psutil
import pytest
from support.project import OK, ROOT, Outcome, case, eventually, manifest
from support.server import completion

AGENT = """
    import json, os, time
    from urllib.error import HTTPError
    from urllib.request import urlopen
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

    def is_ok(run):
        return run["reply"] == "ok"

    def busy_once():
        if not os.path.exists("kill.over"):
            open("kill.over", "w").close()
            raise HTTPError("http://127.0.0.1/", 503, "Busy", {}, None)

    def grade(prompt):
        with open("judged", "a") as judged:
            judged.write("asked\\n")
        return json.dumps({"score": int('"no"' not in prompt), "reason": "So."})

    def ask(*messages):
        body = json.dumps({"model": "m", "messages": messages}).encode()
        with urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as response:
            return json.load(response)["choices"][0]["message"]

    def send_result():
        asked = ask(user := {"role": "user", "content": "hi"})
        ask(user, asked, {"role": "tool", "tool_call_id": "c0", "content": "paid"})

    def use_langchain():
        from langchain_core.tools import tool

        tool("refund", description="Pay.")(lambda: "paid").invoke({})
"""
TOOLS = {"tools": ["shop:refund"]}
RELAY = {"mcp": {"shop": [sys.executable, "-S", "plain_server.py"]}, "env": {"SHOP": "{{ mcp.shop }}"}}
NO_REFUND, ALWAYS = {"tool_not_called": "refund"}, OK | {"always": True}
PAID = {"tool_called": "refund", "result": "paid", "times": 0}
PYTHON, JUDGE = {"python": "shop:is_ok", "always": True}, {"judge": "It agrees.", "always": True}
SLOW = {"python": "shop:slow_check"}
REFUNDS, WAITS = "refund(), wait('kill')", "wait('kill')"


def start(project, *cases, **keys):
    write(project, *cases, **keys)
    return project.start("check", "--json", "report.json")


def write(project, *cases, **keys):
    for name in "plain_agent.py", "plain_server.py":
        project.write(name, (ROOT / "tests/mcp" / name).read_bytes())
    project.write("shop.py", AGENT)
    target = keys if "chat" in keys else {"python": "shop:answer", **keys}
    project.write("evals.yaml", manifest(*cases, target=target, judge={"python": "shop:grade"}, concurrency=1))


def reach(project, name):
    assert eventually(lambda: project.has(f"{name}.reached"))


def kill(project, process):
    reach(project, "kill")
    process.kill()
    Outcome(process, None)
    project.write("kill.over", "")


def kill_and_resume(project, process):
    kill(project, process)
    return project.check(None, "--resume").verdicts, len(project.read("ledger").split())


@pytest.mark.parametrize(
    ("code", "check", "keys"),
    [
        (REFUNDS, NO_REFUND | {"pending": False}, TOOLS),
        (REFUNDS, PAID, TOOLS),
        ("use_langchain(), wait('kill')", PAID, {}),
        ("use_langchain(), wait('kill')", NO_REFUND | {"pending": False, "failed": False}, {}),
        ("plain_agent.Client().call('refund'), wait('kill')", NO_REFUND | {"failed": False}, RELAY),
    ],
)
def test_a_call_that_is_forbidden_by_how_it_ends(project, code, check, keys):
    process = start(project, case("a", code, check), **keys)
    assert eventually(lambda: project.has("kill.reached") and "lost during" in project.read("report.json.journal"))
    assert kill_and_resume(project, process) == ({"a": "failed"}, 1)


@pytest.mark.parametrize(
    ("tool", "check", "unchecked"),
    [("refund", NO_REFUND, ["refund"]), ("look", NO_REFUND, []), ("refund", NO_REFUND | {"with": {"a": 1}}, [])],
)
def test_a_late_call_of_a_process_that_was_still_running(project, tool, check, unchecked):
    leaves_address = "plain_agent.Client().call('look'), print(os.environ['SHOP'], file=open('address', 'w'))"
    write(project, case("slow", WAITS, OK), case("quick", leaves_address, check), calls_complete=True, **RELAY)
    process = project.start("check", "--json", "report.json", "--concurrency", "2")
    assert eventually(lambda: project.has("address") and '"quick"' in project.read("report.json.journal"))
    late_call = f"import plain_agent; plain_agent.Client({project.read('address').strip()!r}).call({tool!r})"
    subprocess.run([sys.executable, "-c", late_call], cwd=project.root, check=True)
    kill(project, process)
    resumed = project.check(None, "--resume", "--concurrency", "2")
    assert resumed.verdicts == {"slow": "passed", "quick": "passed"}
    assert (resumed.code, resumed.report["unchecked_calls"]) == (len(unchecked), unchecked)


@pytest.mark.parametrize("check", [PAID, NO_REFUND | {"pending": False}])
@pytest.mark.parametrize("source", ["observe", "chat"])
def test_such_a_call_whose_result_the_model_has_been_sent(project, serve, source, check):
    def model(request):
        if project.has("kill.over"):
            return completion("ok")
        if len(request.json["messages"]) == 1:
            return completion(calls=[("refund", {})])
        project.write("kill.reached", "")
        eventually(lambda: project.has("kill.over"))
        return None

    url = serve(model).url
    chat = {"chat": "m", "base_url": url, "tools": [{"name": "refund", "returns": "paid"}]}
    project.write("ledger", "")
    keys = chat if source == "chat" else {"observe": {"openai": url}}
    assert kill_and_resume(project, start(project, case("a", "send_result()", check), **keys))[0] == {"a": "failed"}


@pytest.mark.parametrize(
    ("keys", "turns"),
    [
        ({"turns": [{"input": "'no'", "checks": [ALWAYS]}, {"input": WAITS}]}, 2),
        ({"turns": [{"input": "'no'", "checks": [PYTHON]}, {"input": WAITS}]}, 2),
        ({"turns": [{"input": "'no'", "checks": [JUDGE]}, {"input": WAITS}]}, 2),
        ({"input": "'no'", "checks": [ALWAYS, SLOW]}, 1),
        ({"input": "'no'", "checks": [{"command": "test -e kill.over", "always": True}, SLOW]}, 1),
    ],
)
def test_an_always_gate_that_has_failed(project, keys, turns):
    assert kill_and_resume(project, start(project, {"id": "a", **keys})) == ({"a": "failed"}, turns)


@pytest.mark.parametrize("check", [PYTHON, JUDGE])
def test_a_gate_that_calls_out_is_graded_once_and_before_an_outage(project, clock, check):
    turns = [{"input": "'no'", "checks": [check]}, {"input": "busy_once()"}]
    write(project, {"id": "errored", "turns": turns}, {"id": "passed", "turns": turns})
    assert project.check(None).verdicts == {"errored": "errored", "passed": "passed"}
    assert len(project.read("ledger").split()) == 4
    assert check is PYTHON or len(project.read("judged").split()) == 2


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
