"""Runs a mix through the real command, and keeps all that it left."""

import shutil
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from support.project import Outcome, Project, eventually
from support.server import Server
from truth import canaries
from truth.habits import HABITS, NEW_PROMPT, OLD_PROMPT
from truth.ledger import Facts, Ledger
from truth.manifests import manifest_for
from truth.mixes import Mix
from truth.provider import Provider
from truth.settings import ANSWERS

# It is odd, so that it falls inside a conversation.
CAP = 5
FORMATS = "json", "html", "markdown", "junit"


class Process(NamedTuple):
    # "finished", "capped" or "killed".
    ending: str
    outcome: Outcome
    facts: Facts
    outputs: dict


class Run(NamedTuple):
    """The processes that together gave each case one verdict."""

    name: str
    mix: Mix
    habits: list
    processes: list

    @property
    def facts(self):
        return Facts([entry for process in self.processes for entry in process.facts.entries])

    @property
    def finished(self):
        return [process.outcome for process in self.processes if process.ending == "finished"]

    @property
    def cases(self):
        return {id: case for outcome in self.finished for id, case in outcome.cases.items()}


def runs_of(mix, folder):
    """The first run has none of the mix's ways of running, and the "mixed" one has them all."""
    together = [name for name in mix.habits if not HABITS[name].is_alone]
    runs = _play(mix.plainly, together, folder / "plain")
    if mix != mix.plainly:
        runs += _play(mix, together, folder / "mixed")
    for name in mix.habits:
        if HABITS[name].is_alone:
            runs += _play(mix.plainly, [name], folder / name / "alone")
    return runs


def _play(mix, habits, folder):
    shop, runs, flags = _Shop(folder), [], []
    with closing(shop.provider):
        shop.project.write("evals.yaml", manifest_for(mix, habits, shop.address))
        if mix.meets("reuse"):
            shop.prompt.write_text(OLD_PROMPT)
            runs.append(Run("baseline", mix, habits, [shop.check("base", "finished", "--as-baseline")]))
            flags = ["--baseline", str(shop.reports / "base.json")]
        shop.prompt.write_text(NEW_PROMPT)
        flags += [flag for name, flag in [("file", "--record"), ("blame", "--blame")] if mix.meets(name)]
        parts = [["--shard", "1/2"], ["--shard", "2/2"]] if mix.meets("shards") else [[]]
        processes = []
        for number, part in enumerate(parts):
            # One shard is capped and the other killed, since each has too few cases for both.
            endings = ["capped"] if mix.meets("cap") and part is parts[0] else []
            endings += ["killed"] if mix.meets("kill") and part is parts[-1] else []
            for step, ending in enumerate([*endings, "finished"]):
                processes.append(shop.check(f"part{number}", ending, *flags, *part, *["--resume"][:step]))
        runs.append(Run(folder.name, mix, habits, processes))
        if mix.meets("file"):
            shop.env["OPENAI_API_KEY"] = None
            runs.append(Run("keyless", mix, habits, [shop.check("keyless", "finished")]))
    return runs


class _Shop:
    def __init__(self, folder):
        # Only the agent's own files are in the project, since `--resume` may refuse to go on if those change.
        self.project = Project(shutil.copytree(Path(__file__).with_name("shop"), folder / "project"))
        self.reports, self.truth, temporary = folder / "reports", folder / "truth", folder / "tmp"
        for path in self.reports, self.truth, temporary:
            path.mkdir()
        for name, text in canaries.FOLDER.items():
            self.project.write(f"repo/{name}", text)
        self.project.write(*canaries.SETTINGS_FILE)
        subprocess.run(["git", "init", "-q", self.project.root / "repo"], check=True)
        self.ledger, self.prompt = Ledger(self.truth), self.truth / "prompt"
        self.provider = Server(Provider(self.ledger))
        self.address = f"{self.provider.url}/v1"
        self.env = canaries.VARIABLES | {
            "OPENAI_BASE_URL": self.address,
            "TRUTH_PROVIDER": f"{self.provider.url}/direct/v1",
            "TRUTH_FOLDER": str(self.truth),
            # A killed run cannot remove its temporary files.
            "TMPDIR": str(temporary),
        }

    def check(self, name, ending, *flags):
        reports = [f"--{format}={self.reports / name}.{format}" for format in FORMATS]
        if ending == "capped":
            flags = *flags, f"--max-calls={CAP}"
        arguments, report = ["check", "-v", *reports, *flags], self.reports / f"{name}.json"
        if ending == "killed":
            (self.truth / "kill").touch()
            process = self.project.start(*arguments, env=self.env)
            self._kill(process)
            outcome = Outcome(process, report)
        else:
            outcome = self.project.cli(*arguments, report=report, env=self.env)
        # After a cap or a kill, the journal is among them.
        paths = [*self.reports.rglob("*"), self.project.root / ANSWERS]
        outputs = {path.name: path.read_text(errors="replace") for path in paths if path.is_file()}
        return Process(ending, outcome, self.ledger.take(), outputs | {"the terminal": outcome.output})

    def _kill(self, process):
        eventually(lambda: self.ledger.read().count("waits") or process.poll() is not None, seconds=90)
        assert process.poll() is None, f"The run ended before it could be killed: {process.communicate()}"
        # As when a CI machine is lost, the workers go too. It is stopped first, so that it starts no more.
        parent = psutil.Process(process.pid)
        parent.suspend()
        for member in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        (self.truth / "kill").unlink()
