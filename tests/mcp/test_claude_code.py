"""The recipe of docs/reference/mcp.md, on the real program. `make test-agents` installs it."""

import os
import re
import shutil

import pytest
import yaml
from coding_agents.scripted import scripted, with_http_1_1
from coding_agents.test_recipes import PROGRAMS, QUIET
from support.project import ROOT, case, manifest

pytestmark = pytest.mark.agents

ORDER = {"order_id": "123"}
CALLS = {"look": ("mcp__shop__lookup_order", ORDER), "refund": ("mcp__shop__issue_refund", ORDER)}


@pytest.mark.parametrize("observe", [False, True])
def test_claude_code_as_the_client(project, serve, observe):
    recipe = re.search(
        r"(?s)For Claude Code:\s+```yaml\n(.*?)```", (ROOT / "docs/reference/mcp.md").read_text("utf-8")
    )[1]
    shutil.copy(ROOT / "examples/mcp/server.mjs", project.root)
    env = dict.fromkeys(os.environ) | dict.fromkeys(QUIET.split(), "1")
    env |= {"HOME": str(project.root), "PATH": os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])}
    env |= {"ANTHROPIC_API_KEY": "dummy-key", "ANTHROPIC_BASE_URL": with_http_1_1(serve(scripted(CALLS))).url}
    once = {"with": ORDER, "times": 1, "failed": False}
    looked = {"tool_called": "lookup_order", "result": "lost in the post", **once}
    cases = (
        case("passed/real", "Please look now.", looked, {"tool_not_called": "issue_refund"}),
        case("passed/faked", "Please refund now.", {"tool_called": "issue_refund", "result": "done", **once}),
    )
    target = yaml.safe_load(recipe)["target"] | {"observe": observe}
    outcome = project.check(manifest(*cases, target=target, fakes={"issue_refund": {"returns": "done"}}), env=env)
    outcome.assert_ids_are_verdicts()
    assert [len(outcome.run(id)["tool_calls"]) for id in outcome.cases] == [1, 1]
