"""A world's hooks run in order, fail by name, and leave nothing behind."""

import itertools
import signal
import sys
from pathlib import Path

import pytest
from support.project import OK, Outcome, case, eventually, is_gone, manifest, posix_only
from support.server import completion
from support.worlds import KINDS, NOTHING, call, messages, shop

from ci_eval import manifest as manifests

TRIAL = ["setup", "state", "agent", "state", "teardown"]
SERVER = {"setup": "start_server()"}


def steps(project):
    return project.read("steps").split()


def assert_nothing_is_left(project):
    folders = {Path(line) for line in project.read("folders").splitlines()}
    assert folders and not any(folder.exists() for folder in folders)
    assert eventually(lambda: all(map(is_gone, project.read("pids").split())))


@pytest.mark.parametrize(("agent", "hooks"), list(itertools.product(KINDS, KINDS)))
def test_order(project, agent, hooks):
    checks = {"changes": {"n": 1}}, {"python": "shop:check"}
    suite = shop(case("passed", "s['n'] += 1", *checks, repeat=2), agent=agent, hooks=hooks, files="repo")
    project.check(suite).assert_ids_are_verdicts()
    assert steps(project) == [*TRIAL[:-1], "check", "teardown"] * 2


@pytest.mark.parametrize(("kind", "hooks"), list(itertools.product(["http", "chat"], KINDS)))
def test_remote_agents(project, serve, kind, hooks):
    def answer(request):
        project.write("state.json", {"n": 1})
        return completion("ok")

    url = serve(answer).url
    target = {"http": url} if kind == "http" else {"chat": "m", "base_url": url}
    cases = case("passed", "x", {"changes": {"n": 1}}), case("failed", "x", NOTHING)
    project.check(shop(*cases, hooks=hooks, target=target)).assert_ids_are_verdicts()


def test_a_recording_has_no_state(project):
    project.write_lines("runs.jsonl", [{"id": "a", "reply": "ok"}])
    outcome = project.check(shop(case("a", "x", NOTHING), target={"recorded": "runs.jsonl"}))
    assert outcome.code == 2 and "a recording changes nothing" in outcome.output


@pytest.mark.parametrize("hooks", KINDS)
@pytest.mark.parametrize(("code", "cause"), [("raise OSError('no database')", "no database"), ("hang()", "timed out")])
def test_a_hook_that_fails(project, clock, hooks, code, cause):
    names = "errored/setup", "errored/state", "warned/teardown"
    cases = [case(name, "", OK, context={name.split("/")[1]: code}) for name in names]
    outcome = project.check(shop(*cases, case("passed", "", NOTHING, context=SERVER), hooks=hooks, files="repo"))
    outcome.assert_ids_are_verdicts(dict.fromkeys(names, cause))
    for name in names:
        assert f"`{name.split('/')[1]}` failed" in messages(outcome, name)
    assert steps(project) == ["setup", "teardown", "setup", "state", "teardown", *TRIAL, *TRIAL]
    assert_nothing_is_left(project)


@pytest.mark.parametrize("hooks", KINDS)
def test_a_state_that_the_agent_broke_fails_even_a_case_that_does_not_read_it(project, hooks):
    breaks = case("errored", "s['n'] = 1", OK, context={"state": "assert '1' not in STATE.read_text()"})
    outcome = project.check(shop(breaks, hooks=hooks))
    outcome.assert_ids_are_verdicts({"errored": "`state` failed"})
    assert project.check(None, "--replay", "report.json", report="again.json").verdicts == outcome.verdicts


def test_states_that_prove_nothing(project):
    printed = {
        "": "not JSON",
        "Loading {}": "not JSON",
        "null": "It gave nothing",
        '{"n": NaN}': "NaN is not a JSON value",
        '{"row": 1, "row": 2}': 'the key "row" is repeated',
        "[" * 200 + "]" * 200: "nested more than",
    }
    hooks = [({"command": [sys.executable, "-c", f"print({text!r})"]}, cause) for text, cause in printed.items()]
    hooks += [
        ({"command": [sys.executable, "-c", "print('1' * 2**26)"]}, "limit of 32 MiB"),
        ({"command": "no-such-program"}, "not on PATH"),
        ({"python": "shop:missing"}, "missing"),
        ({"python": "states:none"}, "It gave nothing"),
        ({"python": "states:nan"}, "no JSON form"),
        ({"python": "states:thing"}, "no JSON form"),
        ({"python": "states:huge"}, "limit of 32 MiB"),
    ]
    project.write(
        "states.py",
        "none = lambda: None\nnan = lambda: [float('nan')]\nthing = lambda: object()\nhuge = lambda: 'x' * 2**25",
    )
    cases = [case(f"errored/{n}", "", NOTHING, world={"state": hook}) for n, (hook, _) in enumerate(hooks)]
    outcome = project.check(shop(*cases))
    outcome.assert_ids_are_verdicts({f"errored/{n}": cause for n, (_, cause) in enumerate(hooks)})
    assert "agent" not in steps(project)


@pytest.mark.parametrize(("agent", "hooks"), list(itertools.product(KINDS, KINDS)))
def test_teardown_follows_a_crash_a_timeout_and_an_outage(project, clock, agent, hooks):
    cases = [
        case("errored/crash", "1 / 0", NOTHING, context=SERVER),
        case("errored/exit", "os._exit(3)", NOTHING, context=SERVER),
        case("errored/timeout", "hang()", NOTHING, context=SERVER),
        case("passed/outage", "s['n'] += 1; be_busy_once()", {"changes": {"n": 1}}, context=SERVER),
    ]
    causes = {"errored/crash": "division by zero", "errored/exit": "code 3", "errored/timeout": "timed out"}
    project.check(shop(*cases, agent=agent, hooks=hooks, files="repo")).assert_ids_are_verdicts(causes)
    assert [step for step in steps(project) if step != "state"] == ["setup", "agent", "teardown"] * 5
    assert_nothing_is_left(project)


def test_a_server_lives_as_long_as_its_trial(project):
    is_up = "import psutil; reply = psutil.Process(int((HERE / 'pids').read_text())).status()"
    is_gone = f"import psutil\ntry: {is_up}\nexcept psutil.Error: reply = 'zombie'"
    cases = (
        case("passed/up", is_up, {"not_contains": "zombie"}, context=SERVER),
        case("passed/gone", is_gone, {"exact": "zombie"}),
    )
    project.check(shop(*cases, hooks="command")).assert_ids_are_verdicts()


def test_teardown_at_a_cap(project):
    cases = [case(str(n), "", NOTHING, context=SERVER) for n in range(3)]
    assert project.check(shop(*cases, files="repo"), "--max-calls", "1").code == 2
    assert steps(project) == TRIAL
    assert_nothing_is_left(project)


@posix_only
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("name", "during"),
    [("SIGINT", "setup"), ("SIGINT", "agent"), ("SIGTERM", "agent"), ("SIGINT", "check"), ("SIGTERM", "teardown")],
)
def test_teardown_after_a_signal(project, kind, name, during):
    once = "(HERE / 'hanging').exists() or hang()"
    context = {"state": "start_server()", during: f"start_server(); {once}; note('steps', 'finished')"}
    hangs = {
        "command": [
            sys.executable,
            "-c",
            f"import sys; sys.path[:0] = [{str(project.root)!r}]; import shop; shop.hang()",
        ]
    }
    checks = [hangs, hangs | {"label": "again"}] if during == "check" else [NOTHING]
    suite = shop(case("a", "", *checks, context=context), case("b", "", OK), agent=kind, hooks=kind, files="repo")
    project.write("evals.yaml", suite)
    process = project.start("check", "--json", "report.json")
    assert eventually(lambda: project.has("hanging"))
    process.send_signal(number := getattr(signal, name))
    assert Outcome(process, None).code == 128 + number
    ending = ["teardown", "teardown", "finished"] if during == "teardown" else ["teardown"]
    assert steps(project)[-len(ending) :] == ending and steps(project).count("setup") == 1
    assert_nothing_is_left(project)


@pytest.mark.parametrize(
    ("world", "keys", "is_alone"),
    [
        ({"setup": call("python", "setup")}, {}, True),
        ({"state": call("command", "state")}, {}, True),
        ({"state": call("command", "state")}, {"concurrency": 3}, False),
        ({"files": "repo"}, {}, False),
    ],
)
def test_trials_that_may_share_a_database_take_turns(project, world, keys, is_alone):
    [suite] = manifests.load([project.write("evals.yaml", manifest(case("a", "", OK, world=world), **keys))])
    assert (suite.concurrency == 1) == is_alone


def test_trials_at_once_each_see_their_own_memory(project):
    project.write(
        "memory.py",
        """
        import time
        seen = []
        reset, state = seen.clear, lambda: {"seen": seen}
        def answer(text):
            seen.append(text)
            time.sleep(0.02)
            return "ok"
        """,
    )
    cases = [case(f"passed/{n}", str(n), {"changes": {"seen": [str(n)]}}) for n in range(20)]
    world = {"setup": {"python": "memory:reset"}, "state": {"python": "memory:state"}}
    suite = manifest(*cases, target={"python": "memory:answer"}, world=world, concurrency=3)
    project.check(suite).assert_ids_are_verdicts()


@posix_only
def test_a_program_beside_the_manifest(project):
    for name, printed in ("agent.sh", "ok"), ("state.sh", "{}"):
        project.write(name, f"#!/bin/sh\necho {printed}\n").chmod(0o755)
    world = {"state": {"command": "./state.sh"}, "files": "repo"}
    suite = manifest(case("passed", "", OK, NOTHING), target={"command": "./agent.sh"}, world=world)
    project.check(suite).assert_ids_are_verdicts()


def test_a_case_overrides_single_keys(project):
    world = {"setup": call("command", "teardown"), "teardown": None, "files": None}
    project.write("state.json", {"n": 7})
    outcome = project.check(shop(case("passed", "", NOTHING, world=world), files="repo"))
    assert outcome.run("passed")["state"] == {"n": 7} and steps(project) == ["teardown", "state", "agent", "state"]


def test_rows_fill_the_world(project):
    project.write("other/a.py", "two\n")
    rows = [
        {"id": "passed", "repo": "repo", "goal": {"files.b.py": "one\n"}},
        {"id": "failed", "repo": "other", "goal": {"files.b.py": "one\n"}},
    ]
    project.write_lines("rows.jsonl", rows)
    copy = "Path(folder, 'b.py').write_text(Path(folder, 'a.py').read_text())"
    suite = shop(case("{{ id }}", copy, {"changes": "{{ goal }}"}, dataset="rows.jsonl", world={"files": "{{ repo }}"}))
    project.check(suite).assert_ids_are_verdicts()
    project.write_lines("rows.jsonl", [rows[0], rows[1] | {"repo": "gone"}])
    outcome = project.check()
    assert outcome.code == 2 and "rows.jsonl:2" in outcome.output and "gone" in outcome.output


def test_a_row_that_expects_no_change_keeps_its_check(project):
    project.write_lines("rows.jsonl", [{"id": "failed", "goal": {}}])
    suite = shop(case("{{ id }}", "s['n'] = 1", OK, {"changes": "{{ goal }}"}, dataset="rows.jsonl"))
    project.check(suite).assert_ids_are_verdicts()
