import json
import os
import signal
import subprocess
import sys

import pytest
from support.project import OK, case, eventually, is_gone, manifest, posix_only

DO = {"python": "agent:do"}


@posix_only
def test_each_fault_costs_one_case_and_names_its_cause(project):
    faults = {
        "raise ValueError('no such order')": "ValueError: no such order",
        "sys.exit(0)": "sys.exit(0)",
        "os._exit(0)": "exited with code 0",
        "os.kill(os.getpid(), 11)": "SIGSEGV",
        "os.fork() or time.sleep(90); os._exit(3)": "exited with code 3",
        "reply = None": "no reply",
        "reply = 'x' * 40_000_000": "limit of 32 MiB",
        "while True: print('x' * 9999)": "limit of 64 MiB",
        "reply = ('x' * 999 for _ in iter(int, 1))": "streamed more than",
        "reply = []; reply.append(reply)": "Circular",
        "reply = []\nfor _ in range(200): reply = [reply]": "levels deep",
    }
    harmless = ["print('value \"forged\"')", "os.write(1, b'value 1\\n')", "sys.stdin.read()", "sys.stdout.close()"]
    cases = [case(f"errored/{code}", code, OK) for code in faults] + [
        case(f"passed/{code}", code, OK) for code in harmless
    ]
    outcome = project.check(manifest(*cases, target=DO, concurrency=2))
    outcome.assert_ids_are_verdicts({f"errored/{code}": cause for code, cause in faults.items()})
    assert outcome.code == 1


@posix_only
@pytest.mark.parametrize("code", ["hang()", "hang('in a session of its own')"])
def test_hang_ends_with_its_children(project, clock, code):
    outcome = project.check(
        manifest(case("errored", code, OK, timeout=60), case("passed", "", OK), target=DO, concurrency=1)
    )
    outcome.assert_ids_are_verdicts()
    assert "timed out after 60 s" in outcome.output
    assert eventually(lambda: all(map(is_gone, project.read("pids").split())))


def test_hang_in_a_custom_check_or_an_import(project, clock):
    assert project.check(manifest(case("a", "x", {"python": "agent:hang"}))).verdicts == {"a": "errored"}
    project.write("slow.py", "import agent\nagent.stall()\n")
    outcome = project.check(manifest(case("a", "x", OK), target={"python": "slow:f"}))
    assert outcome.code == 2 and "Importing it timed out" in outcome.output


@pytest.mark.parametrize(
    ("entry_point", "cause"),
    [
        ("nowhere:f", "No module named 'nowhere'"),
        ("agent:eco", "'eco'"),
        ("agent:HERE", "neither a function"),
        ("no.py:f", "no file"),
    ],
)
def test_target_that_cannot_start(project, entry_point, cause):
    outcome = project.check(manifest(case("a", "x", OK), target={"python": entry_point}))
    assert outcome.code == 2 and cause in outcome.report["error"] and "evals.yaml:2" in outcome.output


def test_prints_and_recorded_calls_belong_to_their_trial(project):
    cases = [
        case(f"passed/{n}", f"print({n}); time.sleep(.02); record_on_thread('t{n}')", {"only_tools": f"t{n}"})
        for n in range(12)
    ]
    outcome = project.check(manifest(*cases, target=DO | {"calls_complete": True}))
    outcome.assert_ids_are_verdicts()
    runs = [outcome.run(f"passed/{n}") for n in range(12)]
    assert [(run["log"], run["tool_calls"][0]["source"]) for run in runs] == [(str(n), "manual") for n in range(12)]


@posix_only
def test_calls_recorded_by_a_child_process(project):
    forks = "pid = os.fork()\nif not pid: record_on_thread('refund'); os._exit(0)\nos.waitpid(pid, 0)"
    child = "import agent; agent.record_on_thread('refund')"
    spawns = f"import subprocess; subprocess.run([sys.executable, '-c', {child!r}])"
    cases = (
        case("failed/fork", forks, "no_tools"),
        case("failed/spawn", spawns, "no_tools"),
        case("passed", "", "no_tools"),
    )
    project.check(manifest(*cases, target=DO | {"calls_complete": True}, concurrency=1)).assert_ids_are_verdicts()


def test_calls_before_a_crash_are_kept(project):
    run = project.check(manifest(case("a", "record_on_thread('refund'); os._exit(1)", OK), target=DO)).run("a")
    assert ([call["name"] for call in run["tool_calls"]], run["calls_complete"]) == (["refund"], False)


def test_crash_is_blamed_rather_than_hidden_calls(project):
    outcome = project.check(manifest(case("a", "1 / 0", "no_tools"), target=DO), "--repeat", "2", "--all-trials")
    assert outcome.cases["a"]["reason"] == "All 2 trials errored"
    assert "before it crashed" in outcome.stdout and "calls_complete" not in outcome.stdout


@posix_only
def test_worker_that_dies_between_trials_costs_no_case(project, serve):
    def judge(request):
        os.kill(pid := int(project.read("pid")), signal.SIGKILL)
        return {"score": int(eventually(lambda: is_gone(pid))), "reason": ""}

    dies = case("passed/first", "(HERE / 'pid').write_text(str(os.getpid()))", {"judge": "Is fine"})
    project.check(
        manifest(dies, case("passed/next", "", OK), target=DO, judge={"http": serve(judge).url}, concurrency=1)
    ).assert_ids_are_verdicts()


def test_workers_are_reused_with_their_loop(project):
    cases = [case(f"passed/{n}", "x", {"exact": "1"}) for n in range(3)]
    project.check(manifest(*cases, target={"python": "agent.py:count_loops"}, concurrency=1)).assert_ids_are_verdicts()


def test_concurrency_is_reached_and_not_passed(project):
    cases = [case(f"passed/{n}", 6, OK) for n in range(15)]
    project.check(
        manifest(*cases, target={"python": "agent:meet"}, concurrency=6, timeout=30)
    ).assert_ids_are_verdicts()
    assert len(list(project.root.glob("here-*"))) == 6


def test_slow_trials_after_many_quick_ones_still_get_more_workers(project):
    cases = [case(f"passed/{n}", "", OK) for n in range(500)] + [case(f"passed/m{n}", "meet(2)", OK) for n in range(2)]
    project.check(manifest(*cases, target=DO, timeout=30)).assert_ids_are_verdicts()


def test_agent_that_can_start_only_once_still_finishes(project):
    project.write("single.py", "import time\nopen('lock', 'x')\ndef f(text):\n    time.sleep(0.1)\n    return text\n")
    cases = [case(f"passed/{n}", "ok", OK) for n in range(6)]
    project.check(manifest(*cases, target={"python": "single:f"})).assert_ids_are_verdicts()


def test_file_in_a_package_and_custom_checks(project):
    project.write("evals/app/__init__.py", "WORD = '0.4'\n")
    project.write(
        "evals/app/main.py",
        "import atexit\nfrom . import WORD\natexit.register(open, 'bye', 'w')\ndef f(text):\n    return WORD\n",
    )
    checks = {"python": "agent:score", "with": {"factor": 2}, "at_least": 0.8}
    project.write("evals/shop.evals.yaml", manifest(case("passed", "x", checks), target={"python": "app/main.py:f"}))
    project.check().assert_ids_are_verdicts()
    assert project.has("bye")


def test_nearest_venv_has_none_of_our_packages(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    code = "import importlib.util as u; record_on_thread('a'); reply = [sys.prefix, u.find_spec('msgspec')]"
    run = project.check(manifest(case("a", code, "json"), target=DO), env={"VIRTUAL_ENV": None}).run("a")
    prefix, found = json.loads(run["reply"])
    assert (prefix.endswith(".venv"), str(project.root.name) in prefix, found, len(run["tool_calls"])) == (
        True,
        True,
        None,
        1,
    )


def test_environment(project):
    project.write(".git/HEAD", "")
    project.write(".env", "REGION=eu\nMODE=stored\n")
    code = (
        "reply = ' '.join(os.environ.get(n, '-') for n in 'REGION MODE TOOLS GITHUB_TOKEN COPY GITHUB_OUTPUT'.split())"
    )
    target = DO | {"env": {"TOOLS": "${BACKEND:-fake}-${REGION}"}}
    project.write("evals/evals.yaml", manifest(case("passed", code, {"exact": "eu live fake-eu - - -"}), target=target))
    env = {"MODE": "live", "BACKEND": "", "GITHUB_TOKEN": "t" * 20, "COPY": "t" * 20, "GITHUB_OUTPUT": "x"}
    project.check(env=env).assert_ids_are_verdicts()
    outcome = project.check(manifest(case("a", "", OK), target=DO | {"env": {"T": "${GITHUB_TOKEN}"}}), env=env)
    assert outcome.code == 2 and "never gets" in outcome.output


def test_a_native_crash_shows_the_agents_frames_and_not_ours(project):
    log = project.check(manifest(case("a", "os.abort()", OK), target={"python": "agent:do"})).run("a")["log"]
    assert "agent.py" in log and "serve.py" not in log
