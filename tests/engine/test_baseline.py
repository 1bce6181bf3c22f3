import json

import pytest
from support.project import OK, case, manifest

STEADY = {f"c{n}": "ok" for n in range(20)}


def check(project, replies, *arguments, changes=None, report="report.json"):
    """Each case's last reply repeats."""
    lines = [
        {"id": id, "reply": word} for id, text in replies.items() for word in text.split() + text.split()[-1:] * 60
    ]
    project.write_lines("runs.jsonl", [line | {"reply": line["reply"].replace("crash", "")} for line in lines])
    cases = [case(id, id, OK) | (changes or {}).get(id, {}) for id in replies]
    return project.check(
        manifest(*cases, target={"recorded": "runs.jsonl"}, pass_rate="baseline"), *arguments, report=report
    )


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
    outcome = check(project, after, "--baseline", "base.json", changes={"edited": {"checks": [OK, "succeeded"]}})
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
    assert check(project, {"a": "no"}, "--as-baseline").code == 1
    assert compare(project, {"a": "ok no"}, {"a": "no"}).code == 1
    assert compare(project, {"a": "ok no"}, {"a": "no no no no no no no no ok"}).code == 0
    assert compare(project, {"a": "no", "b": "no"}, {"a": "no", "b": "ok"}).verdicts["a"] == "failed"
    outcome = compare(project, STEADY | {"a": "ok no", "b": "ok no"}, STEADY | {"a": "crash", "b": "crash no"})
    assert (outcome.verdicts["a"], outcome.verdicts["b"]) == ("errored", "warned")


def test_without_a_baseline(project):
    outcome = check(project, {"a": "no ok", "b": "ok"})
    assert outcome.code == 1 and "no baseline was found" in outcome.stdout.splitlines()[-1]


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
        project.write("base.json", damage(check(project, {"a": "ok"}, "--as-baseline").report))
    outcome = check(project, {"a": "ok"}, "--baseline", "base.json")
    assert (outcome.code, outcome.report["passed"]) == (2, False) and cause in outcome.report["error"]
