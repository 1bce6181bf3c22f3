"""How causes, differences and a slow decline are laid out, and which words are allowed."""

import pytest
from msgspec.structs import replace
from support.reports import before, gate, in_terminal, report_of, result, run_of, soft, trial

from ci_eval.github import workflow
from ci_eval.model.edits import Blame, Cause, Counts, Edit
from ci_eval.model.history import not_kept
from ci_eval.model.record import Usage
from ci_eval.model.report import Comparison, Recorded, Slide, judged
from ci_eval.report import digest, junit, markdown
from ci_eval.report.merging import merge

LINE = {"where": "the system prompt", "before": "Verify the customer.", "after": "Be quick to refund."}
MODEL = {"where": "the model", "before": "large", "after": "small"}
COUNTS = {"with_edit": Counts(0, 10), "without_edit": Counts(10, 10)}
GUILTY = Cause(**LINE, **COUNTS, cases=["a"], file="prompts/support.txt", line=14)


def failing(id, message="Forbidden", **fields):
    return result(id, trial(False, None, gate(False, message=message)), **fields)


def both(report):
    return in_terminal(report), markdown.render(report).replace("`", "").replace("**", "")


def test_a_red_comment_opens_with_the_cause_and_then_the_other_edits(capsys):
    schema = Edit(where="the tool refund", before="{}", after="{x}", untested="A schema cannot be undone.")
    report = report_of(
        failing("a", asked_again="It differs:\n- Verify the customer.\n+ Be quick to refund."),
        differences=[Edit(**MODEL), Edit(**LINE), schema],
        causes=[GUILTY],
        blame=Blame(20, ["Cannot tell what broke b."]),
        directory="agent",
    )
    sentence = "prompts/support.txt:14 broke a: it passes 0 of 10 with this edit, and 10 of 10 without."
    for text in both(report):
        assert sentence in text and text.count("- Verify the customer.") == 1 and "--blame" not in text
        assert "Cannot tell what broke b." in text and "A schema cannot be undone." in text
    comment = both(report)[1]
    assert comment.index(sentence) < comment.index("+ small") < comment.index("Forbidden")
    workflow.annotate(report)
    assert capsys.readouterr().out.startswith("::error file=agent/prompts/support.txt,line=14,")


def test_without_blame_the_differences_come_first():
    report = report_of(failing("a"), differences=[Edit(**LINE)])
    shown, comment = both(report)
    assert "--blame" in shown and comment.index("+ Be quick") < comment.index("--blame") < comment.index("Forbidden")
    assert "--blame" not in markdown.render(report_of(result("a"), differences=[Edit(**LINE)]))


def test_two_edits_that_do_harm_together_are_one_finding_across_shards():
    def shard(index, id):
        pair = [Cause(**a, **COUNTS, cases=[id], only_with=Edit(**b)) for a, b in ((LINE, MODEL), (MODEL, LINE))]
        differences = [Edit(**LINE), Edit(**MODEL)]
        return report_of(failing(id), causes=pair, differences=differences, blame=Blame(30), shard=(index, 2))

    merged = merge([shard(1, "a"), shard(2, "b")])
    assert (len(merged.differences), merged.blame) == (2, Blame(60))
    for text in both(merged):
        assert (
            text.count("broke a") == text.count("the system prompt and the model together broke a, b: the first") == 1
        )


def test_edits_stay_text_and_fit():
    hostile = "```\n@team <img src=x>\n::error::x\n" + "long " * 1000
    edits = [Edit(where=f"{n}{hostile}", before="", after=hostile, untested=hostile) for n in range(300)]
    causes = [replace(GUILTY, after=f"{n}{hostile}", file=hostile, cases=[hostile]) for n in range(30)]
    report = report_of(failing("a"), differences=edits, causes=causes, blame=Blame(1, [hostile]))
    comment = markdown.render(report, limit=64_000)
    assert "Forbidden" in comment and "\n@team" not in comment and "\n::" not in in_terminal(report)


def test_a_long_line_is_cut_where_it_changes():
    edit = Edit(where="", before="word " * 500 + "old", after="word " * 500 + "new")
    assert [line[-3:] for line in digest.diff_lines(edit, 100)] == ["old", "new"]
    edit = replace(edit, before=edit.before + " more" * 500, after=edit.after + " more" * 500)
    assert all(len(line) < 110 for line in digest.diff_lines(edit, 400))


def test_cases_that_fail_in_the_same_way_are_grouped():
    calls = [failing(f"c{n}", f'Forbidden tool call: refund {{"order": {n}}}') for n in range(10)]
    others = [failing(f"d{n}", f'Expected "{n}", but received "x".') for n in range(3)]
    report = report_of(others[0], *calls, *others[1:])
    assert [len(kind) for kind in digest.alike(report.cases)] == [1, 10, 1, 1]
    for text in both(report):
        assert "9 more fail in the same way" in text and "c9" in text
    assert in_terminal(report, verbose=True).count("Forbidden tool call") == 10


def test_a_mean_says_how_many_trials_it_lacks():
    scored, unscored = (
        trial(True, run_of(usage=Usage(5, 5)), soft(0.8)),
        trial(True, None, replace(soft(0), error=True)),
    )
    for text in both(report_of(result("a", scored, unscored, unscored))):
        assert "0.80, lacking 2 trials" in text and "Tokens per trial: 10, lacking 2 trials" in text


def compared(passing, failing, *, passed=True, fields=None, **comparison):
    """Each case had passed 4 of 4 trials, and now has one."""
    fields = {"pass_rate": "baseline", "before": before(), "verdict": "warned" if passed else None} | (fields or {})
    cases = [result(f"c{n}", trial(n < passing), **fields) for n in range(passing + failing)]
    return report_of(*cases, comparison=Comparison("main", len(cases), 1, passing / len(cases), **comparison))


@pytest.mark.parametrize(
    ("report", "words"),
    [
        (lambda: compared(29, 1), "noise explains"),
        (lambda: compared(2, 28), ""),
        (lambda: compared(29, 1, fields={"pass_rate": 0.5}), ""),
        (lambda: compared(29, 1, fields={"doubt": "The baseline has only 1 trial of it"}), ""),
        (lambda: compared(29, 1, fields={"unchanged": True}), ""),
        (lambda: compared(29, 1, passed=False, by_statistics=True), "been lucky"),
        (lambda: compared(27, 3, passed=False, by_statistics=True, dropped=True), "been lucky"),
        (lambda: compared(27, 3, passed=False, by_statistics=True), ""),
        (lambda: replace(compared(29, 1, passed=False, by_statistics=True), differences=[Edit(**LINE)]), ""),
        (lambda: compared(2, 28, passed=False, by_statistics=True, dropped=True), ""),
    ],
)
def test_noise_and_luck_need_a_test(report, words):
    for text in both(report()):
        assert "".join(each for each in ("noise explains", "been lucky") if each in text) == words


def declined(commit):
    comparison = Comparison("main", slid=True, slide=Slide(commit, 9, 30, 0.2, ["a"]))
    return judged(report_of(result("a"), comparison=comparison, as_baseline=True, past=[Recorded(9)]))


def test_a_decline_is_in_every_output(capsys):
    report = declined("abc1234" + "0" * 33)
    workflow.annotate(report)
    for text in *both(report), junit.render(report), capsys.readouterr().out:
        assert "Since commit abc1234, 9 baselines ago, the pass rate has fallen by 20 points across 30 cases" in text
    assert digest.verdict(report) == "Failed: the pass rate of 1 case has declined since commit abc1234"
    assert "@team" not in markdown.render(declined("@team"))


def test_a_run_that_is_not_kept_leaves_the_decline_for_one_that_is():
    report = not_kept(declined(None))
    assert report.passed and not (report.as_baseline or report.comparison.slid or report.past)
    assert not not_kept(replace(declined(None), unchecked_calls=["refund"])).passed
