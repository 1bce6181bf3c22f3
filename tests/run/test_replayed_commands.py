import sys

from support.project import case, manifest

SCRIPT = 'import json, sys; print(json.dumps({"score": json.load(sys.stdin)["reply"] == "%s"}))'


def test_an_edited_command_with_no_world_grades_stored_trials(project):
    check = {"command": [sys.executable, "check.py"]}
    cases = manifest(case("passed", "yes", check), case("failed", "no", check))
    project.write("check.py", SCRIPT % "no")
    assert project.check(cases, report="first.json").verdicts == {"passed": "failed", "failed": "passed"}
    project.write("check.py", SCRIPT % "yes")
    project.check(cases, "--replay", "first.json").assert_ids_are_verdicts()
