import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support.project import OK, Outcome, case, eventually, manifest, posix_only, program
from support.server import completion

SHOP = """
    import os, time

    def answer(text):
        with open("calls", "a") as log:
            log.write(".")
        # Spelt whole, the name would make --resume see another agent.
        time.sleep(90 if text == os.environ.get("HA" + "NG") else 0.01)
        return {"reply": "no" if text == "wrong" else "ok", "note": os.environ.get("SHOP_KEY"), "cost": 0.1}
"""


def shop(project, *inputs, checks=(OK,), **keys):
    project.write("shop.py", SHOP)
    return manifest(*(case(text, text, *checks) for text in inputs), target={"python": "shop:answer"}, **keys)


def calls(project):
    return len(project.read("calls")) if project.has("calls") else 0


@pytest.mark.parametrize(
    ("flags", "made"), [("--max-calls 10 --concurrency 8", 10), ("--max-cost 0.3 --concurrency 1", 3)]
)
def test_a_cap_stops_the_run_and_resuming_finishes_it(project, flags, made):
    outcome = project.check(shop(project, *map(str, range(30))), *flags.split())
    assert (outcome.code, calls(project), list(outcome.verdicts.values())) == (2, made, ["passed"] * made)
    assert f"cap of {flags.split()[0]}" in outcome.report["error"]
    assert (project.check(None, "--resume").code, calls(project), project.has("report.json.journal")) == (0, 30, False)


def test_a_cap_that_is_just_enough(project):
    assert project.check(shop(project, "a", "b"), "--max-calls", "2", "--max-cost", "0.2").code == 0


def test_a_case_that_the_cap_cut_short_is_not_called_failed(project):
    outcome = project.check(shop(project, "wrong", pass_rate="baseline"), "--max-calls", "2")
    assert outcome.verdicts == {"wrong": "skipped"} and outcome.stdout.endswith("1 case was left unfinished\n")


def test_the_judge_counts_too(project, serve):
    judge = {"chat": "m", "base_url": serve(lambda request: completion('{"score": 1, "reason": "fine"}')).url}
    suite = shop(project, *"abcdef", checks=[{"judge": "Kind"}], judge=judge, concurrency=1)
    assert (project.check(suite, "--max-calls", "4").code, calls(project)) == (2, 2)
    outcome = project.check(suite, "--max-cost", "9")
    assert (outcome.code, len(outcome.cases)) == (2, 1) and "a call to the judge is not known" in outcome.output


def test_an_unknown_cost_stops_even_a_run_of_one_trial(project):
    assert project.check(manifest(case("a", "ok", OK)), "--max-cost", "9").code == 2


def die(project, env=None):
    process = project.start("check", "--json", "report.json", env={"HANG": "hangs", **(env or {})})
    assert eventually(lambda: calls(project) == 3)
    process.send_signal(signal.SIGKILL)
    Outcome(process, None)


@posix_only
def test_resuming_keeps_failures_and_no_secret(project):
    project.write("evals.yaml", shop(project, "a", "wrong", "hangs", "b", concurrency=1))
    die(project, {"SHOP_KEY": "hunter2hunter2"})
    assert "hunter2" not in project.read("report.json.journal")
    with (project.root / "report.json.journal").open("a") as journal:
        journal.write('["hangs",0,{"verdict":"pa')
    outcome = project.check(None, "--resume")
    assert (outcome.verdicts, calls(project)) == (
        {"a": "passed", "wrong": "failed", "hangs": "passed", "b": "passed"},
        5,
    )


@posix_only
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("sed s/exact/contains/ evals.yaml > new; mv new evals.yaml", "the manifest"),
        ("git commit -q --allow-empty -m more", "the commit"),
        ("echo >> shop.py", "tracked files"),
    ],
)
def test_resuming_is_refused_after_a_change(project, change, cause):
    def shell(line):
        identity = "export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=t@example.com"
        subprocess.run([program("bash"), "-ec", f"{identity}; {line}"], cwd=project.root, check=True)

    project.write("evals.yaml", shop(project, "a", "b", "hangs", concurrency=1))
    shell("git init -q; git add shop.py; git commit -qm first")
    die(project)
    shell(change)
    outcome = project.check(None, "--resume")
    assert (outcome.code, calls(project)) == (2, 3) and f"Cannot resume: {cause}" in outcome.output
    assert (project.check().code, calls(project)) == (0, 6)


def test_a_committed_database_and_the_saved_output_do_not_stop_resuming(project):
    def write_a_row(name):
        with closing(sqlite3.connect(project.root / name, isolation_level=None)) as database:
            database.executescript("create table if not exists t(a); insert into t values(1)")

    code = "import sqlite3; sqlite3.connect('shop.db').executescript('insert into t values(2)'); reply = 'ok'"
    suite = manifest(*(case(id, code, OK) for id in "abc"), target={"python": "agent:do"}, concurrency=1)
    write_a_row("shop.db")
    write_a_row("prices.db")
    for command in "init -q", "add shop.db prices.db", "-c user.name=t -c user.email=t@example.com commit -qm first":
        subprocess.run([program("git"), *command.split()], cwd=project.root, check=True)
    # As `tee` does.
    project.write("output.txt", project.check(suite, "--max-calls", "1").stdout)
    assert project.check(None, "--resume", "--max-calls", "1").verdicts == {"a": "passed", "b": "passed"}
    write_a_row("prices.db")
    assert "Cannot resume: prices.db changed" in project.check(None, "--resume").output


def test_resume_needs_a_file(project):
    project.write("evals.yaml", manifest(case("a", "ok", OK)))
    assert project.cli("check", "--resume").code == 2


@posix_only
@pytest.mark.parametrize("target", [{"python": "waits:answer"}, {"command": [sys.executable, "waits.py"]}])
def test_a_trial_that_ctrl_c_cut_short_is_played_on_resuming(project, target):
    project.write(
        "waits.py",
        """
        import os, time

        def answer(text):
            if os.environ.get("WAIT"):
                open("waiting", "w").close()
                time.sleep(90)
            return "ok"

        if __name__ == "__main__":
            print(answer(""))
        """,
    )
    project.write("evals.yaml", manifest(case("a", "x", OK), target=target))
    process = project.start("check", "--json", "report.json", "--html", "page.html", env={"WAIT": "1"})
    assert eventually(lambda: project.has("waiting"))
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert project.check(None, "--resume").verdicts == {"a": "passed"}


def test_a_resumed_run_that_only_crashes_keeps_what_was_paid_for(project):
    suite = shop(project, *map(str, range(40)), concurrency=1)
    project.write(
        "shop.py", SHOP.replace("time.sleep(90", 'assert os.environ.get("SHOP_KEY") != "expired"; time.sleep(90')
    )
    project.check(suite, "--max-calls", "10")
    assert "all crashed" in project.check(None, "--resume", env={"SHOP_KEY": "expired"}).report["error"]
    before = calls(project)
    assert (project.check(None, "--resume").code, calls(project) - before) == (0, 30)
