"""Users keep reports as baselines. Never write these fixtures again: add a folder for a new format."""

import json
import shutil
from pathlib import Path

import pytest

from ci_eval.model.results import BLOCKING
from ci_eval.store import report_files

VERSIONS = sorted(Path(__file__).with_name("stored").iterdir())


def holds(found, stored):
    if isinstance(stored, dict):
        return all(key in found and holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, project):
    shutil.copytree(request.param, project.root, dirs_exist_ok=True)
    return json.loads(project.read("stored.json"))


def ran(report):
    return {case["id"]: case for case in report["cases"] if case["trials"]}


def grades(case):
    """What was decided. Messages may be reworded."""
    keys = "name", "passed", "score", "error", "always", "turn"
    return [(t["verdict"], [[check.get(key) for key in keys] for check in t["checks"]]) for t in case["trials"]]


def test_opens_whole(project, stored):
    assert holds(json.loads(b"".join(report_files.render(report_files.read(project.root / "stored.json")))), stored)


def test_serves_as_a_baseline(project, stored):
    compared = project.check(None, "--baseline", "stored.json")
    assert compared.code == int(not stored["passed"])
    for id, case in ran(stored).items():
        assert compared.cases[id].get("unchanged", False) == ("answers" in case["trials"][0])
        assert compared.cases[id]["before"]["trials"] == 4
        assert compared.cases[id]["change"] == ("still_failing" if case["verdict"] in BLOCKING else "same")


def test_replays_to_the_same_grades(project, stored):
    replayed = project.check(None, "--replay", "stored.json", "--repeat", "4", "--all-trials")
    for id, case in ran(stored).items():
        assert grades(replayed.cases[id]) == grades(case), id
        assert holds([t["run"] for t in replayed.cases[id]["trials"]], [t["run"] for t in case["trials"]])


def test_publishes(project, stored):
    outcome = project.cli("publish", "stored.json", env={"GITHUB_STEP_SUMMARY": str(project.root / "summary.md")})
    assert outcome.code == 0 and all(f"`{case['id']}`" in project.read("summary.md") for case in stored["cases"])
