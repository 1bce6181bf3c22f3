"""What would reach past a trial's copy, or past its end."""

import sys

import pytest
from support.project import OK, case, eventually, is_gone, manifest, posix_only

NOTHING, DO = {"changes": {}}, {"python": "agent:do"}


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


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize(("where", "verdict"), [("None", "errored"), ("'other'", "passed")])
def test_a_process_that_an_agent_starts_at_import(project, where, verdict):
    for name in "notes.md", "other/notes.md":
        project.write(name, "mine")
    shell = f"import subprocess\nshell = subprocess.Popen('sh', stdin=-1, stdout=-1, bufsize=0, cwd={where})\n"
    turn = "def answer(text): shell.stdin.write(b'rm -f notes.md; echo ok\\n'); return shell.stdout.readline().decode()"
    project.write("tidy.py", shell + turn)
    content = manifest(case(verdict, "tidy", NOTHING), target={"python": "tidy:answer"}, world={"files": "repo"})
    project.check(content).assert_ids_are_verdicts({"errored": "it starts sh"} if verdict == "errored" else {})
    assert project.has("notes.md")


@posix_only
@pytest.mark.parametrize("kind", ["python", "command"])
@pytest.mark.parametrize("ending", ["kill", "timeout"])
def test_no_process_outlives_a_trial_that_is_killed(project, clock, kind, ending):
    daemon = "import subprocess as s; print(s.Popen(['sleep', '90'], start_new_session=True, stdout=-3).pid)"
    start = (
        f"import subprocess; (HERE / 'pid').write_bytes(subprocess.check_output([sys.executable, '-c', {daemon!r}])); "
    )
    code = start + "(HERE / 'ready').touch(); " + ("time.sleep(90)" if ending == "kill" else "stall()")
    command = {"command": [sys.executable, "-c", "import agent; agent.do(input())"]}
    project.write("evals.yaml", manifest(case("a", code, OK), target=command if kind == "command" else DO))
    run = project.start("check")
    assert eventually(lambda: project.has("ready"))
    if ending == "kill":
        run.kill()
    run.communicate()
    assert eventually(lambda: is_gone(project.read("pid")))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_process_from_one_trial_does_not_serve_the_next(project):
    project.write(
        "tidy.py",
        """
        import functools, subprocess
        shell = functools.cache(lambda: subprocess.Popen("sh", stdin=-1, stdout=-1, bufsize=0))
        def answer(text):
            shell().stdin.write(b"rm -f a.py; echo ok\\n")
            return shell().stdout.readline().decode()
        """,
    )
    cases = (case(f"failed/{n}", "tidy", NOTHING) for n in range(2))
    content = manifest(*cases, target={"python": "tidy:answer"}, world={"files": "repo"}, concurrency=1)
    project.check(content).assert_ids_are_verdicts()
