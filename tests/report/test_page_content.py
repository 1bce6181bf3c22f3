"""What a run must record, and the page must keep, for a reviewer to see why a case failed."""

import pytest
from support.project import case, manifest
from support.reports import before, data_of, report_of, result

from ci_eval import evaluate
from ci_eval.report import html
from ci_eval.report.page import size_limit

LONG = "Straße and more words. " * 40
START = {"a": {"n": 0, "m": 0, "at": 0}, "b": 0}


@pytest.mark.parametrize(
    ("check", "reply", "ending"),
    [
        ({"exact": LONG + "5 days"}, LONG + "10 days", 'words. 10 days". They differ from character 921.'),
        ({"exact": LONG + "end"}, LONG, 'more words.". They differ from character 920.'),
        ({"exact": LONG + "a", "ignore_case": True}, LONG.upper() + "B", 'WORDS. B". They differ from character 961.'),
        ({"starts_with": LONG + "a"}, LONG + "b", 'words. b". They differ from character 921.'),
    ],
    ids=["differs", "is shorter", "ignores case", "starts with"],
)
def test_long_texts_are_quoted_where_they_differ(check, reply, ending):
    assert evaluate(lambda text: reply, "x", [check]).checks[0].message.endswith(ending)


@pytest.mark.parametrize(
    ("check", "kinds"),
    [
        ({"changes": {"a.n": 1, "a.m": 2}, "ignore": "a.at"}, "wanted wrong ignored wrong"),
        ({"changes": {"a": {"n": 1, "m": 2}, "b": 1}, "ignore": "a.at"}, "wanted wrong ignored wanted"),
        ({"changes": {"b": {"$gt": 0}}, "ignore": "a"}, "ignored ignored ignored wanted"),
        ({"any_of": [{"changes": {"b": 1}}, {"changes": {"a.n": 1}, "ignore": "a"}]}, "wanted ignored ignored wrong"),
    ],
)
def test_each_change_is_wrong_wanted_or_ignored(check, kinds):
    states = iter([START, {"a": {"n": 1, "m": 1, "at": 1}, "b": 1}])
    found = evaluate(lambda text: "ok", "x", [check], state=lambda: next(states))
    assert found.run.state_notes.kinds == kinds.split()


def test_from_a_run_to_the_page(project):
    project.write("grader.py", "def judge(prompt):\n    return {'score': int('Gladly' in prompt), 'reason': 'So.'}\n")
    check = {"judge": "Is kind.", "reference": "With pleasure."}
    suite = manifest(case("a", "Kettles", check), target={"recorded": "runs.jsonl"}, judge={"python": "grader:judge"})
    for reply, flags in {"Gladly.": (), "No.": ("--baseline", "Gladly.json", "--html", "a.html")}.items():
        messages = [{"role": "user", "content": "As recorded"}, {"role": "assistant", "content": reply}]
        project.write_lines("runs.jsonl", [{"id": "a", "messages": messages}])
        project.check(suite, *flags, report=f"{reply}json")
    now, base = (trial["content"] for trial in data_of(project.read("a.html"))["cases"][0]["trials"].values())
    assert now["checks"][0]["rubrics"] == [{"criteria": "Is kind.", "reference": "With pleasure."}]
    assert (now["events"][0]["text"], base["checks"][0]["verdict"]) == ("Kettles", "passed")


def test_a_mended_case_keeps_its_baseline_on_a_full_page(monkeypatch):
    monkeypatch.setattr(size_limit, "FOR_OTHERS", 0)
    cases = result("steady", change="same", before=before()), result("fixed", change="mended", before=before(passes=0))
    fixed, steady = data_of(html.render(report_of(*cases)))["cases"]
    assert "content" in fixed["trials"]["base"] and "content" not in steady["trials"]["base"]
