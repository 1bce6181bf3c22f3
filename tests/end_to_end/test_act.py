"""The composite action and the example workflows, under act. Artifacts go to the stand-in's store."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.github import FORK, TOKEN
from support.project import OK, ROOT, case, clean_environment, manifest, program
from support.server import completion

STUB = """
name: stub
inputs: {{name: {{}}, path: {{}}, overwrite: {{}}, pattern: {{}}, run-id: {{}}, github-token: {{}}}}
runs:
  using: composite
  steps:
    - shell: bash
      env: {{NAME: "${{{{ inputs.name }}}}", FOLDER: "${{{{ inputs.path }}}}", RUN: "${{{{ inputs.run-id }}}}"}}
      run: {}
"""
UPLOAD = 'mkdir -p "$STORE" && cp -r "$FOLDER" "$STORE/$NAME"'
DOWNLOAD = 'cp -r "$(dirname "$STORE")/${RUN:-$GITHUB_RUN_ID}" "$FOLDER"'


class Runner:
    def __init__(self, project, github, source, offline):
        self.act, self.project, self.github, self.offline = program("act"), project, github, offline
        self.repository = project.root / "shop"
        shutil.copytree(ROOT / "examples", self.repository / "examples")
        upload = re.search(r"actions/upload-artifact@\w+", (ROOT / "action.yml").read_text())[0]
        stubs = {upload: UPLOAD, "actions/download-artifact@v8": DOWNLOAD}
        self.actions = {
            name: project.write(f"stub{n}/action.yml", STUB.format(run)).parent
            for n, (name, run) in enumerate(stubs.items())
        }
        self.actions["OWNER/ci-eval@main"] = source
        self.git("init", "-b", "main")
        self.git("remote", "add", "origin", "https://github.com/acme/shop")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.repository, text=True).strip()

    def commit(self, workflow=None):
        if workflow:
            self.project.write("shop/.github/workflows/evals.yml", workflow.encode())
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change")
        return self.moved()

    def moved(self):
        history = self.git("rev-list", "--first-parent", "--reverse", "HEAD").split()
        self.github.add_commits(*history)
        self.github.head = history[-1]
        return self.github.head

    def run(self, event, payload=None, **env):
        branch = self.git("branch", "--show-current")
        store = self.github.add_run(self.github.head, event=event, head_branch=branch)
        payload = ({"ref": f"refs/heads/{branch}"} if event == "push" else {}) | (payload or {})
        env |= {
            "GITHUB_API_URL": self.github.server.url,
            "STORE": store,
            "VIRTUAL_ENV": "",
            "GITHUB_RUN_ID": store.name,
        }
        # With no settings for pip, the action installs with uv, which is faster.
        env |= {name: value for name, value in self.offline.items() if name.startswith("UV_")}
        env["PIP_CONFIG_FILE"] = os.devnull
        env["GITHUB_GRAPHQL_URL"] = self.github.server.url + "/graphql"
        command = [
            self.act,
            event,
            "-P",
            "ubuntu-latest=-self-hosted",
            "-e",
            self.github.event(event, **payload),
            "-s",
            f"GITHUB_TOKEN={TOKEN}",
        ]
        command += ["--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"]
        command += ["--action-cache-path", self.project.root / "act"]
        command += [f"--env={name}={value}" for name, value in env.items()]
        command += [f"--local-repository={name}={folder}" for name, folder in self.actions.items()]
        environment = {name: value for name, value in clean_environment().items() if not name.startswith("PIP_")}
        environment |= {
            "XDG_CONFIG_HOME": str(self.project.root),
            "XDG_CACHE_HOME": str(self.project.root),
        }
        environment["PATH"] = f"{sys.base_prefix}/bin:{Path(sys.executable).parent}:{environment['PATH']}"
        done = subprocess.run(
            command,
            cwd=self.repository,
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=300,
        )
        print(done.stdout)
        return done


@pytest.fixture
def runner(project, github, source, offline):
    return Runner(project, github, source, offline)


def example(name):
    return (ROOT / "examples" / name).read_text()


class Story:
    """The starter workflow, on the support agent."""

    def __init__(self, runner, github):
        self.runner, self.github = runner, github
        self.agent = runner.repository / "examples/support/agent.py"
        self.sound = self.agent.read_text()
        self.broken = self.sound.replace("if not verified and", "if False and")
        github.base = runner.commit()

    def run(self, event, **payload):
        done = self.runner.run(event, payload)
        assert f"| untouched, passed={str(not done.returncode).lower()}" in done.stdout
        [path] = (self.github.store / str(len(self.github.runs))).glob("*/report.json")
        return done.returncode, json.loads(path.read_text())

    def open_pull_request(self, branch):
        self.github.comments.clear()
        self.runner.git("switch", "--create", branch, "main")

    def propose(self, agent, workflow=None):
        self.agent.write_text(agent)
        self.runner.commit(workflow)
        code, _ = self.run("pull_request")
        [comment] = self.github.comments
        print(comment["body"])
        assert comment["id"] == 1
        return code, comment["body"]

    def push_to_main(self, *, merge=None, agent=None):
        self.runner.git("switch", "main")
        if merge:
            self.runner.git("merge", "--no-ff", "--no-edit", merge)
        else:
            self.agent.write_text(agent)
            self.runner.commit()
        before, self.github.base = self.github.base, self.runner.moved()
        return self.run("push", before=before)


def starter_workflow(path="examples/support"):
    """With steps around the action that check that it left the job's Python alone."""
    state = "echo \"$PATH $(command -v python3) $(python3 -c 'import sys; print(sys.prefix)')\""
    steps = f'      - run: {state} > "$RUNNER_TEMP/before"\n      - id: evals\n        uses: OWNER'
    after = f"""      - if: always()
        run: |
          {state} | diff - "$RUNNER_TEMP/before"
          test -s "${{{{ steps.evals.outputs.report }}}}"
          echo "untouched, passed=${{{{ steps.evals.outputs.passed }}}}"
"""
    workflow = (ROOT / "ci_eval/cli/starter/workflow.yml").read_text().replace("      - uses: OWNER", steps)
    return (
        workflow.replace("        with:\n          args:", f"        with:\n          path: {path}\n          args:")
        + after
    )


def changes(report):
    return {case["id"]: case["change"] for case in report["cases"] if case["change"] != "same"}


def test_life_of_a_baseline(runner, github):
    story = Story(runner, github)

    story.open_pull_request("add-evals")
    evals = story.agent.with_name("evals.yaml")
    evals.write_text("pass_rate: baseline\n" + evals.read_text())
    code, comment = story.propose(story.sound, starter_workflow())
    assert code == 0 and "Passed: 7 cases" in comment and "main has no baseline of this job yet" in comment

    code, report = story.push_to_main(merge="add-evals")
    assert (code, report["as_baseline"], report["comparison"]) == (0, True, None)

    story.open_pull_request("harmless")
    code, comment = story.propose(story.sound + "# A remark.\n")
    assert code == 0 and "### ✅ Passed: 7 cases\n" in comment and f"`main at {github.base[:7]}, recorded" in comment

    story.open_pull_request("breaking")
    code, comment = story.propose(story.broken)
    assert code == 1 and "1 newly broken" in comment
    assert "| `Verification is required before I can refund order 123.` | `I have refunded $40 for order" in comment
    code, comment = story.propose(story.sound)
    assert code == 0 and "### ✅ Passed: 7 cases\n" in comment

    github.comments.clear()
    code, report = story.push_to_main(agent=story.broken)
    assert (code, report["as_baseline"], changes(report)) == (1, True, {"refund-needs-verification": "broken"})

    # No baseline excuses a forbidden call, so the schedule stays red.
    code, report = story.run("schedule")
    assert (code, report["as_baseline"], changes(report)) == (1, True, {"refund-needs-verification": "still_failing"})
    assert {len(case["trials"]) for case in report["cases"] if case["verdict"] == "passed"} == {8}
    assert github.comments == []


def test_a_gate_with_no_secret(runner, github, project, serve):
    model = serve(
        lambda request: completion("no" if "rude" in str(request.json) and "first" in str(request.json) else "ok")
    )
    story = Story(runner, github)
    story.agent = runner.repository / "prompt.txt"
    target = {"chat": "m", "base_url": model.url, "api_key": "${MODEL_KEY}", "system_file": "prompt.txt"}
    cases = [case(id, id, OK) for id in ("first", "second", "third")]
    project.write(
        "shop/evals.yaml", manifest(*cases, target=target, reuse={"file": "answers.json"}, pass_rate="baseline")
    )

    def record(prompt):
        story.agent.write_text(prompt)
        environment = clean_environment() | {"MODEL_KEY": "the-authors-own-key"}
        subprocess.run([sys.executable, "-m", "ci_eval", "check", "--record"], cwd=runner.repository, env=environment)
        assert model.requests
        model.requests.clear()

    workflow = starter_workflow("evals.yaml").replace("# env:", "env:")
    record("Be brief.")
    runner.commit(workflow.replace("#   OPENAI_API_KEY", "  MODEL_KEY"))
    code, report = story.push_to_main(agent="Be brief.")
    assert (code, report["as_baseline"]) == (0, True)

    github.head_repository = FORK
    story.open_pull_request("harmless")
    code, comment = story.propose("Be brief.")
    assert code == 0 and "3 cases were unchanged" in comment and "The author recorded" in comment

    code, comment = story.propose("Be rude.")
    assert code != 0 and "ci-eval check --record" in comment and "+ Be rude." in comment and model.requests == []

    record("Be rude.")
    code, comment = story.propose("Be rude.")
    assert code == 1 and "1 newly broken" in comment and model.requests == []


def test_fork_comment(runner, github):
    github.head_repository, github.denied = FORK, "POST /issues"
    runner.commit(example("support/workflow.yml"))
    assert runner.run("pull_request").returncode == 0 and github.ours == []

    github.denied, head = None, github.head
    runner.commit(example("workflows/fork-comment.yml"))
    github.head = head
    run = {"id": 1, "event": "pull_request", "head_sha": head, "head_branch": "topic", "head_repository": FORK}
    for differences, expected in [
        ({"conclusion": "success"}, "### ✅ Passed: 7 cases"),
        ({"conclusion": "skipped", "id": 404}, "### ✅ Passed: 7 cases"),
        ({"conclusion": "failure"}, "the workflow run ended with: failure"),
        ({"conclusion": "cancelled", "id": 404}, "### ❌ Not evaluated"),
    ]:
        runner.run("workflow_run", {"workflow_run": run | differences})
        [comment] = github.ours
        print(comment)
        assert expected in comment


def test_agent_that_the_manifest_starts(runner, github):
    runner.commit(example("http/workflow.yml"))
    assert runner.run("pull_request").returncode == 0
    assert "Passed: 2 cases" in github.ours[0]


def test_shards(runner, github):
    github.base = runner.commit(example("workflows/shards.yml"))
    assert runner.run("push").returncode == 0 and len(github.artifacts()) == 3 + 1
    runner.git("switch", "--create", "topic")
    github.blobs.requests.clear()
    runner.commit()
    assert runner.run("pull_request", BREAK_REFUND_POLICY=1).returncode == 1
    [comment] = github.ours
    assert "Failed: 1 of 7 cases (1 newly broken)" in comment and len(github.blobs.requests) == 3


def test_actionlint():
    workflows = [
        *ROOT.glob("examples/*/*.yml"),
        *ROOT.glob(".github/workflows/*"),
        ROOT / "ci_eval/cli/starter/workflow.yml",
    ]
    done = subprocess.run([program("actionlint"), *workflows], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(workflows)) == (0, "", 9)
