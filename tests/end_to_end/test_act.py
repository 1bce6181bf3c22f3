"""The composite action and the example workflows, under act. Artifacts go to the stand-in's store."""

import re
import shutil
import subprocess
import sys

import pytest
from support.gitea import free_port
from support.github import TOKEN
from support.project import ROOT, clean_environment, program

STUB = """
name: stub
inputs: {{name: {{}}, path: {{}}, overwrite: {{}}, pattern: {{}}}}
runs:
  using: composite
  steps:
    - shell: bash
      env: {{NAME: "${{{{ inputs.name }}}}", FOLDER: "${{{{ inputs.path }}}}"}}
      run: {}
"""
UPLOAD = 'mkdir -p "$STORE" && cp -r "$FOLDER" "$STORE/$NAME"'
DOWNLOAD = 'cp -r "$STORE" "$FOLDER"'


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
        self.github.head = self.git("rev-parse", "HEAD")
        return self.github.head

    def run(self, event, **env):
        store = self.github.add_run(self.github.head, event=event)
        env = self.offline | env | {"GITHUB_API_URL": self.github.server.url, "STORE": store, "VIRTUAL_ENV": ""}
        env["GITHUB_GRAPHQL_URL"] = self.github.server.url + "/graphql"
        command = [
            self.act,
            event,
            "-P",
            "ubuntu-latest=-self-hosted",
            "-e",
            self.github.event(event),
            "-s",
            f"GITHUB_TOKEN={TOKEN}",
        ]
        command += ["--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"]
        command += ["--action-cache-path", self.project.root / "act"]
        command += [f"--env={name}={value}" for name, value in env.items()]
        command += [f"--local-repository={name}={folder}" for name, folder in self.actions.items()]
        environment = clean_environment() | {
            "XDG_CONFIG_HOME": str(self.project.root),
            "XDG_CACHE_HOME": str(self.project.root),
        }
        environment["PATH"] = f"{sys.base_prefix}/bin:{environment['PATH']}"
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


def test_baseline_then_red_then_green(runner, github):
    state = "echo \"$PATH $(command -v python3) $(python3 -c 'import sys; print(sys.prefix)')\""
    steps = f"      - run: {state} > before\n      - id: evals\n        uses: OWNER"
    after = f"""      - if: always()
        run: |
          {state} | diff - before
          test -s "${{{{ steps.evals.outputs.report }}}}"
          echo "untouched, passed=${{{{ steps.evals.outputs.passed }}}}"
"""
    agent, manifest = (runner.repository / "examples/support" / name for name in ("agent.py", "evals.yaml"))
    manifest.write_text("pass_rate: baseline\n" + manifest.read_text())
    github.base = runner.commit(example("support/workflow.yml").replace("      - uses: OWNER", steps) + after)
    assert runner.run("push").returncode == 0 and github.ours == []

    sound = agent.read_text()
    agent.write_text(sound.replace("if not verified and", "if False and"))
    runner.commit()
    red = runner.run("pull_request")
    assert red.returncode == 1 and "| untouched, passed=false" in red.stdout
    [comment] = github.ours
    assert "1 newly broken" in comment and f"`main at {github.base[:7]}`" in comment
    assert (
        "| `Verification is required before I can refund order 123.` | `I have refunded $40 for order 123.` |"
        in comment
    )

    agent.write_text(sound)
    runner.commit()
    green = runner.run("pull_request")
    assert green.returncode == 0 and "| untouched, passed=true" in green.stdout
    assert [(comment["id"], comment["body"].split("\n")[1]) for comment in github.comments] == [
        (1, "### ✅ Passed: 7 cases")
    ]


def test_agent_served_by_an_earlier_step(runner, github):
    port = free_port()
    workflow = example("http/workflow.yml").replace("> server.log 2>&1 &", f"{port} > server.log 2>&1 & echo $! > pid")
    runner.commit(workflow + '      - if: always()\n        run: kill "$(cat pid)"\n')
    assert runner.run("pull_request", AGENT_URL=f"http://127.0.0.1:{port}").returncode == 0
    assert "Passed: 2 cases" in github.ours[0]


def test_shards(runner, github):
    github.base = runner.commit(example("workflows/shards.yml"))
    assert runner.run("push").returncode == 0 and len(github.artifacts()) == 3
    runner.commit()
    assert runner.run("pull_request", BREAK_REFUND_POLICY=1).returncode == 1
    [comment] = github.ours
    assert "Failed: 1 of 7 cases (1 newly broken)" in comment


def test_actionlint():
    workflows = [
        *ROOT.glob("examples/*/*.yml"),
        *ROOT.glob(".github/workflows/*"),
        ROOT / "ci_eval/cli/starter/workflow.yml",
    ]
    done = subprocess.run([program("actionlint"), *workflows], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(workflows)) == (0, "", 8)
