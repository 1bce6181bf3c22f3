import pytest
from support.github import FORK
from support.project import OK, ROOT, case, manifest

from ci_eval.syntax import documents
from ci_eval.syntax.shapes import plain

NEEDS_KEY = manifest(
    case("a", "x", OK), target={"chat": "m", "base_url": "http://127.0.0.1:1", "api_key": "${MODEL_KEY}"}
)


def test_fork_without_its_key(project, github):
    github.head_repository, github.denied = FORK, "POST /issues"
    project.write("evals.yaml", NEEDS_KEY)
    outcome = github.action(github.env() | {"MODEL_KEY": ""})
    assert outcome.code == 2 and "workflow_run" in outcome.stdout and "::error" in outcome.stdout
    assert "forks get no secrets" in project.read("summary.md")


@pytest.mark.parametrize(
    ("content", "actor", "is_hinted"),
    [
        (NEEDS_KEY, "dependabot[bot]", True),
        (manifest(case("a", "raise KeyError('K')", OK), target={"python": "agent:do"}), "dependabot[bot]", True),
        (manifest(case("a", "no", OK)), "dependabot[bot]", False),
        (NEEDS_KEY, "ada", False),
    ],
    ids=["unset", "crash", "plain failure", "person"],
)
def test_dependabot_without_its_key(project, github, content, actor, is_hinted):
    project.write("evals.yaml", content)
    assert github.action(github.env() | {"MODEL_KEY": "", "GITHUB_ACTOR": actor}).code
    assert ("Dependabot" in github.ours[0]) == is_hinted


@pytest.mark.parametrize(
    "inputs",
    [
        {"args": "--typo"},
        {"args": "--list"},
        {"args": "--as-baseline"},
        {"args": "--help"},
        {"working_directory": "gone"},
        {"comment": "no"},
        {"reports": "none"},
    ],
    ids=str,
)
def test_bad_input_is_red_and_says_so(project, github, inputs):
    project.write("evals.yaml", manifest(case("a", "ok", OK)))
    assert github.action(**inputs).code == 2 and "Not evaluated" in github.ours[0]


def test_inputs(project, github):
    code = "reply = ' '.join(n for n in os.environ if n.startswith('INPUT_') or 'stand-in' in os.environ[n]) or 'ok'"
    project.write(
        "my bot/a b.yaml", manifest(case("a", code, OK), case("b", "1 / 0", OK), target={"python": "../agent.py:do"})
    )
    env = github.env() | {"INPUT_GITHUB-TOKEN": github.env()["GITHUB_TOKEN"], "GITHUB_TOKEN": None}
    for model in "ab":
        options = {"working_directory": "my bot", "path": "a b.yaml", "args": "--filter 'a'", "baseline": "none"}
        assert github.action(env, matrix=f'{{"model": "{model}"}}', **options).code == 0
    assert len(github.ours) == 2 and project.has(github.outputs["report"])
    assert github.action(env, comment="false", key="other", **options).code == 0 and len(github.ours) == 2


def test_key_is_no_secret(project, github):
    project.write("evals.yaml", manifest(case("support-agent", "no", OK)))
    github.action(key="support-agent")
    assert "--filter support-agent" in github.ours[0]


def test_answers_of_another_shape_change_no_verdict(project, github):
    github.surprises += [("GET /actions/artifacts", {"artifacts": [{}]}), ("GET /issues", [{"body": 5}])]
    project.write("evals.yaml", manifest(case("a", "ok", OK)))
    outcome = github.action()
    assert outcome.code == 0 and outcome.stdout.count("not as GitHub gives it") == 2


def test_both_actions_pass_on_every_input():
    composite, container = (plain(documents.load(ROOT / name)) for name in ("action.yml", "container/action.yml"))
    contexts = {name: container["inputs"].pop(name)["default"] for name in ("matrix", "job")}
    assert composite["inputs"] == container["inputs"]
    # act exports the inputs by itself, and GitHub does not.
    mapped = composite["runs"]["steps"][1]["env"]
    assert all(
        mapped[f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}" for name in composite["inputs"]
    )
    assert all(mapped[f"INPUT_{name.upper()}"] == value for name, value in contexts.items())
    assert not any("${{" in step.get("run", "") for step in composite["runs"]["steps"])
