"""What a lost run paid for is kept, and never mixed with another agent's work."""

import json
import subprocess

import pytest
from support.project import OK, Outcome, case, eventually, manifest, posix_only, program
from support.server import completion

from benchmarks.kills import kill_and_resume

SHOP = """
    import json, os, time, urllib.request

    def note(word):
        with open("ledger", "a") as ledger:
            ledger.write(word + "\\n")

    def stall(place):
        if os.environ.get("STALL") == place:
            open("stalled", "w").close()
            time.sleep(90)

    def answer(text):
        note(text)
        stall(text)
        calls = [{"name": "refund"}] if os.environ.get("SLIP") == text else []
        return {"reply": "ok", "tool_calls": calls}

    def ask(text, **more):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}], **more}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"})).read()

    def asks(text):
        ask(text)
        return answer(text)

    def tells(text):
        token = "CANARY" + "0123456789abcdef"
        print("connecting with", token)
        ask(text, tools=[{"type": "mcp", "authorization": token}] if text == "b" else [])
        return answer(text)

    def judge(prompt):
        stall("judge")
        if os.environ.get("DOWN"):
            error = Exception("rate limit")
            error.status_code, error.headers = 429, {"retry-after": "0"}
            raise error
        return {"reason": "Fine.", "score": 1}

    def user(prompt):
        return {"say": "more", "done": prompt.count("you: ") >= 2}

    def slow_check(run):
        stall("check")
        return True

    def setup(session_id):
        note("opened-" + session_id)

    def teardown(session_id):
        note("closed-" + session_id)
"""
NO_REFUND, POLITE = {"tool_not_called": "refund"}, {"judge": "Is polite."}
JUDGE = {"python": "shop:judge", "retries": 0}


def write(project, ids, *checks, cases=(), target=None, **keys):
    project.write("shop.py", SHOP)
    cases = [*(case(id, id, OK, *checks) for id in ids), *cases]
    project.write("evals.yaml", manifest(*cases, target=target or {"python": "shop:answer"}, concurrency=1, **keys))


def observed(serve, function="asks", model_of=lambda text: "m"):
    server = serve(lambda request: completion("ok") | {"model": model_of(request.json["messages"][0]["content"])})
    return {"python": f"shop:{function}", "observe": {"openai": server.url}}


def ledger(project):
    return project.read("ledger").split()


def stalled(project, *flags, **env):
    process = project.start("check", "--json", "report.json", *flags, env=env)
    assert eventually(lambda: project.has("stalled"))
    return process


def kill(project, *flags, **env):
    process = stalled(project, *flags, **env)
    process.kill()
    Outcome(process, None)


def resume(project, *flags, **env):
    return project.check(None, "--resume", *flags, env=env)


@pytest.mark.parametrize(("slip", "verdict"), [("a", "failed"), ("", "passed")])
def test_a_trial_that_awaits_its_judge_outlives_an_outage_and_a_kill(project, slip, verdict):
    write(project, "a", NO_REFUND, POLITE, judge=JUDGE)
    kill(project, STALL="judge", SLIP=slip)
    assert resume(project, DOWN="1").code == 2
    assert (resume(project).verdicts, ledger(project)) == ({"a": verdict}, ["a"])
    assert not project.has("report.json.journal")


def test_the_judge_never_passes_a_masked_reply(project):
    project.write("leaks.py", "import os\ndef answer(text): return os.environ['SHOP_KEY']")
    write(project, "", cases=[case("a", "a", POLITE)], target={"python": "leaks:answer"}, judge=JUDGE)
    project.check(env={"DOWN": "1", "SHOP_KEY": "hunter2hunter2"})
    assert resume(project, SHOP_KEY="x").run("a")["reply"] == "x"


@pytest.mark.parametrize("place", ["second", "check"])
def test_a_forbidden_call_outlives_a_kill_later_in_its_trial(project, place):
    turns = [{"input": "first"}, {"input": "second"}]
    write(project, "", cases=[{"id": "a", "turns": turns, "checks": [NO_REFUND, {"python": "shop:slow_check"}]}])
    kill(project, STALL=place, SLIP="first")
    assert (resume(project).verdicts, ledger(project)) == ({"a": "failed"}, ["first", "second"])


@pytest.mark.parametrize("check", [{"changes": {}}, {"changes": {"other": 1}, "always": True}])
def test_a_forbidden_change_outlives_a_kill_in_the_next_turn(project, check):
    project.write("state.py", "import os\ndef read(): return {'touched': os.path.exists('ledger')}")
    talk = {"id": "a", "turns": [{"input": "first"}, {"input": "second"}], "checks": [check]}
    write(project, "", cases=[talk], world={"state": {"python": "state:read"}})
    kill(project, STALL="second")
    resumed = resume(project)
    assert resumed.code == 1 and "Unexpected: touched" in resumed.output


def test_the_missed_teardown_runs_first(project):
    write(project, "a", world={"setup": {"python": "shop:setup"}, "teardown": {"python": "shop:teardown"}})
    kill(project, STALL="a")
    assert resume(project).code == 0
    opened, _, closed, *again = ledger(project)
    assert (closed, len(again)) == (opened.replace("opened", "closed"), 3)


def test_a_cap_of_one_call_gets_through_two_judged_checks(project):
    write(project, "a", POLITE, {"judge": "Is brief."}, judge=JUDGE)
    assert ([resume(project, "--max-calls", "1").code for _ in range(3)], ledger(project)) == ([2, 2, 0], ["a"])


def test_conversations_take_turns_near_the_cap(project):
    cases = [{"id": str(n), "user": "Talk.", "checks": [OK]} for n in range(8)]
    write(project, "", cases=cases, simulator={"python": "shop:user"})
    outcome = project.check(None, "--max-calls", "14", "--concurrency", "8")
    assert (outcome.code, len(outcome.cases), len(ledger(project))) == (2, 2, 7)


@pytest.mark.parametrize("checks", [(), (POLITE,)])
def test_replays_are_kept_and_counted(project, serve, checks):
    judge = {"chat": "j", "base_url": serve(lambda request: completion('{"reason": "Fine.", "score": 1}')).url}
    write(project, "abc", *checks, target=observed(serve), judge=judge, reuse=True)
    project.check(None, "--as-baseline", report="base.json")
    calls = 3 + 3 * len(checks)
    outcomes = [resume(project, "--baseline", "base.json", "--max-calls", "1") for _ in range(calls)]
    summary = outcomes[-1].report["summary"]
    assert (outcomes[-1].code, summary["reused"], summary["model_calls"]) == (0, calls, 0)
    assert ledger(project) == [*"abcabc"]


@pytest.mark.parametrize(("later", "code"), [({}, 0), ({"c": "large"}, 0), (dict.fromkeys("abc", "cheap"), 2)])
def test_another_model_is_another_agent_unless_the_case_chooses_it(project, serve, later, code):
    models = {}
    write(project, "abc", target=observed(serve, model_of=lambda text: models.get(text, "m")))
    project.check(None, "--max-calls", "2")
    models |= later
    outcome = resume(project)
    assert (outcome.code, "from m to cheap" in outcome.output) == (code, bool(code))
    assert resume(project).code == code


@posix_only
@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize("name", ["shop.py", ".env", "prompts/system.txt", "dist/new.js", "skills/new.md"])
def test_a_change_outside_git_is_another_agent(project, name, in_git):
    write(project, "abc")
    for path, text in {".env": "A=1\n", "prompts/system.txt": "Be kind.", "ledger": "old\n"}.items():
        project.write(path, text)
    if in_git:
        project.write(".gitignore", ".env\ndist\n")
        commit = "git init -q; git add evals.yaml; git -c user.name=t -c user.email=t@example.com commit -qm first"
        subprocess.run([program("bash"), "-ec", commit], cwd=project.root, check=True)
    project.check(None, "--max-calls", "1")
    project.write("evals.yaml", json.loads(project.read("evals.yaml")) | {"concurrency": 2})
    assert "cap of" in resume(project, "--max-calls", "1").output
    project.write(name, (project.read(name) if project.has(name) else "") + "# more\n")
    assert f"Cannot resume: {name} changed" in resume(project).output


def test_another_output_is_no_change(project):
    write(project, "ab")
    project.write("old.md", "An earlier report.")
    project.check(None, "--max-calls", "1")
    assert resume(project, "--markdown", "old.md").code == 0


@pytest.mark.parametrize("flags", ["--timeout 300", "--strict"])
def test_a_refusal_names_the_flag(project, flags):
    write(project, "ab", OK | {"severity": "soft"})
    project.check(None, "--max-calls", "1")
    assert f"Cannot resume: {flags.split()[0]} changed" in resume(project, *flags.split()).output


def test_with_no_journal_it_says_so_and_runs(project):
    write(project, "a")
    outcome = resume(project)
    assert outcome.code == 0 and "There is no journal" in outcome.stderr


@pytest.mark.parametrize("look", ["--filter c", "--filter a --resume", "--filter c --filter d --max-calls 1", ""])
def test_another_run_leaves_the_journal_alone(project, look):
    write(project, "abcd")
    project.check(None, "--max-calls", "2")
    journal = project.read("report.json.journal")
    project.check(None, *look.split())
    assert project.read("report.json.journal") == journal
    played = len(ledger(project))
    assert (resume(project).code, ledger(project)[played:]) == (0, ["c", "d"])


def test_a_run_that_is_alive_cannot_be_resumed(project):
    write(project, "ab")
    process = stalled(project, STALL="b")
    try:
        assert "is still going" in resume(project).output
    finally:
        process.kill()
        process.communicate()


def test_a_damaged_line_costs_only_its_trial(project):
    write(project, "abc", NO_REFUND)
    project.check(None, "--max-calls", "2", env={"SLIP": "b"})
    project.write("report.json.journal", project.read("report.json.journal").replace('"of":["a"', "\0"))
    outcome = resume(project)
    assert (outcome.code, ledger(project)) == (1, [*"abac"]) and "1 damaged line" in outcome.stderr


def test_a_secret_that_is_learnt_late_is_masked_in_every_trial(project, serve):
    write(project, "abc", target=observed(serve, "tells"))
    project.check(None, "--max-calls", "2")
    assert "CANARY" not in project.read("report.json.journal")
    outcome = resume(project)
    assert (outcome.code, outcome.report["summary"]["model_calls"]) == (0, 3)
    assert "CANARY" not in project.read("report.json")


@pytest.mark.parametrize("flags", ["--as-baseline --max-calls 1", "--as-baseline --filter slip", ""])
def test_only_a_baseline_replaces_a_baseline(project, flags):
    write(project, "ab")
    project.check(None, "--as-baseline", report="base.json")
    baseline = project.read("base.json")
    assert (project.check(None, *flags.split(), report="base.json").code, project.read("base.json")) == (2, baseline)
    write(project, "abc")
    assert len(project.check(None, "--as-baseline", report="base.json").cases) == 3


@posix_only
@pytest.mark.slow
def test_kills_at_random_moments(tmp_path):
    assert {name for name in +kill_and_resume(tmp_path, 4, seed=1) if not name.startswith("kills")} == set()
