"""The terminal, the comment and the page say the same, and it is right."""

import re

import pytest
from msgspec import UNSET
from msgspec.structs import replace
from support.reports import before, everywhere, gate, in_terminal, report_of, result, run_of, soft, stored, trial

from ci_eval.model.conversation import conversation
from ci_eval.model.record import Difference, Entry, Gap, StateNotes, ToolCall, TrialRecord, Usage
from ci_eval.model.report import Comparison, Report
from ci_eval.model.results import CheckResult, Trial
from ci_eval.report import digest, markdown
from ci_eval.report.page import trials


def assert_everywhere(report, *texts):
    for shown in everywhere(report):
        assert [text for text in texts if text not in shown] == [], shown


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (1, 0.996, "fell from 100% to 99.6%"),
        (0, 0.00004, "rose from 0% to 0.004%"),
        (0.804, 0.801, "fell from 80.4% to 80.1%"),
        (0.996, 0.996, "stayed at 99.6%"),
        (0.1 + 0.2, 0.3, "stayed at 30%"),
    ],
)
def test_a_rate_is_never_rounded_into_another(old, new, text):
    assert_everywhere(report_of(result("a"), comparison=Comparison("base", 1, old, new)), text)


def test_a_mean_and_its_change_count_each_case_once():
    low = result("low", *(trial(True, run_of(cost=1), soft(0.76)) for _ in range(9)))
    high = result("high", trial(True, run_of(cost=3), soft(1)), trial(True, run_of(cost=50), soft(0), extra=True))
    low, high = (replace(each, before=before(scores={"tone": n}, cost=1)) for each, n in [(low, 0.8), (high, 1)])
    assert_everywhere(report_of(low, high), "0.88 (-0.02)", "2.00 (+100%)")


def test_a_change_says_so_if_it_leaves_cases_out():
    old = result("old", trial(True, None, soft(0.88)), before=before(scores={"tone": 0.88}))
    new = result("new", trial(True, None, soft(0.72)), change="new")
    assert_everywhere(report_of(old, new), "0.80 (+0.00 on 1 shared case)")


def errored(id, **fields):
    return result(
        id,
        stored(Trial("errored", run_of("q", error="boom", status="error", crashed=True), [])),
        verdict="errored",
        **fields,
    )


BROKEN, NEW = result("a", trial(False), change="broken"), result("b", trial(False), change="new")
WARNED, SKIPPED = result("c", verdict="warned"), result("d", verdict="skipped")
UNFINISHED = result("e", trial(False), verdict="skipped", unsettled=True)


@pytest.mark.parametrize(
    ("report", "headline"),
    [
        (
            report_of(
                BROKEN, NEW, errored("f", change="broken"), WARNED, result("g"), SKIPPED, comparison=Comparison("")
            ),
            "Failed: 3 of 5 cases (2 newly broken, 1 new or edited). 1 of the failures is an error. "
            "1 of the other 2 has a warning. 1 more case was skipped",
        ),
        (report_of(errored("a"), errored("b")), "Failed: 2 of 2 cases. The failures are all errors"),
        (
            report_of(result("a"), UNFINISHED, error="Stopped.", interrupted=True),
            "Interrupted: 0 of 1 finished case failed. 1 more case was left unfinished",
        ),
        (
            report_of(result("a", unchanged=True), result("b", unchanged=True), WARNED),
            "Passed: 3 cases. 1 of them has a warning. 2 cases were unchanged, so the model's answers were reused",
        ),
        (
            report_of(result("a"), lacks_baseline=True),
            "Passed: 1 case. There is no baseline yet, so every case is new and must pass once in 4 trials",
        ),
    ],
)
def test_headline(report, headline):
    assert digest.headline(report) == headline
    assert_everywhere(report, *headline.split(". "))


def test_an_unfinished_case_is_neither_failed_nor_skipped():
    report = report_of(UNFINISHED, error="Stopped.", interrupted=True)
    assert in_terminal(report).startswith("Unfinished (1)") and digest.rerun_here(report) is None
    assert "1 case left unfinished</summary>" in markdown.render(report)


def test_what_the_model_the_judge_and_the_simulator_cost():
    spent = {"judge_usage": Usage(1, 2), "simulator_usage": Usage(1000, 234), "simulator_cost": 0.25}
    report = report_of(result("a", trial(**spent)))
    assert "Model calls" not in dict(digest.costs(report))
    report = replace(report, summary=replace(report.summary, reused=1200))
    assert_everywhere(report, "0 sent, 1,200 reused", "Judge tokens", "Simulator tokens", "1,234", "0.25")


def test_the_hint_never_lists_some_of_the_failures():
    def failing(number, **fields):
        return report_of(*(result(f"c{n}", trial(False)) for n in range(number)), arguments=["x.yaml"], **fields)

    assert digest.rerun_here(failing(10)).command.count("--filter") == 10
    many = failing(11, directory="my app")
    assert not any("--filter" in text for text in everywhere(many))
    assert "save a run with --json report.json" in in_terminal(many)
    for text in everywhere(many)[1:]:
        assert "download report.json" in text and "cd 'my app' && ci-eval check x.yaml --failed report.json" in text


def test_why_the_model_was_asked_again_is_said_once():
    prompt = "The prompt differs.\n-Be kind.\n+Be rude."
    causes = ["A date differs.", prompt, prompt, "A tool differs.", "Rare.", "Rarer."]
    report = report_of(*(result(f"c{n}", asked_again=cause) for n, cause in enumerate(causes)))
    shown, comment, _ = everywhere(report)
    assert "  2 cases (c1, c2): The prompt differs.\n    -Be kind.\n    +Be rude.\n  1 case (c0): A date" in shown
    assert "and 2 cases for other reasons" in shown and "2 other cases" in comment
    assert comment.count("```diff\n-Be kind.\n+Be rude.\n```") == 1


def test_the_hint_names_the_json_report_that_was_written():
    report = report_of(*(result(f"c{n}", trial(False)) for n in range(11)))
    assert "again: ci-eval check --failed 'out/my run.json'" in in_terminal(
        Report(version=1, json_file="out/my run.json", passed=False, summary=report.summary, cases=report.cases)
    )


def test_a_crash_shows_its_frames_once():
    frames = '  File "agent.py", line 3, in answer\n    return 1 / 0\n'
    run = TrialRecord(status="error", error="ZeroDivisionError", crashed=True, frames=frames)
    report = report_of(*(result(id, stored(Trial("errored", run, [])), verdict="errored") for id in ("first", "b")))
    shown, comment, page = everywhere(report)
    for text in shown, comment:
        assert (text.count("return 1 / 0"), len(re.findall("same place as in `?first", text))) == (1, 1)
    assert "return 1 / 0" in page


def test_changes_of_state():
    changes = [Difference("seat", "12A", "14C"), Difference("bag", UNSET, None), Difference("meal", 1, UNSET)]
    report = report_of(result("a", trial(False, run_of(changes=changes)), before=before(run_of(changes=[]))))
    for text in everywhere(report)[:2]:
        assert re.search(r'seat: "12A" → "14C".*bag: \(absent\) → null.*meal: 1 → \(absent\)', text, re.DOTALL)
        assert "nothing" in text


def test_verbose_shows_the_whole_conversation_in_order():
    first = run_of("Hi", Entry("thought", "Hm."), ToolCall("find", {"id": 1}, result={"ok": True}), "Found.")
    calls = ToolCall("pay", error="declined", agent="billing"), ToolCall("log")
    second = run_of("Pay", *calls, "Sorry.", gaps=(Gap("tokens", "No count."),))
    report = report_of(result("a", trial(True, conversation([first, second]))))
    assert [" ".join(line.split()) for line in in_terminal(report, verbose=True).splitlines()[2:16]] == [
        "Turn 1",
        "user: Hi",
        "thought: Hm.",
        "call: find(id=1)",
        'result: {"ok": true}',
        "agent: Found.",
        "Turn 2",
        "user: Pay",
        "call: [billing] pay() [failed]",
        "error: declined",
        "call: log()",
        "result: No result was recorded.",
        "agent: Sorry.",
        "unseen: No count.",
    ]


def test_a_stored_run_whose_transcript_and_calls_disagree_loses_no_call():
    run = run_of("q", Entry("tool", call=7), "a")
    run = replace(run, tool_calls=(ToolCall("refund"),))
    assert [event.call.name for event in digest.events(run) if event.call] == ["refund"]


def test_among_many_checks_the_miss_is_shown():
    miss = CheckResult("similarity", "soft", False, 0, "", label="the-miss")
    report = report_of(result("a", trial(True, None, *(gate(True, f"g{n}") for n in range(40)), miss)))
    assert re.search(r"Checks\n  the-miss .*and 21 more", in_terminal(report), re.DOTALL)


def test_the_page_shows_the_lines_of_a_file_that_changed():
    run = run_of(changes=[Difference("a.py", "1\n2\n3\n", "1\nb\n3\n"), Difference("b.py", "1\n", "1\n1\n")])
    run = replace(run, state_notes=StateNotes(left_out=1))
    assert [(each.path, each.before, each.after) for each in trials.whole(run, [])["changes"]] == [
        ("a.py, from line 2", "2\n", "b\n"),
        ("b.py, from line 2", None, "1\n"),
        ("1 change too large to store", None, None),
    ]
