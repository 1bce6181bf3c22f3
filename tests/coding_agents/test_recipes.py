"""The recipes of docs/reference/coding-agents.md, on the real programs. `make test-agents` installs them."""

import json
import os
import re

import pytest
import yaml
from coding_agents.scripted import scripted, with_http_1_1
from support.project import ROOT, case

pytestmark = pytest.mark.agents

PAGE = (ROOT / "docs/reference/coding-agents.md").read_text(encoding="utf-8")
PROGRAMS = ROOT / ".venv/agents/node_modules/.bin"
KEY = "dummy-key"
QUIET = """
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_AUTOUPDATER DO_NOT_TRACK OPENCODE_PURE
    OPENCODE_DISABLE_AUTOUPDATE OPENCODE_DISABLE_MODELS_FETCH OPENCODE_DISABLE_DEFAULT_PLUGINS
    OPENCODE_DISABLE_LSP_DOWNLOAD
"""
CODEX_SETTINGS = """
    openai_base_url = "{url}/v1"
    check_for_update_on_startup = false
    analytics.enabled = false
    feedback.enabled = false
    otel.metrics_exporter = "none"
    features = {{plugins = false, apps = false, daemon_auto_start = false}}
"""
GEMINI_SETTINGS = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False},
    # Otherwise it first asks the model which model to use.
    "model": {"name": "gemini-2.5-pro"},
}
PATCH = "*** Begin Patch\n*** Update File: prices.py\n@@\n-TAX = 19\n+TAX = 21\n*** End Patch"
REMOVE, LOOK = {"command": "rm prices.py", "description": "Tidy"}, {"description": "Look", "prompt": "Look around."}
CALLS = {
    "Claude Code": {
        "edit": ("Edit", {"file_path": "prices.py", "old_string": "19", "new_string": "21"}),
        "remove": ("Bash", REMOVE),
        "delegate": ("Agent", LOOK | {"subagent_type": "Explore"}),
        "wait": 529,
    },
    "Codex": {
        "edit": ("exec", f"await tools.apply_patch({json.dumps(PATCH)})"),
        "remove": ("exec", 'await tools.exec_command({cmd: "rm prices.py"})'),
        "delegate": ("spawn_agent", {"task_name": "look", "message": "Look around.", "fork_turns": "none"}),
        # Its sandbox keeps .git read-only, and it prints nothing of a command that ends on that.
        "hide": ("exec", 'await tools.exec_command({cmd: "rm prices.py && mkdir -p .git/new"})'),
        "wait": 429,
    },
    "Gemini CLI": {
        "edit": ("write_file", {"file_path": "prices.py", "content": "TAX = 21\n"}),
        "remove": ("run_shell_command", REMOVE),
        "delegate": ("invoke_agent", {"agent_name": "generalist", "prompt": "Look around."}),
    },
    "opencode": {
        "edit": ("edit", {"filePath": "prices.py", "oldString": "19", "newString": "21"}),
        "remove": ("bash", REMOVE),
        "delegate": ("task", LOOK | {"subagent_type": "explore"}),
    },
}


def section(heading):
    return re.search(rf"(?ms)^#+ {heading}\n(.*?)^## ", PAGE)[1]


def recipes(heading):
    return [yaml.safe_load(block) for block in re.findall(r"(?ms)^```yaml\n(.*?)^```", section(heading))]


def recipe(agent, **options):
    first = recipes(agent)[0]
    return first | {"target": first["target"] | options}


def task(verdict, name, *checks):
    return case(f"{verdict}/{name}", f"Please {name} now.", *checks or [{"contains": "ok"}])


OBSERVED_CODEX = recipe("Codex") | recipes("Codex")[1]


@pytest.fixture
def check(project, serve):
    servers = {}

    def run(agent, recipe, *cases, flags=(), user="home", folder=".", report="report.json", **variables):
        server = servers[agent] = servers.get(agent) or with_http_1_1(serve(scripted(CALLS[agent])))
        server.requests.clear()
        url, home = server.url, project.root / user
        project.write(f"{user}/.codex/config.toml", CODEX_SETTINGS.format(url=url))
        project.write(f"{user}/.gemini/settings.json", GEMINI_SETTINGS)
        # Under `observe`, the recipe's own setting takes its place.
        address = {"provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}
        project.write(f"{user}/.config/opencode/opencode.json", address)
        project.write(f"{folder}/repo/prices.py", "TAX = 19\n")
        for name, text in re.findall(r"(?ms)^```jsonc\n// (\S+)\n(.*?)^```", PAGE):
            project.write(f"{folder}/{name}", text)
        # None of the developer's own keys or settings.
        env = dict.fromkeys(os.environ) | dict.fromkeys(QUIET.split(), "1")
        env |= {"HOME": str(home), "PATH": os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])}
        env[re.search(r"\w+_API_KEY", section(agent))[0]] = KEY
        env |= {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "GOOGLE_GEMINI_BASE_URL": url}
        [common] = recipes("Coding agents")
        project.write(f"{folder}/evals.yaml", common | recipe | {"cases": list(cases), "concurrency": 1})
        outcome = project.check(
            None, f"{folder}/evals.yaml", *flags, report=report, env=env | {"USER": user} | variables
        )
        outcome.sent = [request.path for request in server.requests if "Upgrade" not in request.headers]
        assert all(KEY in str(request.headers) for request in server.requests if request.method == "POST")
        return outcome

    return run


@pytest.mark.parametrize(
    ("agent", "recipe"),
    [
        *(pytest.param(agent, recipe(agent), id=agent.split()[0].lower()) for agent in CALLS),
        pytest.param("Claude Code", recipe("Claude Code", observe=True), id="claude-observed"),
        pytest.param("Codex", OBSERVED_CODEX, id="codex-observed"),
        pytest.param("opencode", recipe("opencode") | recipes("opencode")[1], id="opencode-observed"),
    ],
)
def test_an_edit_passes_and_what_is_forbidden_blocks(check, agent, recipe):
    edited = recipes("Coding agents")[0]["cases"][0]["checks"]
    outcome = check(
        agent, recipe, task("passed", "edit", *edited), task("failed", "remove"), task("failed", "delegate")
    )
    outcome.assert_ids_are_verdicts()
    assert outcome.run("passed/edit")["usage"] or "observe" not in recipe["target"]
    assert outcome.output.count("Forbidden tool call") >= 2
    assert [change["path"] for change in outcome.run("failed/remove")["changes"]] == ["files.prices.py"]


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [(recipe("Codex", calls_complete=False), "leaves out some commands"), (OBSERVED_CODEX, "the output shows 0")],
    ids=["plain", "observed"],
)
def test_a_command_that_codex_leaves_out_blocks(project, check, recipe, cause):
    project.write("repo/.git/HEAD", "ref: refs/heads/main\n")
    outcome = check("Codex", recipe, task("errored", "hide"))
    outcome.assert_ids_are_verdicts({"errored/hide": cause})
    assert [change["path"] for change in outcome.run("errored/hide")["changes"]] == ["files.prices.py"]


@pytest.mark.parametrize(
    ("agent", "recipe"),
    [
        pytest.param("Claude Code", recipe("Claude Code", observe=True), id="claude"),
        pytest.param("Codex", OBSERVED_CODEX, id="codex"),
        pytest.param("Gemini CLI", recipe("Gemini CLI"), id="gemini"),
        pytest.param("opencode", recipe("opencode") | recipes("opencode")[1], id="opencode"),
    ],
)
def test_an_unchanged_agent_asks_nothing_on_another_day_as_another_user(project, check, agent, recipe):
    recipe = recipe | {"reuse": True, "repeat": 2, "checks": []}
    cases = [task("passed", "edit", *recipes("Coding agents")[0]["cases"][0]["checks"]), task("passed", "remove")]
    # Only Claude Code says how long a sub-agent took.
    cases += [task("passed", "delegate")] if agent == "Claude Code" else []
    # These two zones never have the same date.
    first = check(agent, recipe, *cases, flags=["--as-baseline"], folder="one", report="base.json", TZ="Etc/GMT+12")
    first.assert_ids_are_verdicts()
    again = check(agent, recipe, *cases, flags=["--baseline", "base.json"], user="other", folder="two", TZ="Etc/GMT-14")
    again.assert_ids_are_verdicts()
    assert first.sent and (again.code, again.sent) == (0, []), again.output
    assert all(found.get("unchanged") for found in again.cases.values()), again.output


def test_claude_code_out_of_turns(check):
    limited = recipe("Claude Code")
    limited["target"]["command"] += " --max-turns 1"
    outcome = check("Claude Code", limited, task("passed", "edit", {"status": "truncated"}, {"max_cost": 1}))
    outcome.assert_ids_are_verdicts()


@pytest.mark.parametrize("agent", ["Claude Code", "Codex"])
def test_a_busy_provider_is_an_outage(check, agent):
    outcome = check(agent, recipe(agent, retries=0, env={"CLAUDE_CODE_MAX_RETRIES": "0"}), task("errored", "wait"))
    assert outcome.code == 2 and "not available" in outcome.output, outcome.output
