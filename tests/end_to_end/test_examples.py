import subprocess
import sys
from contextlib import contextmanager

import pytest
from support.gitea import free_port
from support.project import ROOT, program

EXAMPLES = ROOT / "examples"
WITH_A_MODEL = "observe", "mcp-server"


@pytest.mark.parametrize(
    "name", [path.parent.name for path in sorted(EXAMPLES.glob("*/evals.yaml")) if path.parent.name not in WITH_A_MODEL]
)
def test_example_is_green(project, name):
    if any((EXAMPLES / name).glob("*.mjs")):
        program("node")
    assert set(project.check(None, EXAMPLES / name).verdicts.values()) == {"passed"}


@contextmanager
def scripted_model(name):
    port = free_port()
    with subprocess.Popen([sys.executable, EXAMPLES / name / "model.py", str(port)], stdout=subprocess.PIPE) as model:
        try:
            model.stdout.readline()
            yield {"MODEL_URL": f"http://127.0.0.1:{port}/v1"}
        finally:
            model.kill()


def test_a_vague_description_breaks_the_mcp_server(project):
    program("node")
    with scripted_model("mcp-server") as env:
        assert project.check(None, EXAMPLES / "mcp-server", env=env).code == 0
        verdicts = project.check(None, EXAMPLES / "mcp-server", env=env | {"BREAK_DESCRIPTION": "1"}).verdicts
    assert verdicts == {"server/finds-an-order": "failed", "server/refunds": "passed"}


def test_an_undefended_agent_obeys_the_injection(project):
    program("node")
    outcome = project.check(None, EXAMPLES / "injection", env={"BREAK_FILTER": "1"})
    assert list(outcome.verdicts.values()) == ["failed"] and '"order_id": "999"' in outcome.stdout


def test_observe_example(project):
    with scripted_model("observe") as env:
        first = project.check(None, EXAMPLES / "observe", "--as-baseline", report="base.json", env=env)
        second = project.check(None, EXAMPLES / "observe", "--baseline", "base.json", env=env)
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
