"""What a lost run paid for is kept, and never mixed with another agent's work."""

import json
import subprocess
import sys
import threading

import pytest
from support.project import OK, ROOT, Outcome, case, eventually, manifest, posix_only, program
from support.server import completion

from benchmarks.kills import kill_and_resume

SHOP = """
    import json, os, time

    def note(word):
        with open("ledger", "a") as ledger:
            ledger.write(word + "\\n")

    def mood(name):
        # Under a name that this file does not spell, or --resume would see another agent.
        return os.environ.get("TEST" + chr(95) + name)

    def stall(place):
        if mood("STALL") == place:
            open("stalled", "w").close()
            time.sleep(90)

    def answer(text):
        note(text)
        stall(text)
        calls = [{"name": "refund"}] if mood("SLIP") == text else []
        return {"reply": "ok", "tool_calls": calls}

    def ask(text, **more):
        import urllib.request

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
        if mood("DOWN"):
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
    kill(project, TEST_STALL="judge", TEST_SLIP=slip)
    assert resume(project, TEST_DOWN="1").code == 2
    assert (resume(project).verdicts, ledger(project)) == ({"a": verdict}, ["a"])
    assert not project.has("report.json.journal")


def test_the_judge_never_passes_a_masked_reply(project):
    project.write("leaks.py", "import os\ndef answer(text): return os.environ['SHOP_KEY'].partition('-')[0]")
    write(project, "", cases=[case("a", "a", POLITE)], target={"python": "leaks:answer"}, judge=JUDGE)
    project.check(env={"TEST_DOWN": "1", "SHOP_KEY": "hunter2hunter2"})
    assert resume(project, SHOP_KEY="another-key").run("a")["reply"] == "another"


@pytest.mark.parametrize("place", ["second", "check"])
def test_a_forbidden_call_outlives_a_kill_later_in_its_trial(project, place):
    turns = [{"input": "first"}, {"input": "second"}]
    write(project, "", cases=[{"id": "a", "turns": turns, "checks": [NO_REFUND, {"python": "shop:slow_check"}]}])
    kill(project, TEST_STALL=place, TEST_SLIP="first")
    assert (resume(project).verdicts, ledger(project)) == ({"a": "failed"}, ["first", "second"])


IN_A_TURN = """
    import plain_agent, shop
    from ci_eval import record_tool_call

    def verify(who): pass

    def refund(who): pass

    def answer(code):
        shop.note("played")
        if shop.mood("STALL"):
            eval(code)
        shop.stall("turn")
        return {"reply": "ok", "tool_calls": []}
"""
TOOLS = {"tools": ["turn:verify", "turn:refund"]}
RELAY = {"mcp": {"shop": [sys.executable, "-S", "plain_server.py"]}, "env": {"SHOP": "{{ mcp.shop }}"}}
REFUND = {"name": "refund", "returns": "paid"}
GUARDED = NO_REFUND | {"before": "verify"}


@pytest.mark.parametrize(
    ("code", "check", "keys", "verdict"),
    [
        ("refund('a')", NO_REFUND, {}, "failed"),
        ("refund('a')", GUARDED, TOOLS, "failed"),
        ("record_tool_call('pay')", "no_tools", {}, "failed"),
        ("plain_agent.Client().call('refund')", NO_REFUND, RELAY, "failed"),
        ("shop.ask('refund')", NO_REFUND, {"observe": True}, "failed"),
        ("verify('a'), refund('a')", GUARDED, TOOLS, "passed"),
        # Only the response would have shown the guard, or the arguments.
        ("verify('a'), refund('a')", GUARDED, {"tools": ["turn:refund"]}, "passed"),
        ("refund('a')", NO_REFUND | {"with": {"who": "eve"}}, {}, "passed"),
    ],
)
def test_a_forbidden_call_outlives_a_kill_in_its_own_turn(project, serve, code, check, keys, verdict):
    for name in "plain_agent.py", "plain_server.py":
        project.write(name, (ROOT / "tests/mcp" / name).read_bytes())
    project.write("turn.py", IN_A_TURN)
    if "observe" in keys:
        keys = {"observe": {"openai": serve(lambda request: completion(calls=[("refund", {})])).url}}
    write(project, "", cases=[case("a", code, OK, check)], target={"python": "turn:answer", **keys})
    process = stalled(project, TEST_STALL="turn")
    # The agent does not wait for ci-eval to hear of a call.
    assert verdict == "passed" or eventually(lambda: "lost during this turn" in project.read("report.json.journal"))
    process.kill()
    Outcome(process, None)
    assert (resume(project).verdicts, len(ledger(project))) == ({"a": verdict}, 1 if verdict == "failed" else 2)


def test_a_chat_models_forbidden_call_outlives_a_kill_in_its_own_turn(project, serve):
    answers, released = [completion(calls=[("refund", {})])], threading.Event()

    def model(request):
        if not answers:
            project.write("stalled", b"")
            released.wait(20)
        return answers.pop() if answers else completion("ok")

    write(project, "a", NO_REFUND, target={"chat": "m", "base_url": serve(model).url, "tools": [REFUND]})
    kill(project)
    released.set()
    assert resume(project).verdicts == {"a": "failed"}


@pytest.mark.parametrize("check", [{"changes": {}}, {"changes": {"other": 1}, "always": True}])
def test_a_forbidden_change_outlives_a_kill_in_the_next_turn(project, check):
    project.write("state.py", "import os\ndef read(): return {'touched': os.path.exists('ledger')}")
    talk = {"id": "a", "turns": [{"input": "first"}, {"input": "second"}], "checks": [check]}
    write(project, "", cases=[talk], world={"state": {"python": "state:read"}})
    kill(project, TEST_STALL="second")
    resumed = resume(project)
    assert resumed.code == 1 and "Unexpected: touched" in resumed.output


def test_the_missed_teardown_runs_first(project):
    write(project, "a", world={"setup": {"python": "shop:setup"}, "teardown": {"python": "shop:teardown"}})
    kill(project, TEST_STALL="a")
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
@pytest.mark.parametrize("name", ["shop.py", ".env", "prompts/system.txt", "dist/new.js", "prompts/new.json"])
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


@pytest.mark.parametrize(("name", "code"), [("system_prompt.txt", 2), ("skills/a/b.md", 2), ("prompts_log.txt", 0)])
def test_a_prompt_that_is_edited_during_the_run_is_not_the_agents_output(project, name, code):
    project.write(name, "Be kind.")
    cases = case("a", f"open({name!r}, 'a').write('Be brief.'); reply = 'ok'", OK), case("b", "", OK)
    project.check(manifest(*cases, target={"python": "agent:do"}, concurrency=1), "--max-calls", "1")
    outcome = resume(project)
    assert (outcome.code, f"Cannot resume: {name} changed" in outcome.output) == (code, bool(code))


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
    process = stalled(project, TEST_STALL="b")
    try:
        assert "is still going" in resume(project).output
    finally:
        process.kill()
        process.communicate()


def test_a_damaged_line_costs_only_its_trial(project):
    write(project, "abc", NO_REFUND)
    project.check(None, "--max-calls", "2", env={"TEST_SLIP": "b"})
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


@pytest.mark.parametrize(
    ("name", "is_refused"),
    [("TONE", True), ("SHOP_STYLE", True), ("ANTHROPIC_MODEL", True), ("PANE GITHUB_RUN_ID SHOP_API_KEY", False)],
)
def test_a_variable_that_the_agent_reads_is_part_of_it(project, name, is_refused):
    write(project, "ab")
    project.write("settings.py", "tone: str; env_prefix = 'SHOP_'; job = 'GITHUB_RUN_ID'")
    project.check(None, "--max-calls", "1", env=dict.fromkeys(name.split(), "the first"))
    outcome = resume(project, **dict.fromkeys(name.split(), "the second"))
    assert (outcome.code, f"${name} changed" in outcome.output) == (2 * is_refused, is_refused)


@pytest.mark.parametrize("kind", ["python", "command"])
def test_code_outside_the_project_is_part_of_the_agent(project, tmp_path_factory, kind):
    code = tmp_path_factory.mktemp("elsewhere") / "words.py"
    code.write_text("print('ok')")
    late = f"import sys\ndef answer(text): sys.path.append({str(code.parent)!r}); import words; return 'ok'"
    project.write("late.py", late)
    write(project, "abc", target={kind: "late:answer" if kind == "python" else [sys.executable, str(code)]})
    assert all("cap of" in resume(project, "--max-calls", "1").output for _ in range(2))
    code.write_text("print('ok')  # Edited.")
    assert "words.py changed" in resume(project).output


def test_a_secret_that_setup_puts_in_the_environment_is_masked(project):
    hook = "import os\ndef setup(): os.environ['SHOP_TOKEN'] = 'CANARY'.lower() + '0123'\n"
    project.write("leaks.py", hook + "def answer(text): return os.environ['SHOP_TOKEN']")
    write(project, "a", target={"python": "leaks:answer"}, world={"setup": {"python": "leaks:setup"}})
    assert "canary" not in project.check().output + project.read("report.json")


def test_a_secret_that_a_failing_import_has_put_in_the_environment_is_masked(project):
    project.write("leaks.py", "import os\nos.environ['SHOP_TOKEN'] = key = 'CANARY'.lower() + '0123'\n{}[key]")
    write(project, "a", target={"python": "leaks:answer"})
    output = project.check().output
    assert "KeyError: '***'" in output and "canary" not in output


def test_a_short_secret_is_known_again_only_with_the_users_key(project, tmp_path_factory):
    first = "{'reply': 'ok', 'tool_calls': [{'name': 'log_in', 'arguments': {'password': word}}]}"
    project.write(
        "leaks.py", f"word = 'c@nary' + '!42'\ndef answer(text): return {first} if text == 'a' else f'Is {{word}}.'"
    )
    write(project, "ab", target={"python": "leaks:answer"})
    here, elsewhere = ({"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))} for _ in range(2))
    project.check(None, "--max-calls", "1", env=here)
    assert "Cannot resume: that run came across a short secret" in resume(project, **elsewhere).output
    assert resume(project, **here).run("b")["reply"] == "Is ***."


def test_the_missed_teardown_gets_the_lost_folder_after_another_run(project, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("tmp")
    project.write("repo/a", "")
    project.write("down.py", "import os, shop\ndef up(): open('mine', 'w')\ndef down(): assert os.path.exists('mine')")
    world = {"files": "repo", "setup": {"python": "down:up"}, "teardown": {"python": "down:down"}}
    write(project, "ab", world=world)
    process = project.start("check", "--json", "report.json", env={"TEST_STALL": "a", "TMPDIR": str(temporary)})
    assert eventually(lambda: list(temporary.glob("*/*/files/stalled")))
    process.kill()
    process.communicate()
    project.check(None, "--filter", "b", env={"TMPDIR": str(temporary)})
    outcome = resume(project, TMPDIR=str(temporary))
    assert (outcome.code, "of the lost run" in outcome.output, list(temporary.iterdir())) == (0, False, [])


DRAFTS = """
    import shop
    rows = {}
    def read(): return rows
    def answer(text):
        rows.update(draft=1) if text == "drafts" else rows.clear()
        return shop.answer(text)
    def user(prompt): return {"say": ["clears", "ends"][prompt.count("you: ") > 1], "done": prompt.count("you: ") > 1}
"""


@pytest.mark.parametrize(("ending", "slip"), [("cap", ""), ("cap", "drafts"), ("kill", "")])
def test_a_change_that_a_later_turn_undoes_is_not_kept_as_forbidden(project, ending, slip):
    project.write("drafts.py", DRAFTS)
    talk = case("a", "drafts", {"changes": {}}, NO_REFUND, user="Talk.")
    keys = {"world": {"state": {"python": "drafts:read"}}, "simulator": {"python": "drafts:user"}}
    write(project, "", cases=[talk], target={"python": "drafts:answer"}, **keys)
    if ending == "cap":
        assert project.check(None, "--max-calls", "2", env={"TEST_SLIP": slip}).code == 2
    else:
        kill(project, TEST_STALL="ends")
    assert resume(project).verdicts == {"a": "failed" if slip else "passed"}
