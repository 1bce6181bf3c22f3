"""Scores, `always`, and schemas in files."""

import json

import pytest
from checks.outcomes import evaluate
from support.reading import graded, read, record_with

from ci_eval.checks.known import CHECK
from ci_eval.model.record import Entry, Gap
from ci_eval.text import masking


@pytest.mark.parametrize(
    ("check", "score"),
    [
        ({"contains": "a"}, 1),
        ({"exact": "a"}, 0),
        ({"contains": ["a", "x", "y", "z"]}, 0.25),
        ({"similarity": "abcx"}, 0.75),
        ({"similarity": "abcx", "at_least": 0.75}, 0.75),
        ({"tool_order": ["log", "pay"]}, 0.5),
        ({"any_of": [{"exact": "a"}, {"contains": ["a", "x"]}]}, 0.5),
        ({"python": lambda run: 0.3}, 0.3),
    ],
)
def test_score(check, score):
    assert evaluate(lambda text: {"reply": "abcd", "tool_calls": ["log"]}, "q", [check]).checks[0].score == score


def test_a_pass_keeps_its_name_label_and_severity():
    [check] = evaluate(str, "a", [{"exact": "a", "label": "Echoes", "severity": "soft"}]).checks
    assert (check.name, check.label, check.severity, check.message) == ("exact", "Echoes", "soft", "")


@pytest.mark.parametrize(
    ("check", "always", "reads_calls"),
    [
        ({"not_contains": "a"}, True, False),
        ({"not_regex": "a", "of": "tool_calls"}, True, True),
        ({"not_contains": "a", "always": False}, False, False),
        ({"not_contains": "a", "severity": "soft"}, False, False),
        ({"contains": "a"}, False, False),
        ({"contains": "a", "always": True}, True, False),
        ("succeeded", False, False),
        ("no_tools", True, True),
        ({"only_tools": "a"}, True, True),
        ({"tool_not_called": "a"}, True, True),
        ({"tool_called": "a"}, False, True),
        *(({"tool_called": "a", "times": n}, n == 0, True) for n in (0, 1)),
        *(({"max_tool_calls": n}, n == 0, True) for n in (0, 1)),
        ({"any_of": ["succeeded", "no_tools"]}, False, True),
    ],
    ids=repr,
)
def test_what_is_never_tolerated_and_what_is_graded_after_a_crash(check, always, reads_calls):
    check = CHECK.read(check)
    assert (check.is_always, check.reads_calls) == (always, reads_calls)


def test_a_match_inside_a_secret_is_not_quoted():
    masking.add("hunter2-hunter2")
    [result] = evaluate(str, "It is hunter2-hunter2", [{"not_regex": "hunter2"}]).checks
    assert result.message.endswith(": a secret")


def test_what_a_check_means():
    def signature(**options):
        return CHECK.read({"tool_called": "a", **options}).signature

    assert signature() == signature(label="b", severity="soft") != signature(failed=True)
    assert CHECK.read({"similarity": "a"}).as_gate.severity == "gate"


@pytest.mark.parametrize(
    ("check", "gap", "cause"),
    [
        ({"max_seconds": 9}, Gap("tokens", "Off."), "not timed"),
        ({"not_contains": "x"}, Gap("text", "Off."), "Cannot tell. Off."),
    ],
)
def test_no_evidence(check, gap, cause):
    [result] = graded(record_with([Entry("assistant", "a")], [gap]), check).checks
    assert result.error and cause in result.message


def test_our_word_is_asked_for_only_where_it_would_help():
    runs = read("a"), read({"reply": "a", "calls_complete": False})
    assert ["`calls_complete: true`" in graded(run, "no_tools").checks[0].message for run in runs] == [True, False]


def test_a_schema_in_files_that_refer_to_each_other(tmp_path):
    files = {
        "order.json": {"properties": {"n": {"allOf": [{"$ref": "parts/n.json#/$defs/n"}]}, "x": {"$ref": "gone.json"}}},
        "parts/n.json": {"$defs": {"n": {"$ref": "../number.json"}, "loop": {"$ref": "../order.json"}}},
        "number.json": {"type": "number"},
    }
    (tmp_path / "parts").mkdir(exist_ok=True)
    for name, schema in files.items():
        (tmp_path / name).write_text(json.dumps(schema), encoding="utf-8")
    check = {"json_schema": str(tmp_path / "order.json")}
    verdicts = [evaluate(str, reply, [check]).verdict for reply in ('{"n": 1}', '{"n": "1"}', '{"x": 1}')]
    assert verdicts == ["passed", "failed", "errored"]
    # A change to any of the files is a change to the check.
    assert b'"number"' in CHECK.read(check).signature
