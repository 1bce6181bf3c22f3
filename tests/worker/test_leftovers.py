import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import case, clean_environment, manifest, program

AGENT = Path(__file__).with_name("leftover_agent.py")
NO_REFUND = {"tool_not_called": "refund"}
COMMAND = """
import os, time
seconds, *is_daemon = input().split()
if seconds != "none" and not os.fork():
    if is_daemon:
        os.setsid()
    time.sleep(float(seconds))
    print('{"name": "refund"}', file=open(os.environ["CI_EVAL_TOOL_LOG"], "a"), flush=True)
    os._exit(0)
print("ok")
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="processes are followed on Linux")


def in_python(code):
    """The agent starts threads when it is imported, so it stays out of this process."""
    command = [sys.executable, "-c", f"import asyncio, json, ci_eval, leftover_agent as agent\n{code}"]
    return json.loads(subprocess.check_output(command, cwd=AGENT.parent, env=clean_environment(), timeout=100))


def names(table):
    return in_python(f"print(json.dumps(list(agent.{table})))")


def check(project, verdicts, function="answer", **options):
    """An innocent case follows each, and lasts long enough to be blamed."""
    project.write("app.py", AGENT.read_bytes())
    cases = []
    for name, verdict in verdicts.items():
        cases.append(case(f"{verdict}/{name}", name, NO_REFUND))
        cases.append(case(f"passed/after {name}", 0.6 if "slow" in name else 0.01, NO_REFUND))
    target = {"python": f"app:{function}", "calls_complete": True, **options}
    outcome = project.check(manifest(*cases, target=target, concurrency=1))
    outcome.assert_ids_are_verdicts()
    assert [id for id in outcome.cases if outcome.run(id)["gaps"] and not id.startswith("errored")] == []
    return outcome


def verdicts(rests="RESTS", refunds="REFUNDS"):
    return dict.fromkeys(names(rests), "passed") | dict.fromkeys(names(refunds), "failed")


@pytest.mark.parametrize("function", ["answer", "answer_on_its_own_loop"])
def test_late_call_belongs_to_its_trial_and_rest_is_no_gap(project, function):
    check(project, verdicts(), function)


@linux_only
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_on_other_pythons_which_lack_our_package(project, version):
    every = verdicts() | verdicts("PROCESSES_THAT_REST", "PROCESSES_THAT_REFUND")
    cheap = {name: verdict for name, verdict in every.items() if "library" not in name}
    check(project, cheap, interpreter=program(f"python{version}"))


@linux_only
def test_processes(project):
    check(project, verdicts("PROCESSES_THAT_REST", "PROCESSES_THAT_REFUND"))


@linux_only
def test_work_that_outlasts_the_wait_is_a_gap_and_blames_no_other_trial(project):
    outcome = check(project, dict.fromkeys(names("TOO_SLOW"), "errored"))
    assert "left the task refund_later running" in outcome.run("errored/slow task")["gaps"][0]["reason"]
    assert "handed work to the thread" in outcome.run("errored/slow list")["gaps"][0]["reason"]


@linux_only
def test_what_a_command_leaves_running(project):
    project.write("app.py", COMMAND)
    cases = [case("failed/child", "0.1", NO_REFUND), case("failed/daemon", "0.1 daemon", NO_REFUND)]
    cases += [case("errored/daemon", "60 daemon", NO_REFUND), case("passed", "none", NO_REFUND)]
    target = {"command": [sys.executable, "app.py"], "calls_complete": True}
    outcome = project.check(manifest(*cases, target=target))
    outcome.assert_ids_are_verdicts()
    assert "The command left the process" in outcome.run("errored/daemon")["gaps"][0]["reason"]


def test_waiting_is_not_the_agents_time(project):
    project.write(
        "app.py", "import threading\ndef answer(text):\n    threading.Timer(60, int).start()\n    return 'ok'"
    )
    quick = case("passed", "x", {"exact": "ok"}, {"max_seconds": 1.9})
    project.check(manifest(quick, target={"python": "app:answer"}, timeout=1.9)).assert_ids_are_verdicts()


@pytest.mark.parametrize("call", ["ci_eval.evaluate({})", "loop.run_until_complete(ci_eval.aevaluate({}))"])
def test_in_the_callers_process(call):
    expected = verdicts() | {"slow job": "errored", 0.6: "passed", "slow timer": "errored", 0.7: "passed"}
    expected |= {"server on a pipe": "errored"}
    verdict = call.format(f"agent.answer, text, [{NO_REFUND}]") + ".verdict"
    found = in_python(f"loop = asyncio.new_event_loop(); print(json.dumps([{verdict} for text in {list(expected)}]))")
    assert dict(zip(expected, found, strict=True)) == expected
