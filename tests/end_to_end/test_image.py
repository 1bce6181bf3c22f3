"""The Dockerfile, built with buildah on a stand-in base: Debian with Python, from debootstrap. It needs root."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.project import ROOT, program

RUNNER = 1001


@pytest.mark.image
def test_image_runs_an_example_and_the_action(tmp_path, source, offline, github):
    def buildah(*arguments):
        storage = "--root", tmp_path / "root", "--runroot", tmp_path / "run", "--storage-driver", "vfs"
        command = [program("buildah"), *storage, *arguments]
        return subprocess.check_output(command, env=os.environ | {"BUILDAH_ISOLATION": "chroot"}, text=True).strip()

    # Kept between runs, since it is the only step that needs a network.
    debian = Path(tempfile.gettempdir(), "ci-eval-debian")
    if not (debian / "usr/bin/python3").exists():
        subprocess.run(
            [program("debootstrap"), "--variant=minbase", "--include=python3-venv", "bookworm", debian], check=True
        )
    base = buildah("from", "scratch")
    buildah("add", base, debian, "/")
    buildah("add", base, offline["PIP_FIND_LINKS"], "/wheels")
    buildah(
        "config", "--env=PIP_NO_INDEX=1", "--env=PIP_FIND_LINKS=/wheels", "--env=PATH=/usr/local/bin:/usr/bin", base
    )
    buildah("commit", base, "localhost/base")
    buildah("bud", "--pull-never", "--build-arg", "BASE=localhost/base", "-t", "localhost/ci-eval", source)

    workspace = github.project.root / "workspace"
    shutil.copytree(ROOT / "examples/support", workspace)
    env = github.env() | {
        "GITHUB_EVENT_PATH": "/github/workspace/event.json",
        "GITHUB_OUTPUT": "/github/workspace/outputs",
    }
    env |= {"INPUT_GITHUB-TOKEN": env.pop("GITHUB_TOKEN"), "GITHUB_STEP_SUMMARY": ""}
    shutil.copy(github.project.root / "event.json", workspace)
    for path in workspace, *workspace.rglob("*"):
        os.chown(path, RUNNER, RUNNER)
    run = ["run", "-v", f"{workspace}:/github/workspace", "--workingdir", "/github/workspace"]
    run += [
        *(f"--env={name}={value}" for name, value in env.items()),
        buildah("from", "--pull-never", "localhost/ci-eval"),
        "--",
        *json.loads(buildah("inspect", "--type", "image", "localhost/ci-eval"))["OCIv1"]["config"]["Entrypoint"],
    ]
    assert buildah(*run, "check", "--junit", "junit.xml").endswith("Passed: 7 cases")
    # As GitLab starts a job.
    assert buildah(*run, "sh", "-c", "ci-eval --version").startswith("ci-eval, version")
    buildah(*run, "action", "--into", "ci-eval-report")
    assert {path.stat().st_uid for path in workspace.rglob("*")} == {RUNNER}
    outputs = dict(line.split("=") for line in (workspace / "outputs").read_text().splitlines())
    assert "Passed: 7 cases" in github.ours[0] and (workspace / outputs["report"]).is_file()
