"""The relay's parts that need no process."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci_eval.evidence.unchecked import UncheckedCalls
from ci_eval.mcp import results
from ci_eval.mcp.calls import Calls, TrialTerms
from ci_eval.mcp.events import events_in
from ci_eval.mcp.link import Link

KEYS = "name arguments result error content tools task taskId status resultType _meta isError serverInfo text"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["refund", "task", "failed", "completed", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=8,
)
METHODS = st.sampled_from(["tools/call", "tools/list", "tasks/get", "tasks/result", "initialize"])


def trial(id, *forbidden):
    return TrialTerms(id, f"case-{id}", ["refund"], lambda name, arguments: {"returns": "done"}, forbidden)


@given(st.lists(st.text("ab: {}", min_size=1), max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 9))
def test_events_are_whole_however_they_are_cut(texts, end, size):
    stream = "".join(f": note{end}id: 1{end}data: {text}{end}{end}" for text in texts).encode()
    events = list(events_in((stream[start : start + size] for start in range(0, len(stream), size)), 1000))
    assert [event.field(b"data").decode() for event in events] == texts
    assert b"".join(event.raw for event in events) == stream


@given(METHODS, VALUES, VALUES)
def test_any_message_passes_unchanged_unless_it_calls_a_faked_tool(method, params, result):
    calls = Calls(["shop"], UncheckedCalls())
    calls.begin(trial("1"))
    link = Link(calls.servers["shop"], calls, 1)
    link.server.is_listed = True
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    response = json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode()
    is_faked = method == "tools/call" and isinstance(params, dict) and "refund" in str(params.get("name"))
    assert link.from_client(request)[0] == (b"" if is_faked else request)
    assert link.from_server(response) == response
    assert len(calls.end().calls) == (method == "tools/call")


@given(st.text('a{}"') | st.dictionaries(st.sampled_from("ab"), st.integers()))
def test_a_check_sees_what_the_fake_returned(value):
    assert results.outcome_of({"result": results.result_of_fake(value, {})}) == (value, None)


def test_a_whole_result_is_held_to_the_schema_too():
    schema = {"type": "object", "properties": {"result": {"type": "string"}}, "required": ["result"]}
    result = results.result_of_fake({"content": [{"type": "text", "text": "done"}]}, schema)
    assert result["structuredContent"] == {"result": "done"}


def test_a_call_outside_a_turn_is_never_lost():
    def late_call():
        calls.add(calls.servers["shop"], "look", {})
        calls.note_late_calls()

    calls = Calls(["shop"], UncheckedCalls())
    calls.begin(trial("1", "look"))
    calls.end()
    late_call()
    calls.forget()
    calls.begin(trial("1", "look"))
    assert [call.name for call in calls.end().calls] == ["look"]
    late_call()
    calls.begin(trial("2")._replace(minds_late_work=False))
    seen = calls.end()
    assert not seen.calls and seen.gaps[0].tool == "look" and '"case-1" had ended. That case forbids it' in seen.fault
    late_call()
    calls.begin(trial("3"))
    assert not calls.end().gaps
    assert calls.left_over() == ['The agent called look after a trial of "case-2" had ended.']


@pytest.mark.parametrize("minds_late_work", [True, False])
@pytest.mark.parametrize("trials_after", [0, 1])
@pytest.mark.parametrize(("forbidden", "expected"), [("look", ["look"]), ("other", [])])
def test_a_late_call_may_be_from_any_trial_of_its_process(forbidden, expected, trials_after, minds_late_work):
    calls = Calls(["shop"], unchecked := UncheckedCalls(lambda call: True))
    for terms in trial("1", forbidden), trial("2")._replace(minds_late_work=minds_late_work):
        calls.begin(terms)
        calls.end()
    calls.add(calls.servers["shop"], "look", {})
    calls.note_late_calls()
    for _ in range(trials_after):
        calls.begin(trial("3"))
        calls.end()
    assert sorted(unchecked.names) == expected
    calls.left_over()
    assert sorted(unchecked.names) == expected


@pytest.mark.parametrize("next_trial", ["1", "2"])
def test_a_late_call_is_unchecked_from_its_arrival_until_a_turn_has_shown_it(next_trial):
    told = []
    calls = Calls(["shop"], UncheckedCalls(lambda call: True, lambda *change: told.append(change)))
    calls.begin(trial("1", "look"))
    calls.end()
    calls.add(calls.servers["shop"], "look", {})
    calls.note_late_calls()
    calls.begin(trial(next_trial))
    assert told == [("look", False)]
    seen = calls.end()
    assert seen.calls or seen.fault
    calls.left_over()
    assert told == [("look", False), ("look", True)]


def test_a_hooks_call_is_not_unchecked():
    calls = Calls(["shop"], unchecked := UncheckedCalls(lambda call: True))
    calls.begin(trial("1", "look"))
    calls.end()
    calls.note_late_calls()
    calls.add(calls.servers["shop"], "look", {})
    assert not unchecked.names
    calls.forget()
    calls.add(calls.servers["shop"], "look", {})
    assert unchecked.names == {"look"}
