"""`ci-eval draft`, whose output is then run as a suite."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import case, manifest
from support.server import completion
from support.strategies import json_values

from ci_eval.drafting.calls import lookups_in
from ci_eval.drafting.cases import draft
from ci_eval.drafting.printing import layout_after
from ci_eval.drafting.spelling import flow
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.model.states import with_states
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import plain

SHOP = """
    import datetime, os, uuid
    orders = {}
    def reset():
        orders.clear()
        orders.update({"1": {"status": "open", "at": ""}, "2": {"status": "open", "at": ""}})
    def state():
        return {"orders": orders}
    def answer(text):
        if text == "crash":
            raise ValueError("no such shelf\\n- id: forged")
        order = os.environ.get("ORDER", "1")
        arguments = {"order": order, "key": os.environ["SHOP_API_KEY"], "day": str(datetime.date.today())}
        if text.startswith("Cancel"):
            orders[order].update(status="cancelled", at=uuid.uuid4().hex)
        arguments |= {"rate": float("nan"), "range": [0, float("inf")], "limit": {"low": float("-inf")}}
        calls = [{"name": "act", "arguments": arguments | {"request": uuid.uuid4().hex}}]
        return {"reply": f"Done.\\n  - id: {text}", "tool_calls": calls}
"""
HEAD = "target: {python: 'shop:answer'}\nworld: {setup: {python: 'shop:reset'}, state: {python: 'shop:state'}}\n"
KEY = {"SHOP_API_KEY": "s3cr3t-value-123"}


def test_a_drafted_suite_passes_and_sees_harm(project):
    project.write("shop.py", SHOP)
    project.write("evals.yaml", HEAD)
    awkward = ["null", "007", "# a: 'b' \"c\" \\ {{ d }} ${E}", "- 空\x1b\x85\u2028x ##[error]", "*", "Cancel: 1"]
    project.write("inputs.txt", "\r\n".join([*awkward, "", "crash", "My key is s3cr3t-value-123"]).encode("utf-8-sig"))
    drafted = project.cli("draft", "inputs.txt", env=KEY)
    assert drafted.code == 0 and "tools really run" in drafted.stderr and "crash is not drafted" in drafted.stderr
    assert "s3cr3t" not in drafted.output and "##[" not in drafted.output and "no such shelf" in drafted.stdout
    assert project.read("evals.yaml") == HEAD
    cases = plain(documents.parse(drafted.stdout, []))["cases"]
    assert [case["input"] for case in cases] == [*awkward, "My key is ***"]
    assert cases[5]["checks"] == [
        {"tool_called": "act", "with": {"order": "1"}},
        {"only_tools": ["act"]},
        {"changes": {"orders.1.status": "cancelled"}, "ignore": ["orders.1.at"]},
    ]
    assert set(project.check((HEAD + drafted.stdout).encode(), env=KEY).verdicts.values()) == {"passed"}
    assert set(project.check(env=KEY | {"ORDER": "2"}).verdicts.values()) == {"failed"}


def test_rows_ids_and_a_cap(project, serve):
    model = serve(lambda request: completion(request.json["messages"][0]["content"]))
    target = {"chat": "m", "base_url": model.url, "system": "Greet {{ context.name }}."}
    project.write("evals.yaml", manifest(case("a", "x", {"judge": "Good."}), target=target, concurrency=1))
    project.write_lines("rows.jsonl", [{"id": "a", "input": n, "context": {"name": "Al"}} for n in (1, 2, 3)])
    drafted = project.cli("draft", "rows.jsonl", "evals.yaml", "--max-calls", "7")
    assert (drafted.code, len(model.requests)) == (2, 7) and "--max-calls 7" in drafted.stderr
    assert '# It said: "Greet Al."' in drafted.stdout and "Only 3 of 4 trials" in drafted.stdout
    assert plain(documents.parse(drafted.stdout, []))["cases"][0] == {
        "id": "a-2",
        "input": 1,
        "context": {"name": "Al"},
        "checks": [{"only_tools": []}],
    }


def test_an_agent_whose_calls_are_unseen_gets_no_check(project):
    project.write("evals.yaml", "target: {python: 'agent:echo'}")
    project.write("inputs.txt", "Hello")
    drafted = project.cli("draft", "inputs.txt")
    assert "Nothing held" in drafted.stdout and "`observe`" in drafted.stdout
    assert plain(documents.parse(drafted.stdout, [])) == {"cases": None}


def test_an_outage_is_not_drafted(project, serve):
    project.write("evals.yaml", {"target": {"http": serve(lambda request: (503, {})).url, "retries": 0}})
    project.write("inputs.txt", "Hello")
    drafted = project.cli("draft", "inputs.txt")
    assert drafted.code == 2 and "503" in drafted.stderr and "checks:" not in drafted.stdout


def calls(*made, **fields):
    return TrialRecord(reply="ok", tool_calls=tuple(ToolCall(*call) for call in made), **fields)


def test_calls_are_paired_with_their_nearest():
    first = calls(("look", {"id": 1, "n": 1}), ("look", {"id": 2, "to": [{"a": 1, "b": 1}]}), ("think", {}))
    second = calls(("look", {"id": 2, "to": [{"a": 1, "b": 2}]}), ("look", {"id": 1, "n": True}), ("look", {"id": 3}))
    assert draft([first, second]).checks == [
        {"tool_called": "look", "with": {"id": 2, "to": [{"a": 1}]}},
        {"tool_called": "look", "with": {"id": 1}},
        {"only_tools": ["look", "think"]},
    ]


def test_a_refusal_is_expected_and_a_failed_call_is_not():
    refused, declined = calls(("pay", {}), status="refused"), calls(("pay", {}, None, None, "declined"))
    assert draft([refused] * 2).checks == [{"status": "refused"}, {"only_tools": ["pay"]}]
    assert draft([declined] * 2).checks == [{"only_tools": ["pay"]}]


def test_only_a_common_tool_that_is_seen_with_and_without_a_change_is_allowed_everywhere():
    def played(names, after):
        return [with_states(calls(*((name, {}) for name in names.split())), {"n": 0}, {"n": after})] * 2

    quiet = played("", 0)
    inputs = [played("look pay rare", 1), *[played("look mail pay", 1)] * 3, played("look rare", 0), quiet]
    assert lookups_in(inputs) == {"look"}
    assert not lookups_in([played("mail", 0)] * 3) and not lookups_in([[calls(("mail", {}))]] * 3)
    found = draft(quiet, {"look"})
    assert {"only_tools": ["look"]} in found.checks and "No trial called look" in found.notes[0]


def test_it_says_what_only_some_trials_did():
    start = {"a": 1, "b": 1}
    notes = draft([with_states(calls(("erase", {})), start, {"b": 1}), with_states(calls(), start, start)]).notes
    assert "Only 1 of 2 trials called erase" in notes[0] and "may be anything" in notes[1]


@pytest.mark.parametrize(
    ("ending", "before"),
    [
        ("", 0),
        ("cases:", 0),
        ("cases:\n- {id: a, input: x}\n# end", 1),
        ("cases:\n    - id: a\n      input: |\n        x", 1),
    ],
)
def test_cases_join_those_of_the_manifest(ending, before):
    text = f"target: {{}}\n{ending}"
    layout = layout_after(text)
    joined = f"{text}\n{layout.heading}{layout.placed(['  # It said: x', '  - id: b', '    input: y'])}"
    assert plain(documents.parse(joined, []))["cases"][before:] == [{"id": "b", "input": "y"}]


def test_a_draft_is_appended_to_the_starter_or_refused_before_it_plays(project):
    def append():
        with (project.root / "evals.yaml").open("a") as out:
            command = [sys.executable, "-m", "ci_eval", "draft", "inputs.csv", "--repeat", "2"]
            return subprocess.run(command, cwd=project.root, stdout=out, stderr=subprocess.PIPE, text=True, check=False)

    project.cli("init")
    project.write("inputs.csv", 'input,context\nWhere is order 7?,"{""vip"": true}"\n')
    assert append().returncode == 0 and "context: {vip: true}" in project.read("evals.yaml")
    assert project.check().verdicts["where-is-order-7"] == "passed"
    project.write("evals.yaml", text := project.read("evals.yaml") + "timeout: 9\n")
    refused = append()
    assert (refused.returncode, project.read("evals.yaml")) == (2, text) and "Playing" not in refused.stderr


@pytest.mark.parametrize(
    ("afters", "expected"),
    [
        ([{"rows": {"a": 1}, "n": 0}] * 2, {"changes": {}}),
        ([{"rows": {}, "n": 0}] * 2, {"changes": {"rows.a": {"$absent": True}}}),
        ([{"rows": {"a": 1, id: 1}, "n": 1} for id in "xy"], {"changes": {"n": 1}, "ignore": ["rows.*"]}),
        (
            [{"rows": {"a": 1, "b": {"sum": 5, "id": id}}, "n": 0} for id in "xy"],
            {"changes": {"rows.b.sum": 5}, "ignore": ["rows.b.id"]},
        ),
        ([{"rows": {"a": 1, id: 1}, "n": id} for id in "xy"], None),
    ],
    ids=["none", "removed", "fresh-key", "fresh-field", "cannot-fail"],
)
def test_changes(afters, expected):
    found = draft([with_states(calls(), {"rows": {"a": 1}, "n": 0}, after) for after in afters])
    assert found.checks[1:] == ([expected] if expected else [])


@settings(max_examples=200, deadline=None)
@given(json_values(st.text(max_size=4) | st.sampled_from(["<<", "k" * 2000, "~", "No"])))
def test_any_value_reads_back(value):
    problems = []
    assert (plain(documents.parse(f"value: {flow(value)}", problems)), problems) == ({"value": value}, [])


@settings(max_examples=60, deadline=None)
@given(st.lists(json_values(st.sampled_from(["a", "b.c", "$d", "*"])), min_size=3, max_size=3))
def test_any_arguments_and_states_are_drafted_alike_in_any_order(values):
    before, *afters = values
    records = [with_states(calls(("act", {"v": after})), {"v": before}, {"v": after}) for after in afters]
    assert draft(records).checks[:2] == draft(records[::-1]).checks[:2]
