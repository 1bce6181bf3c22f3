"""The pass rate, edits to cases, untested tools and a slow decline, in real runs."""

import itertools
import json

import pytest
from support.project import OK, case, manifest

from ci_eval.report.merging import merge
from ci_eval.store import report_files

RECORDED = {"recorded": "runs.jsonl"}
IDS = [f"c{n}" for n in range(20)]


def check(project, replies, *arguments, changes=None, report="report.json", **keys):
    """Each letter is a trial that passes or fails, and the last repeats."""
    words = {"p": "ok", "f": "no"}
    lines = ({"id": id, "reply": words[letter]} for id, text in replies.items() for letter in text + text[-1] * 20)
    project.write_lines("runs.jsonl", lines)
    cases = [case(id, id, OK) | (changes or {}).get(id, {}) for id in replies]
    suite = manifest(*cases, **{"target": RECORDED, "pass_rate": "baseline"} | keys)
    return project.check(suite, *arguments, report=report)


def failing(number):
    """A suite in which so many cases fail one trial in four."""
    return {id: "pppp" if n >= number else "pppfp" for n, id in enumerate(IDS)}


def record(project, replies, **options):
    baseline = ["--baseline", "main.json"] if project.has("main.json") else []
    outcome = check(project, replies, "--as-baseline", *baseline, **options)
    (project.root / "report.json").replace(project.root / "main.json")
    return outcome


def as_an_earlier_release_wrote_it(project, name, **fields):
    report = json.loads(project.read(name))
    del report["past"]
    for each in report["cases"]:
        for key in "past", "pass_rate", "counted", "part_hashes":
            each.pop(key, None)
    project.write(name, report | fields)


@pytest.mark.slow
def test_a_decline_is_red_once_and_only_where_it_is_recorded(project):
    record(project, failing(0))
    as_an_earlier_release_wrote_it(project, "main.json", commit="abc1234")
    assert [record(project, failing(number)).code for number in (3, 6, 9)] == [0, 0, 0]
    # One case is removed, one is added and one is edited.
    later = {id: text for id, text in failing(12).items() if id != "c19"} | {"new": "pfff"}
    edited = {"changes": {"c18": {"input": "another"}}}
    assert check(project, later, "--baseline", "main.json", **edited).code == 0
    red = record(project, later, **edited)
    assert (red.code, red.report["summary"]["failed"], red.report["comparison"]["slid"]) == (1, 0, True)
    assert "Since commit abc1234, 4 baselines ago, the pass rate has fallen by 17 points across 18 cases" in red.stdout
    assert record(project, later, **edited).code == 0


def test_a_sudden_fall_is_not_red_again_as_a_decline(project):
    worse = dict.fromkeys(IDS, "fpfpfpfp")
    assert [record(project, replies).code for replies in (failing(0), worse, worse)] == [0, 1, 0]


@pytest.mark.slow
def test_shards_find_a_decline_together_and_start_again_together(project):
    found, baselines = [], []
    for step, number in enumerate((0, 5, 10, 16, 16)):
        names = [f"{step}-{index}.json" for index in (1, 2)]
        for index, name in enumerate(names, 1):
            outcome = check(project, failing(number), "--as-baseline", f"--shard={index}/2", *baselines, report=name)
            assert outcome.code == outcome.report["comparison"]["slid"] if step else not outcome.code
        merged = merge([report_files.read(project.root / name) for name in names])
        found.append(bool(merged.comparison and merged.comparison.slid))
        baselines = [f"--baseline={name}" for name in names]
    assert found == [False, False, False, True, False]


@pytest.mark.parametrize("pass_rate", [1, 0.75, 0.25])
def test_stopping_early_does_not_bias_the_pass_rate(project, pass_rate):
    every_order = {"".join(order): "".join(order) for order in itertools.product("pf", repeat=4)}
    outcome = check(project, every_order, repeat=4, pass_rate=pass_rate)
    assert outcome.report["summary"]["agent_calls"] < 64
    assert outcome.report["summary"]["pass_rate"] == 0.5 and "Pass rate: 50%" in outcome.stdout
    as_an_earlier_release_wrote_it(project, "report.json")
    assert merge([report_files.read(project.root / "report.json")]).summary.pass_rate == 0.5


def test_a_replay_has_the_pass_rate_of_its_run(project):
    replies = {"a": "fffp", "b": "p"}
    first = check(project, replies, report="first.json")
    again = check(project, replies, "--replay", "first.json")
    assert first.report["summary"]["pass_rate"] == again.report["summary"]["pass_rate"] == 0.5


def test_what_changed_in_a_case_and_what_could_not_be_compared(project):
    replies = dict.fromkeys(["rate", "input", "context", "gates", "same"], "p")
    two_gates = {"checks": [OK, {"contains": "o"}]}
    record(project, replies, changes={"gates": two_gates, "context": {"context": {"tier": 1}}})
    changes = {
        "rate": {"pass_rate": 0.25, "repeat": 4},
        "input": {"input": "easier"},
        "context": {"context": {"tier": 2}},
    }
    outcome = check(project, replies | {"new": "fp"}, "--baseline", "main.json", changes=changes)
    assert {id: each["edited"] for id, each in outcome.cases.items() if "edited" in each} == {
        "rate": ["pass_rate: baseline → 0.25"],
        "input": ['its input: "input" → "easier"'],
        "context": ["its context"],
        "gates": ["gate removed: contains"],
    }
    assert "In rate: pass_rate: baseline → 0.25" in outcome.stdout
    assert "3 cases could not be compared with the baseline: edited (2), new (1)." in outcome.stdout
    assert "Pass rate: 83%" in outcome.stdout and "100%" not in outcome.stdout


def test_untested_tools_across_shards(project):
    def run(offer, *arguments, report):
        def line(id):
            call = {"id": "1", "type": "function", "function": {"name": f"for_{id}", "arguments": "{}"}}
            messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "assistant", "content": "ok"}]
            tools = [{"type": "function", "function": {"name": name}} for name in offer.split()]
            return {"id": id, "messages": messages, "tools": tools}

        project.write_lines("runs.jsonl", map(line, "ab"))
        named = {"tool_not_called": "drop_*", "before": "verify", "severity": "soft"}
        suite = manifest(case("a", "a", OK, named), case("b", "b", OK), target=RECORDED)
        project.check(suite, *arguments, "--markdown", "comment.md", report=report)
        return report_files.read(project.root / report)

    first = run("for_a for_b old", report="main.json")
    assert [(tool.name, tool.new) for tool in first.untested_tools] == [("old", False)]
    offer = "for_a for_b old drop_table verify delete_account"
    merged = merge([run(offer, "--baseline=main.json", f"--shard={n}/2", report=f"{n}.json") for n in (1, 2)])
    assert merged.passed and "`delete_account`" in project.read("comment.md")
    assert [(tool.name, tool.new) for tool in merged.untested_tools] == [("delete_account", True), ("old", False)]


@pytest.mark.parametrize(("replies", "rate"), [("pf", 1), ("fp", 0.25)])
def test_a_rate_that_later_trials_disprove_is_not_shown(project, replies, rate):
    check(project, {"a": "p"}, "--as-baseline", report="base.json", pass_rate=rate, repeat=4)
    outcome = check(project, {"a": replies}, "--baseline", "base.json", pass_rate=rate, repeat=4)
    assert outcome.report["summary"]["pass_rate"] is None and "The pass rate" not in outcome.stdout
    assert "Pass rate: not known without --all-trials" in outcome.stdout
