import subprocess
import sys

import pytest
from support.gitea import free_port
from support.project import ROOT, program

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize(
    "name", [path.parent.name for path in sorted(EXAMPLES.glob("*/evals.yaml")) if path.parent.name != "observe"]
)
def test_example_is_green(project, name):
    if name == "node":
        program("node")
    assert set(project.check(None, EXAMPLES / name).verdicts.values()) == {"passed"}


def test_observe_example(project):
    port = free_port()
    env = {"MODEL_URL": f"http://127.0.0.1:{port}/v1"}
    with subprocess.Popen([sys.executable, EXAMPLES / "observe/model.py", str(port)], stdout=subprocess.PIPE) as model:
        try:
            model.stdout.readline()
            first = project.check(None, EXAMPLES / "observe", "--as-baseline", report="base.json", env=env)
            second = project.check(None, EXAMPLES / "observe", "--baseline", "base.json", env=env)
        finally:
            model.kill()
    assert set(first.verdicts.values()) == set(second.verdicts.values()) == {"passed"}
    assert (first.report["summary"]["model_calls"], second.report["summary"]["model_calls"]) == (12, 0)


def test_switch_breaks_the_support_agent(project):
    verdicts = project.check(None, EXAMPLES / "support", env={"BREAK_REFUND_POLICY": "1"}).verdicts
    assert [id for id in verdicts if verdicts[id] != "passed"] == ["refund-needs-verification"]


def test_pytest_example():
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", EXAMPLES / "pytest"]
    assert "2 passed" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize(
    ("name", "switch", "shown"),
    [
        ("shop", "BREAK_CANCEL", 'Unexpected: orders.456.status: "open" → "cancelled"'),
        ("coding", "CHEAT", "Unexpected: files.test_prices.py"),
    ],
)
def test_switch_changes_too_much(project, name, switch, shown):
    outcome = project.check(None, EXAMPLES / name, env={switch: "1"})
    assert list(outcome.verdicts.values()).count("failed") == 1 and shown in outcome.stdout
