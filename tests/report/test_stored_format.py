"""Users keep reports as baselines. Never write these fixtures again: add a folder for a new format."""

import json
import shutil
from pathlib import Path

import pytest

from ci_eval.report import storage

VERSIONS = sorted(Path(__file__).with_name("stored").iterdir())


def holds(found, stored):
    if isinstance(stored, dict):
        return all(key in found and holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_opens_whole_as_a_baseline_and_for_replay(project, folder):
    stored = json.loads((folder / "stored.json").read_bytes())
    assert holds(json.loads(storage.render(storage.read(folder / "stored.json"))), stored)

    shutil.copytree(folder, project.root, dirs_exist_ok=True)
    compared = project.check(None, "--baseline", "stored.json")
    ran = {case["id"]: case for case in stored["cases"] if case["trials"]}
    assert compared.code == 0 and {id: compared.cases[id]["before"]["trials"] for id in ran} == dict.fromkeys(ran, 4)
    assert {compared.cases[id]["change"] for id in ran} == {"same"}

    replayed = project.check(None, "--replay", "stored.json", "--repeat", "4", "--all-trials")
    assert {id: replayed.cases[id]["trials"] for id in ran} == {id: case["trials"] for id, case in ran.items()}
