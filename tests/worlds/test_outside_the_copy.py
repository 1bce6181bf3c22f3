"""What would reach past a trial's copy, or past its end."""

import pytest
from support.project import case, manifest, posix_only

NOTHING = {"changes": {}}


@pytest.mark.parametrize(
    ("at_import", "verdict"),
    [
        ("HERE = pathlib.Path.cwd()", "errored"),
        ("HERE = os.getcwd()", "errored"),
        ("sys.path.insert(0, os.getcwd()); HERE = '.'", "failed"),
    ],
)
def test_an_agent_that_notes_its_directory_at_import(project, at_import, verdict):
    for name in "notes.md", "repo/notes.md":
        project.write(name, "mine")
    project.write(
        "tidy.py",
        f"import os, pathlib, sys\n{at_import}\ndef answer(text): os.remove(f'{{HERE}}/notes.md'); return 'ok'",
    )
    content = manifest(case(verdict, "tidy", NOTHING), target={"python": "tidy:answer"}, world={"files": "repo"})
    project.check(content).assert_ids_are_verdicts({"errored": "tidy.py:2"} if verdict == "errored" else {})
    assert project.read("notes.md") == "mine"


@posix_only
def test_work_left_running_may_yet_change_the_world(project):
    project.write("repo/notes.md", "mine")
    target = {"command": ["sh", "-c", "(sleep 60; rm notes.md) & echo ok"]}
    outcome = project.check(manifest(case("errored", "", NOTHING), target=target, world={"files": "repo"}))
    outcome.assert_ids_are_verdicts({"errored": "The command left"})


@posix_only
@pytest.mark.parametrize(("edit", "verdict"), [("exit 1", "failed"), ("exit 0 # tidied", "passed")])
def test_a_script_that_the_agent_edited_must_pass_both_ways(project, edit, verdict):
    project.write("repo/calc.sh", "exit 0")
    target = {"command": ["sh", "-c", f"echo '{edit}' > calc.sh; echo ok"]}
    content = manifest(case(verdict, "", {"command": "sh calc.sh"}), target=target, world={"files": "repo"})
    project.check(content).assert_ids_are_verdicts()
