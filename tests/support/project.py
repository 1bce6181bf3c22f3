"""A user's project in a scratch folder, and ci-eval run there as a real process."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from support import clock, warm

ROOT = Path(__file__).resolve().parents[2]
ECHO = {"python": "agent:echo"}
OK = {"exact": "ok"}
# How ci-eval words a fault of its own or of the machine, which is no evidence about the agent.
OUR_FAULTS = (
    "The check could not run",
    "The agent could not be called",
    "hook on the agent's framework failed",
    "Could not start",
    "Importing it",
    "could not be forked",
    "was not up on port",
    "The run has ended",
    "was interrupted",
    "timed out",
)
# A slip in our worker or in a test's agent arrives as a crash like any other.
SLIPS = r"\b(Attribute|Import|Index|Key|ModuleNotFound|Name|Syntax|Type|UnboundLocal)Error"
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals or programs")


def case(id, input, *checks, **keys):
    return {"id": id, "input": input, "checks": list(checks), **keys}


def manifest(*cases, target=ECHO, **keys):
    return {"target": target, **keys, "cases": list(cases)}


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def clean_environment():
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "INPUT_"))}
    return environment | {"VIRTUAL_ENV": sys.prefix, "PYTHONIOENCODING": "utf-8"}


def _environment(changes):
    return {name: value for name, value in (clean_environment() | (changes or {})).items() if value is not None}


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Outcome:
    def __init__(self, process, report):
        try:
            self.stdout, self.stderr = (
                data.decode().replace("\r\n", "\n") for data in process.communicate(timeout=120)
            )
        finally:
            process.kill()
        self.code, self.output = process.returncode, self.stdout + self.stderr
        assert "Traceback (most recent" not in self.stderr and "which is a bug" not in self.output, self.output
        self.report = json.loads(report.read_bytes()) if report and report.exists() else None
        self.cases = {case["id"]: case for case in self.report["cases"]} if self.report else {}
        self.verdicts = {id: case["verdict"] for id, case in self.cases.items()}

    def run(self, id):
        assert id in self.cases, self.output
        return self.cases[id]["trials"][0]["run"]

    def troubles(self, id):
        """What went wrong in a case's trials: their errors, and why checks could not be evaluated."""
        trials = self.cases[id]["trials"]
        errors = [trial["run"]["error"] for trial in trials if trial["run"]["error"]]
        return errors + [check["message"] for trial in trials for check in trial["checks"] if check.get("error")]

    def assert_ids_are_verdicts(self, causes=None):
        """Each case's id starts with its verdict. `causes` gives, by id, words that its `troubles` must have.

        A fault of ours, a slip or a timeout satisfies no id, unless its cause says so or its input is to hang.
        """
        assert self.verdicts, self.output
        assert {id: verdict for id, verdict in self.verdicts.items() if not id.startswith(verdict)} == {}, self.output
        causes = causes or {}
        for id, cause in causes.items():
            assert any(cause in trouble for trouble in self.troubles(id)), f"{id} lacks {cause!r}: {self.troubles(id)}"
        for id, found in self.cases.items():
            hangs = any(re.search(r"\b(hang|stall)\(", str(trial["run"]["input"])) for trial in found["trials"])
            for trouble in self.troubles(id):
                is_named = (id in causes and causes[id] in trouble) or (hangs and "timed out" in trouble)
                is_suspect = re.search("|".join([*OUR_FAULTS, SLIPS]), trouble)
                assert is_named or not is_suspect, f"{id} has a cause that the test does not name: {trouble}"


class Project:
    def __init__(self, root):
        self.root = Path(root)
        shutil.copy(Path(__file__).with_name("agent.py"), self.root)

    def write(self, name, content):
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=1).encode())
        return path

    def write_lines(self, name, values):
        return self.write(name, "".join(json.dumps(value) + "\n" for value in values).encode())

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def has(self, name):
        return (self.root / name).exists()

    def start(self, *arguments, env=None, **options):
        """Always in a new interpreter."""
        env = _environment(env)
        return subprocess.Popen(
            [*(warm.LAUNCHER if clock.VARIABLE in env else [sys.executable, "-P", "-m", "ci_eval"]), *arguments],
            **{"cwd": self.root, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
            stdin=subprocess.DEVNULL,
            env=env,
        )

    def cli(self, *arguments, report=None, env=None, **options):
        if not options and warm.can_run(arguments, variables := _environment(env)):
            process = warm.Fork(arguments, self.root, variables)
        else:
            process = self.start(*arguments, env=env, **options)
        return Outcome(process, report and self.root / report)

    def check(self, content=None, *arguments, report="report.json", **options):
        if content is not None:
            self.write("evals.yaml", content)
        return self.cli("check", "--json", report, *arguments, report=report, **options)
