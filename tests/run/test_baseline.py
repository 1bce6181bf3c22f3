import json

import pytest
from support.project import OK, case, manifest
from support.server import completion

STEADY = {f"c{n}": "ok" for n in range(20)}


def check(project, replies, *arguments, changes=None, report="report.json", env=None):
    """Each case's last reply repeats."""
    lines = [
        {"id": id, "reply": word} for id, text in replies.items() for word in text.split() + text.split()[-1:] * 60
    ]
    project.write_lines("runs.jsonl", [line | {"reply": line["reply"].replace("crash", "")} for line in lines])
    cases = [case(id, id, OK) | (changes or {}).get(id, {}) for id in replies]
    suite = manifest(*cases, target={"recorded": "runs.jsonl"}, pass_rate="baseline")
    return project.check(suite, *arguments, report=report, env=env)


def compare(project, before, after, *arguments, **options):
    check(project, before, "--as-baseline", report="base.json")
    return check(project, after, "--baseline", "base.json", *arguments, **options)


def test_unchanged_steady_suite_costs_one_call_a_case(project):
    outcome = compare(project, STEADY, STEADY)
    assert (outcome.code, outcome.report["summary"]["agent_calls"]) == (0, 20)


def test_noise_is_shown_and_tolerated(project):
    others = {"flaky": "no ok", "old": "no", "mended": "ok"}
    outcome = compare(project, STEADY | {"flaky": "ok no ok no", "old": "no", "mended": "no"}, STEADY | others)
    assert outcome.code == 0
    assert [(outcome.verdicts[id], outcome.cases[id]["change"]) for id in others] == [
        ("warned", "same"),
        ("warned", "still_failing"),
        ("passed", "mended"),
    ]
    assert outcome.report["comparison"]["still_failing"] == ["old"] and "flaky: Passed 2 of 4" in outcome.stdout


def test_dead_case_blocks_alone(project):
    outcome = compare(project, STEADY, STEADY | {"c3": "no", "c4": "no ok"})
    assert [id for id, verdict in outcome.verdicts.items() if verdict == "failed"] == ["c3"]
    assert outcome.cases["c3"]["reason"] == "Passed 4 of 4 on the base branch, 0 of 9 here"


def test_drop_across_the_suite(project):
    outcome = compare(project, STEADY, STEADY | {f"c{n}": "no ok" for n in range(8)})
    assert (outcome.code, outcome.report["summary"]["failed"]) == (1, 8)
    assert "pass rate fell from 100% to 60% across 20 cases" in outcome.stdout
    assert outcome.cases["c0"]["reason"].endswith("in a suite that got worse")


def test_cases_that_the_baseline_cannot_speak_for(project):
    before = STEADY | {"edited": "no", "crashed": "crash", "short": "no"}
    check(project, before, "--as-baseline", changes={"short": {"pass_rate": 1}}, report="base.json")
    after = before | {"crashed": "no", "new": "no no no no ok", "late": "no no no ok"}
    outcome = check(project, after, "--baseline", "base.json", changes={"edited": {"input": "reworded"}})
    reasons = {
        id: found["reason"].partition(",")[0] for id, found in outcome.cases.items() if found["verdict"] == "failed"
    }
    assert reasons == {
        "edited": "The case was edited",
        "crashed": "Every trial errored on the base branch",
        "short": "The baseline has only 1 trial of it",
        "new": "The case is new",
    }


def test_rename_and_soft_edits_lose_nothing_but_removal_is_shown(project):
    after = {"kept": "ok", "renamed": "no", "soft": "no", "skipped": "ok", "tagged": "ok"}
    soft = [OK | {"label": "named"}, {"similarity": "x"}]
    changes = {
        "renamed": {"input": "old"},
        "soft": {"checks": soft},
        "skipped": {"skip": "later"},
        "tagged": {"tags": "slow"},
    }
    before = {"kept": "ok", "old": "no", "soft": "no", "skipped": "ok", "tagged": "ok", "gone": "ok"}
    outcome = compare(project, before, after, "--exclude-tag", "slow", changes=changes)
    comparison = outcome.report["comparison"]
    assert (outcome.code, comparison["removed"], comparison["newly_skipped"], comparison["not_selected"]) == (
        0,
        ["gone"],
        ["skipped"],
        ["tagged"],
    )


def test_nothing_excuses_a_run_with_no_pass_or_a_case_with_only_errors(project):
    assert check(project, {"a": "no"}, "--as-baseline", report="base.json").code == 1
    assert compare(project, {"a": "ok no"}, {"a": "no"}).code == 1
    assert compare(project, {"a": "ok no"}, {"a": "no no no no no no no no ok"}).code == 0
    assert compare(project, {"a": "no", "b": "no"}, {"a": "no", "b": "ok"}).verdicts["a"] == "failed"
    outcome = compare(project, STEADY | {"a": "ok no", "b": "ok no"}, STEADY | {"a": "crash", "b": "crash no"})
    assert (outcome.verdicts["a"], outcome.verdicts["b"]) == ("errored", "warned")


def test_without_a_baseline_every_case_is_new(project):
    outcome = check(project, {"warned": "no no no ok", "failed": "no no no no ok", "passed": "ok"})
    outcome.assert_ids_are_verdicts()
    assert "There is no baseline yet, so every case is new" in outcome.stdout.splitlines()[-1]


def test_edited_gates_grade_the_baseline_again(project):
    before = STEADY | {"old": "no", "loosened": "okay", "tightened": "ok", "unknowable": "ok"}
    check(project, before, "--as-baseline", report="base.json")
    changes = {id: {"checks": [OK, {"length": {"max": 9}}]} for id in before}
    changes["loosened"] = {"checks": [{"contains": "ok"}]}
    changes["tightened"] = {"checks": [{"exact": "better"}]}
    changes["unknowable"] = {"checks": [{"any_of": [{"max_cost": 1}, {"exact": "new"}]}]}
    after = before | {"c1": "no", "loosened": "no", "tightened": "no better", "unknowable": "new"}
    outcome = check(project, after, "--baseline", "base.json", changes=changes)
    found = {id: (case["verdict"], case["change"], case.get("regraded")) for id, case in outcome.cases.items()}
    assert [found[id] for id in ("c0", "c1", "old", "loosened", "tightened", "unknowable")] == [
        ("passed", "same", True),
        ("failed", "broken", True),
        ("warned", "still_failing", True),
        ("failed", "broken", True),
        ("warned", "edited", None),
        ("passed", "edited", None),
    ]
    assert "Gates edited: c0, c1" in outcome.stdout


def test_grading_again_asks_the_judge_only_what_changed(project, serve):
    server = serve(lambda request: completion('{"score": 1, "reason": "fine"}'))

    def asked(*checks, flags=("--baseline", "base.json"), report="report.json"):
        del server.requests[:]
        suite = manifest(case("a", "ok", *checks), judge={"chat": "m", "base_url": server.url}, pass_rate="baseline")
        assert project.check(suite, *flags, report=report).code == 0
        return len(server.requests)

    assert asked({"judge": "Kind"}, flags=["--as-baseline"], report="base.json") == 4
    assert (asked({"judge": "Kind"}, OK), asked({"judge": "Kind"}, {"judge": "Brief"})) == (1, 2 + 4)


def test_a_masked_baseline_is_not_graded_again(project):
    def suite(*checks):
        return manifest(case("a", "key 12345678", *checks), pass_rate="baseline")

    project.check(suite("succeeded"), "--as-baseline", report="base.json", env={"A_KEY": "12345678"})
    assert project.check(suite({"contains": "key"}), "--baseline", "base.json").cases["a"]["change"] == "edited"


def test_repeat_is_the_least_and_all_of_it_counts(project):
    outcome = compare(project, STEADY, dict.fromkeys(STEADY, "ok ok no"), "--repeat", "6")
    assert (outcome.code, outcome.report["summary"]["agent_calls"]) == (1, 120)


def test_a_lost_cause_confirms_only_five(project):
    outcome = compare(project, STEADY, dict.fromkeys(STEADY, "no") | {"c19": "ok"})
    assert (outcome.code, outcome.report["summary"]["agent_calls"]) == (1, 20 + 5 * 8)
    assert outcome.stdout.splitlines()[-1] == "Failed: 19 of 20 cases (5 newly broken, 14 not confirmed)"
    assert outcome.cases["c9"]["reason"] == "Passed 0 of 1. Not confirmed, since 5 other cases already block"


def test_a_red_result_from_statistics_alone_names_the_remedy(project):
    assert "may have been lucky" in compare(project, STEADY, STEADY | {"c3": "no"}).stdout
    assert "lucky" not in compare(project, STEADY, STEADY | {"c3": "no", "new": "no"}).stdout


def test_the_base_branch_is_gated_and_is_still_a_baseline(project):
    check(project, STEADY, "--as-baseline", report="base.json")
    main = check(project, STEADY | {"c3": "no"}, "--as-baseline", "--baseline", "base.json", report="main.json")
    assert (main.code, main.cases["c3"]["change"]) == (1, "broken")
    assert [point["pass_rate"] for point in main.report["history"]] == [1, 0.95]
    later = check(project, STEADY | {"c3": "no"}, "--baseline", "main.json")
    assert (later.code, later.cases["c3"]["before"]["trials"], len(later.report["history"])) == (0, 4, 2)


def test_a_baseline_of_the_same_commit_keeps_the_newest_16_trials(project):
    def record(old, new, commit, replies="ok"):
        project.write_lines("runs.jsonl", [{"id": "a", "reply": word} for word in replies.split() * 20])
        suite = manifest(case("a", "x", OK), target={"recorded": "runs.jsonl"}, pass_rate="baseline")
        flags = ["--baseline", f"{old}.json"] if old else []
        outcome = project.check(suite, "--as-baseline", *flags, report=f"{new}.json", env={"GITHUB_SHA": commit})
        return [trial["verdict"] for trial in outcome.cases["a"]["trials"] if not trial.get("extra")]

    counts = [len(record(n, n + 1, "abc", "ok" if n else "ok no")) for n in range(4)]
    assert counts == [4, 8, 12, 16] and record(4, 5, "abc") == ["passed"] * 16
    assert len(record(5, 6, "def")) == 4 and record(5, 7, "abc", "no") == ["failed"] * 4


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ({"c0": "no"}, {"c0": "no"}, 0),
        ({}, {"c0": "no"}, 1),
        ({"c0": "ok no", "c1": "ok no", "c2": "ok no"}, {"c0": "no no no ok", "c1": "no ok", "c2": "no"}, 0),
        ({"c0": "no", "c1": "no", "c2": "ok no"}, {"c0": "no", "c1": "no", "c2": "no"}, 1),
        ({}, {"new": "no"}, 0),
    ],
)
def test_rows_need_both_their_share_and_the_baseline(project, before, after, code):
    def run(replies, *flags, report="report.json"):
        lines = [(id, word) for id, text in replies.items() for word in text.split() + text.split()[-1:] * 30]
        project.write_lines("runs.jsonl", [{"id": id, "reply": word} for id, word in lines])
        project.write("rows.csv", "\n".join(["q", *replies]))
        rows = case("{{ q }}", "{{ q }}", OK, dataset="rows.csv", row_pass_rate=0.9)
        suite = manifest(rows, target={"recorded": "runs.jsonl"}, pass_rate="baseline")
        return project.check(suite, *flags, report=report)

    assert run(STEADY | before, "--as-baseline", report="base.json").code == 0
    assert run(STEADY | after, "--baseline", "base.json").code == code


@pytest.mark.parametrize(
    ("cases", "changes", "commit", "cause"),
    [
        ({"first": "ok"} | STEADY, {}, "a", "different lists of cases"),
        # As when each job shuffles a dataset whose rows have numbers for ids.
        (STEADY, {"c0": {"input": "c1"}, "c1": {"input": "c0"}}, "a", "different lists of cases"),
        (STEADY, {}, "b", "different commits"),
    ],
)
def test_shards_of_different_runs_do_not_pass(project, cases, changes, commit, cause):
    check(project, STEADY, "--shard", "1/2", report="1.json", env={"GITHUB_SHA": "a" * 40})
    check(project, cases, "--shard", "2/2", changes=changes, report="2.json", env={"GITHUB_SHA": commit * 40})
    outcome = project.cli("publish", "1.json", "2.json", env={"GITHUB_STEP_SUMMARY": "summary.md"})
    assert "Incomplete" in outcome.stdout and cause in project.read("summary.md")


def test_shards_are_a_baseline_together(project):
    for n in 1, 2:
        check(project, STEADY, "--as-baseline", "--shard", f"{n}/2", report=f"{n}.json")
    outcome = check(project, STEADY | {"c3": "no"}, "--baseline", "1.json", "--baseline", "2.json", "--shard", "2/2")
    assert (outcome.cases["c3"]["change"], outcome.report["comparison"]["removed"]) == ("broken", [])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (None, "cannot be read"),
        (lambda report: json.dumps(report)[:-9], "corrupt"),
        (lambda report: {"version": 1}, "corrupt"),
        (lambda report: report | {"version": 2}, "newer ci-eval"),
        (lambda report: report | {"interrupted": True}, "interrupted"),
        (lambda report: report | {"replayed": True}, "replay"),
        (lambda report: report | {"error": "dead target"}, "dead target"),
    ],
)
def test_unusable_baseline(project, damage, cause):
    if damage:
        project.write("base.json", damage(check(project, {"a": "ok"}, "--as-baseline", report="base.json").report))
    outcome = check(project, {"a": "ok"}, "--baseline", "base.json")
    assert (outcome.code, outcome.report["passed"]) == (2, False) and cause in outcome.report["error"]
