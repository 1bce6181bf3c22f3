import json
import os
import signal
import subprocess
import sys

import pytest
from support.project import OK, Outcome, case, eventually, is_gone, manifest, posix_only

MIXED = manifest(
    case("good", "ok", OK, tags="a"), case("bad[1]", "no", OK, tags="b"), case("later", "x", OK, skip="why")
)


def test_failures_lead_and_the_verdict_ends(project):
    outcome = project.check(MIXED)
    lines = outcome.stdout.splitlines()
    assert (outcome.code, lines[0], lines[-1]) == (1, "Failed (1)", "Failed: 1 of 2 cases. 1 more case was skipped")
    assert [line.strip() for line in lines[3:6]] == ["input:   no", "reply:   no", "calls:   none shown"]
    assert "\x1b" not in outcome.output


@pytest.mark.parametrize(
    ("arguments", "code", "ids"),
    [
        (["--tag", "a"], 0, ["good"]),
        (["--exclude-tag", "a"], 1, ["bad[1]", "later"]),
        (["--filter", "bad[1]", "--filter", "g*"], 1, ["good", "bad[1]"]),
        (["--filter", "later"], 2, ["later"]),
        (["--tag", "typo"], 2, []),
        (["--tag", "a", "--tag", "typo"], 2, []),
        (["--filter", "good", "--filter", "typo"], 2, []),
        (["--filter", "good", "--tag", "b"], 2, []),
        (["--shard", "3/3"], 0, ["later"]),
        (["--shard", "4/4"], 0, []),
    ],
)
def test_selection(project, arguments, code, ids):
    outcome = project.check(MIXED, *arguments)
    assert (outcome.code, list(outcome.cases)) == (code, ids)


@pytest.mark.parametrize(
    "flags",
    [
        "--shard 0/2",
        "--repeat 0",
        "--timeout nan",
        "--max-cost nan",
        "--max-calls 0",
        "--baseline report.json",
        "--html evals.yaml",
    ],
)
def test_bad_flag_writes_nothing(project, flags):
    outcome = project.check(MIXED, *flags.split())
    assert (outcome.code, outcome.report, project.has("called")) == (2, None, False)


def test_soft_checks_alone(project):
    outcome = project.check(manifest(case("a", "kitten", {"similarity": "sitting"})))
    assert (outcome.code, outcome.stdout.splitlines()[-1]) == (0, "Scored 1 case, with no gates. It has a warning")
    assert project.check(None, "--strict").code == 1


def test_report_on_stdout(project):
    project.write("evals.yaml", manifest(case("a", "##[error]x", OK)))
    outcome = project.cli("check", "--json", "-")
    assert json.loads(outcome.stdout)["cases"][0]["trials"][0]["run"]["reply"] == "##[error]x"
    assert "##[" not in outcome.output and outcome.stderr.endswith("Failed: 1 of 1 case\n")


def test_unwritable_path_is_found_first_and_the_json_still_says_so(project):
    outcome = project.check(MIXED, "--junit", "agent.py/junit.xml")
    assert (outcome.code, project.has("called")) == (2, False)
    assert outcome.report["error"] == "agent.py/junit.xml: cannot be written: its folder is a file"


@posix_only
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129), ("SIGKILL", -9)])
def test_signal(project, name, code):
    cases = case("done", "", OK), case("hangs", "hang()", OK), case("waits", "", OK)
    project.write("evals.yaml", manifest(*cases, target={"python": "agent:do"}, concurrency=1))
    project.write("report.json", {"passed": True})
    process = project.start("check", "--json", "report.json")
    assert eventually(lambda: project.has("pids"))
    process.send_signal(getattr(signal, name))
    outcome = Outcome(process, project.root / "report.json")
    assert outcome.code == code and eventually(lambda: all(map(is_gone, project.read("pids").split())))
    assert outcome.report["passed"] is False
    if name != "SIGKILL":
        assert (outcome.verdicts, outcome.report["passed"], outcome.report["interrupted"]) == (
            {"done": "passed"},
            False,
            True,
        )


@posix_only
@pytest.mark.parametrize("no_color", [None, "1"])
def test_terminal_gets_a_bar_and_colour(project, no_color):
    project.write("evals.yaml", manifest(case("a", "time.sleep(0.8)", OK), target={"python": "agent:do"}))
    ours, theirs = os.openpty()
    assert project.start("check", stdout=theirs, stderr=theirs, env={"NO_COLOR": no_color}).wait() == 0
    shown = os.read(ours, 2**16).decode()
    assert "0/1" in shown and ("\x1b[32m" in shown) == (not no_color)


@posix_only
def test_reader_that_goes_away_changes_no_exit_code(project):
    project.write("evals.yaml", manifest(case("a", "ok", OK)))
    process = project.start("check")
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, b"")


@posix_only
def test_input_past_the_limit_is_refused_in_little_memory(project):
    import resource

    with (project.root / "huge.csv").open("wb") as file:
        file.truncate(2**31)
    project.write("evals.yaml", manifest(case("a", "{{ q }}", OK, dataset="huge.csv")))
    for path in "evals.yaml", "/dev/zero":
        outcome = project.check(None, path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28)))
        assert outcome.code == 2 and "larger than the limit" in outcome.output


def test_plain_run_loads_no_heavy_library(project):
    project.write("evals.yaml", manifest(case("a", "ok", OK)))
    command = [sys.executable, "-X", "importtime", "-m", "ci_eval", "check"]
    loaded = {
        line.split()[-1]
        for line in subprocess.run(command, cwd=project.root, capture_output=True, text=True).stderr.splitlines()
    }
    assert "click" in loaded
    assert not loaded & {
        "requests",
        "jsonschema",
        "jsonpath_ng",
        "rapidfuzz",
        "regex",
        "junit_xml",
        "psutil",
        "asyncio",
        "ci_eval.formats.transcript",
        "ci_eval.system.folders",
        "ci_eval.system.pinned",
    }


def test_locale_changes_nothing(project):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": None}
    cases = [case("passed/é", "print('é'); reply = '→'", {"exact": "→"})]
    project.check(
        manifest(*cases, target={"python": "agent:do"}), "--html", "a", env=ascii_only
    ).assert_ids_are_verdicts()


@posix_only
@pytest.mark.parametrize("redirection", [">/dev/full 2>/dev/full", ">&- 2>&-", "--junit - >/dev/full", "2>&1 | true"])
def test_nowhere_to_print_costs_no_result(project, redirection):
    # The line that reports progress is due at once.
    program = "import ci_eval.cli.progress as p, ci_eval.cli as c; p._LINE_SECONDS = 0; c.main()"
    project.write("evals.yaml", manifest(case("a", "time.sleep(0.3)", OK), target={"python": "agent:do"}))
    line = f'set -o pipefail; "$0" -c "{program}" check --json report.json {redirection}'
    done = subprocess.run(["bash", "-c", line, sys.executable], cwd=project.root, capture_output=True)
    assert (done.returncode, json.loads(project.read("report.json"))["passed"]) == (0, True)
    assert b"Error" not in done.stderr


@posix_only
@pytest.mark.slow
def test_running_out_of_memory_leaves_no_green_report(project):
    import resource

    cases = [case(f"c{n}", "reply = '~' * 3_000_000", {"contains": "~"}) for n in range(60)]
    assert project.check(manifest(cases[0], target={"python": "agent:do"}), "--html", "page.html").code == 0
    limit = (170 * 2**20,) * 2
    outcome = project.check(
        manifest(*cases, target={"python": "agent:do"}, concurrency=1),
        *("--html", "page.html"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, limit),
    )
    assert outcome.code in (0, 2) and outcome.report["passed"] == (outcome.code == 0)
    assert len(outcome.cases) == 60 or '"tone":"failed"' in project.read("page.html")


@posix_only
@pytest.mark.parametrize("hard", [128, 4096])
def test_few_open_files_fail_no_case(project, hard):
    import resource

    cases = [case(f"passed/{n}", "x", OK) for n in range(100)]
    suite = manifest(*cases, target={"command": ["sh", "-c", "sleep 0.1; echo ok"]}, concurrency=100)
    limit = 128, min(hard, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    project.check(suite, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit)).assert_ids_are_verdicts()
