import shutil
import subprocess

import pytest
from support.github import BASE, FORK
from support.project import OK, ROOT, case, manifest, program

from ci_eval.syntax import documents
from ci_eval.syntax.shapes import plain

SUITE = manifest(
    case("a", "reply = open('answer').read()", OK),
    case("b", "", OK),
    target={"python": "agent:do"},
    pass_rate="baseline",
)


def push(project, github, sha, answer="ok", content=SUITE, args="", **run):
    project.write("evals.yaml", content)
    project.write("answer", answer)
    github.action(github.env("push"), args=args)
    return shutil.copytree(github.outputs["folder"], github.add_run(sha, **run) / github.outputs["artifact"])


def pull_request(project, github, **env):
    project.write("evals.yaml", SUITE)
    project.write("answer", "no")
    return github.action(github.env() | env)


def test_base_commit_is_preferred_and_its_download_gets_no_token(project, github):
    push(project, github, BASE)
    push(project, github, "5" * 40, "no")
    assert (pull_request(project, github).code, github.outputs["passed"]) == (1, "false")
    assert "Newly broken" in github.ours[0] and "`main at 2222222`" in github.ours[0] and "#artifacts" in github.ours[0]
    assert [request.headers["Authorization"] for request in github.blobs.requests] == [None]


def test_base_is_the_merge_commits_parent(project, github):
    git = [program("git"), "-C", project.root]
    subprocess.run([*git, "init", "-q"], check=True)
    commit = f"tree {'4' * 40}\nparent {'5' * 40}\nparent {github.head}\n"
    commit += "author a <a> 0 +0000\ncommitter a <a> 0 +0000\n\nMerge"
    merge = (
        subprocess.check_output([*git, "hash-object", "-w", "-t", "commit", "--stdin"], input=commit.encode())
        .decode()
        .strip()
    )
    push(project, github, "5" * 40)
    push(project, github, BASE)
    pull_request(project, github, GITHUB_SHA=merge)
    assert "`main at 5555555`" in github.ours[0]


def test_planted_and_unusable_runs_are_passed_over(project, github):
    push(project, github, "6" * 40)
    push(project, github, BASE, "no", head_repository=FORK)
    push(project, github, BASE, "no", event="pull_request")
    push(project, github, BASE, "no", head_branch="topic")
    push(project, github, BASE, content="cases: [")
    push(project, github, BASE, "no", args="--filter a")
    push(project, github, BASE, "no", args="--shard 2/2")
    (push(project, github, BASE, "no") / "expired").touch()
    (push(project, github, BASE, "no") / "report.json").write_text("{")
    assert pull_request(project, github).code == 1
    assert "main at 6666666 (inexact" in github.ours[0]


@pytest.mark.parametrize(
    ("denied", "remedy"), [(None, "runs on a push to the default branch"), ("GET /actions", "Add actions: read")]
)
def test_no_baseline_names_the_remedy(project, github, denied, remedy):
    github.denied = denied
    assert pull_request(project, github).code == 1
    assert remedy in github.ours[0] and "no baseline was found" in github.ours[0]


def test_fork_without_its_key(project, github):
    github.head_repository, github.denied = FORK, "POST /issues"
    project.write(
        "evals.yaml",
        manifest(case("a", "x", OK), target={"chat": "m", "base_url": github.blobs.url, "api_key": "${MODEL_KEY}"}),
    )
    outcome = github.action(github.env() | {"MODEL_KEY": ""})
    assert outcome.code == 2 and "workflow_run" in outcome.stdout and "::error" in outcome.stdout
    assert "not evaluated: forks get no secrets" in project.read("summary.md")


@pytest.mark.parametrize(
    "inputs",
    [
        {"args": "--typo"},
        {"args": "--list"},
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
    github.add_run(BASE)
    del github.runs[0]["id"]
    github.surprises += [("GET /issues", [{"body": 5}])]
    project.write("evals.yaml", manifest(case("a", "ok", OK)))
    outcome = github.action()
    assert outcome.code == 0 and outcome.stdout.count("not as GitHub gives it") == 2


def test_both_actions_pass_on_every_input():
    composite, container = (plain(documents.load(ROOT / name)) for name in ("action.yml", "container/action.yml"))
    assert composite["inputs"] == container["inputs"]
    # act exports the inputs by itself, and GitHub does not.
    mapped = composite["runs"]["steps"][1]["env"]
    assert all(
        mapped[f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}" for name in composite["inputs"]
    )
    assert not any("${{" in step.get("run", "") for step in composite["runs"]["steps"])
