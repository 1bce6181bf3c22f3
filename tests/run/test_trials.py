import pytest
from support.project import OK, case, manifest

SCRIPTED = {"target": {"python": "agent:scripted"}, "concurrency": 1}
NO_REFUND = {"tool_not_called": "refund"}


def test_fixed_rate(project):
    scripts = {
        "passed/early": ("ok ok ok ok", 4),
        "passed/guarded": ("ok ok ok ok ok", 5, NO_REFUND),
        "warned/once": ("ok no ok ok ok", 5),
        "warned/crash-says-nothing-forbidden": ("crash ok ok ok ok", 5, {"not_contains": "x"}),
        "failed/early": ("no no", 2),
        "failed/forbidden-once": ("ok ok ok ok refund", 5, NO_REFUND),
        "warned/forbidden-but-not-always": ("ok ok refund ok ok", 5, NO_REFUND | {"always": False}),
        "failed/always-by-request": ("ok ok ok ok no", 5, OK | {"always": True}),
        "errored/crash-hides-calls": ("ok crash", 2, NO_REFUND),
        "errored/every-time": ("crash crash", 2),
    }
    cases = [case(id, script, OK, *checks) for id, (script, _, *checks) in scripts.items()]
    outcome = project.check(manifest(*cases, repeat=5, pass_rate=0.8, **SCRIPTED))
    outcome.assert_ids_are_verdicts()
    assert [len(found["trials"]) for found in outcome.cases.values()] == [script[1] for script in scripts.values()]
    assert "pass_k" not in outcome.report["summary"]


def test_all_trials_and_pass_k(project):
    cases = case("a", "ok ok no", OK), case("b", "no no no", OK)
    summary = project.check(manifest(*cases, **SCRIPTED), "--repeat", "3", "--all-trials").report["summary"]
    assert summary["agent_calls"] == 6
    assert summary["pass_k"] == pytest.approx({"1": 1 / 3, "2": 1 / 6, "3": 0}, abs=1e-6)


def test_row_pass_rate(project):
    project.write("d.csv", "q\n" + "ok\n" * 7 + "no\n" * 93)
    rows = case("row", "{{ q }}", OK, dataset="d.csv", row_pass_rate=0.07)
    assert project.check(manifest(rows)).report["summary"]["warned"] == 93
    assert project.check(None, "--filter", "row/?").code == 1
    assert project.check(manifest(rows | {"row_pass_rate": 0.08})).code == 1
    assert project.check(manifest(rows, checks=[{"not_contains": "no"}])).code == 1
    project.write("evals.yaml", manifest(rows, case("other", "ok", OK)))
    assert [len(project.check(None, "--shard", f"{n}/3").cases) for n in (1, 2, 3)] == [100, 1, 0]


def test_conversation(project):
    def talk(id, *checks, second=()):
        return {
            "id": id,
            "context": 7,
            "turns": [{"input": "a"}, {"input": "b", "checks": list(second)}],
            "checks": list(checks),
        }

    outcome = project.check(
        manifest(
            talk("passed", {"exact": "a|b"}, {"tool_order": ["a", "b"]}, second=[{"only_tools": "b"}]),
            talk("failed/call", {"tool_not_called": "a"}),
            talk("failed/earlier-reply", {"not_regex": "^a$"}),
            talk("failed/only-last-reply", {"regex": "^a$"}),
            target={"python": "agent:remember"},
        )
    )
    outcome.assert_ids_are_verdicts()
    sessions = [{turn["metadata"]["session"] for turn in outcome.run(id)["turns"]} for id in outcome.cases]
    assert [len(ids) for ids in sessions] == [1] * 4 and len(set().union(*sessions)) == 4


def test_every_turn_must_complete(project):
    def talk(id, first, *checks):
        return {"id": id, "turns": [{"input": first, "checks": list(checks)}, {"input": "ok", "checks": [OK]}]}

    cut = {"reply": "a", "status": "truncated"}
    outcome = project.check(
        manifest(talk("failed", cut), talk("passed", cut, {"status": "truncated"}), talk("errored", ""))
    )
    outcome.assert_ids_are_verdicts()
    assert len(outcome.run("errored")["turns"]) == 1


def test_replay(project):
    cases = [case("passed", "passed", OK), case("errored/other-input", "x", OK), case("errored/secret", "12345678", OK)]
    project.check(manifest(*cases), report="first.json", env={"A_KEY": "12345678"})
    (project.root / "called").unlink()
    cases = [
        case("passed", "passed", {"contains": "pass"}),
        cases[1] | {"context": 1},
        cases[2],
        case("errored/new", "ok", OK),
    ]
    outcome = project.check(manifest(*cases, target={"http": "${NOT_SET_ANYWHERE}"}), "--replay", "first.json")
    outcome.assert_ids_are_verdicts()
    assert "agent not run" in outcome.stdout.splitlines()[-1] and outcome.report["summary"]["agent_calls"] == 0


def test_masked_run_cannot_be_replayed(project):
    project.check(
        manifest(case("a", "key 12345678", {"not_contains": "12345678"})),
        report="first.json",
        env={"A_KEY": "12345678"},
    )
    assert "was masked" in project.check(None, "--replay", "first.json").run("a")["error"]


def test_no_rate_excuses_a_forbidding_gate_on_a_run_that_cannot_be_replayed(project):
    project.write_lines("runs.jsonl", [{"id": "a", "reply": reply} for reply in ["ok"] * 4 + ["12345678"]])
    leaks = case("a", "x", {"not_contains": "1234"}, repeat=5, pass_rate=0.8)
    suite = manifest(leaks, target={"recorded": "runs.jsonl"})
    assert project.check(suite, report="first.json", env={"A_KEY": "12345678"}).code == 1
    assert project.check(None, "--replay", "first.json").verdicts == {"a": "errored"}


def test_replayed_conversation_needs_every_turn(project):
    talk = {"id": "a", "turns": [{"input": {"reply": "", "status": "error"}}, {"input": "ok"}], "checks": [OK]}
    project.check(manifest(talk), report="first.json")
    expects = talk | {"checks": [{"status": ["error", "completed"]}]}
    assert project.check(manifest(expects), "--replay", "first.json").verdicts == {"a": "errored"}


def test_replay_grades_every_stored_trial(project):
    suite = manifest(case("a", "ok ok ok refund", OK, NO_REFUND), pass_rate="baseline", **SCRIPTED)
    project.check(suite, "--as-baseline", report="first.json")
    outcome = project.check(None, "--replay", "first.json")
    assert (outcome.code, len(outcome.cases["a"]["trials"])) == (1, 4)
