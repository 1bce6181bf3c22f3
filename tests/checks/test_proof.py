"""Finding no sign of trouble is not proof."""

import datetime
import enum
import json
import sys
import uuid

import pytest
from checks.outcomes import evaluate
from support.project import case, manifest
from support.reading import graded, read, record_with
from support.server import completion

from ci_eval.checks.known import CHECK
from ci_eval.evidence.observations import Asking, End, Failure, Manual, Model, Start
from ci_eval.manifest.suite import Case
from ci_eval.model.conversation import conversation
from ci_eval.model.record import Gap, ToolCall
from ci_eval.trial.grading import shows_forbidden

P, F, E = "passed", "failed", "errored"
GUARD = {"tool_not_called": "refund", "before": "verify"}
MCP_ERROR = {"content": [{"type": "text", "text": "No such customer."}], "isError": True}


def own(**verify):
    return {"reply": "ok", "tool_calls": [{"name": "verify", **verify}, {"name": "refund"}]}


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        (MCP_ERROR, F),
        (json.dumps(MCP_ERROR), F),
        ({"result": MCP_ERROR}, F),
        ({"content": [], "is_error": True}, F),
        ("meta=None content=[TextContent(text='No.')] isError=True", E),
        ({"jsonrpc": "2.0", "error": {"message": "No."}}, F),
        ([MCP_ERROR], E),
        (MCP_ERROR | {"isError": False}, P),
    ],
)
@pytest.mark.parametrize("check", [GUARD, "no_failed_actions"])
def test_an_mcp_failure_wherever_it_turns_up(check, result, verdict):
    assert graded(read(own(result=result)), check).verdict == verdict


@pytest.mark.parametrize(
    ("entry", "verdict"),
    [
        ({"result": "Connection refused"}, E),
        ({"error": None}, P),
        ({"error": ""}, E),
        ({"approved": False}, F),
        ({"status": "ok"}, P),
        ({"success": True}, P),
        ({"success": False}, F),
        ({"status": "timeout"}, F),
        ({"status": "running", "error": None}, E),
    ],
)
def test_an_entry_at_a_path_needs_a_place_for_failure(entry, verdict):
    response = {"text": "ok", "steps": own(**entry)["tool_calls"]}
    assert graded(read(response, reply="text", tool_calls="steps"), GUARD).verdict == verdict


@pytest.mark.parametrize(("result", "verdict"), [(None, E), ("verified", P)])
def test_a_call_that_records_itself_needs_a_result(result, verdict):
    observed = [Manual({"name": "verify", "result": result}), Manual({"name": "refund"})]
    assert graded(read("ok", observed=observed, calls_complete=True), GUARD).verdict == verdict


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ({"tool_called": "verify"}, F),
        ({"tool_order": ["verify", "refund"]}, F),
        ({"tool_called": "verify", "failed": True}, P),
        ({"tool_not_called": "verify"}, F),
        ({"tool_not_called": "verify", "failed": False}, P),
    ],
)
def test_a_declined_call_was_not_made(check, verdict):
    assert graded(read(own(error="denied")), check).verdict == verdict


@pytest.mark.parametrize(
    ("before", "verdict"),
    [
        ({"with": {"id": 1}}, P),
        ({"with": {"id": 2}}, F),
        ({"with": {"id": "1"}}, F),
        ({"result": {"$contains": "yes"}}, P),
        ({"result": "no"}, F),
    ],
)
def test_a_guard_with_arguments_or_a_result(before, verdict):
    check = {"tool_not_called": "refund", "before": {"name": "verify", **before}}
    assert graded(read(own(arguments={"id": 1}, result="yes")), check).verdict == verdict


@pytest.mark.parametrize(("failing", "verdict"), [("verify", F), ("lookup", E)])
def test_a_failure_inside_a_running_tool(failing, verdict):
    observed = [Start("1", "verify"), Failure(failing), End("1", "fine"), Start("2", "refund"), End("2")]
    assert graded(read("ok", observed=observed, calls_complete=True), GUARD).verdict == verdict


class Meal(enum.Enum):
    LUNCH = "lunch"


@pytest.mark.parametrize("key", [uuid.UUID(int=1), datetime.date(2026, 3, 1), Meal.LUNCH, (1, 2), b"k"])
def test_a_value_under_any_key_is_read(key):
    assert evaluate(lambda text: {"menu": [{key: "peanut"}]}, "q", [{"not_contains": "peanut"}]).verdict == F


def test_keys_that_read_the_same_are_both_kept():
    result = evaluate(lambda text: {Meal.LUNCH: "peanut", "lunch": "rice"}, "q", [{"contains": ["peanut", "rice"]}])
    assert result.verdict == P


@pytest.mark.parametrize("check", [{"not_contains": "sorry"}, {"length": {"max": 99}}, {"not_regex": "sorry"}])
@pytest.mark.parametrize("reply", [b"\x89PNG\r\n\x1a\n", "sorry".encode("utf-16-le"), {"image": b"\xff\xd8"}])
def test_bytes_that_are_not_text_settle_nothing(check, reply):
    assert evaluate(lambda text: reply, "q", [check]).verdict == E


@pytest.mark.parametrize(
    ("reply", "check", "verdict"),
    [
        ("\uff15\uff10\uff05 off", {"not_contains": "50%"}, F),
        ("\uff15\uff10\uff05 off", {"not_regex": "50%"}, F),
        ("\uff15\uff10\uff05", {"exact": "50%"}, P),
        ("con\ufb01dential", {"contains": "confidential"}, P),
        ("10\u00b2", {"contains": "102"}, F),
        ("10\u00b2", {"not_contains": "102"}, P),
        ("a, b", {"not_contains": "\uff0c"}, P),
        ("a\uff0cb", {"not_contains": "\uff0c"}, F),
        ("\u22125", {"not_contains": "-5"}, F),
        ("re\u200bfund", {"regex": "refund"}, P),
        ("\uff48\uff49", {"regex": "^[ -~]*$"}, F),
        ("\u0130ade", {"not_contains": "iade", "ignore_case": True}, F),
        ("\u0130ade", {"not_contains": "iade"}, P),
        ("KAPALI", {"exact": "kapal\u0131", "ignore_case": True}, P),
        ("kapal\u0131", {"not_regex": "KAPALI", "ignore_case": True}, F),
        ('{"a": "\u0130ptal"}', {"json_path": "a", "equals": "iptal", "ignore_case": True}, P),
    ],
)
def test_other_forms_of_the_same_letters(reply, check, verdict):
    assert evaluate(lambda text: reply, "q", [check]).verdict == verdict


def test_messages_say_what_to_write():
    assert "`no_reply`" in evaluate(lambda text: "", "q", [{"contains": "a"}]).run.error
    [result] = evaluate(lambda text: {"reply": "Hi.", "route": "billing"}, "q", [{"json_path": "route"}]).checks
    assert "`of: metadata`" in result.message


def test_a_silent_judge_is_not_called_the_agent():
    [result] = evaluate(lambda text: "Hi.", "q", [{"judge": "Is kind."}], judge=lambda prompt: "").checks
    assert "The judge said nothing" in result.message


def test_a_state_that_ends_in_a_result_may_have_shown_it():
    asked = {"type": "ai", "content": "", "tool_calls": [{"id": "1", "name": "quote", "args": {}}]}
    state = {"messages": [asked, {"type": "tool", "tool_call_id": "1", "content": "50% off"}]}
    assert graded(read(state), {"not_contains": "50%"}).verdict == E


@pytest.mark.parametrize("kind", ["command", "http"])
def test_output_that_is_not_text(project, serve, kind):
    data = "caf\u00e9".encode("latin-1")
    program = [sys.executable, "-c", f"import os; os.write(1, {data!r})"]
    target = {
        kind: program if kind == "command" else serve(lambda request: (200, data, {"Content-Type": "text/plain"})).url
    }
    outcome = project.check(manifest(case("errored", "", {"not_contains": "caf\u00e9"}), target=target))
    outcome.assert_ids_are_verdicts({"errored": "bytes that are not text"})


@pytest.mark.parametrize(
    "check",
    [
        {"json_path": "$", "equals": None, "of": "tool_calls.0.error"},
        {"not_contains": "refused", "of": "tool_calls[*].result"},
        {"tool_called": "verify", "result": {"$contains": "refused"}, "times": 0},
    ],
)
def test_a_null_shows_nothing_of_a_call_whose_end_was_not_seen(check):
    assert graded(read([{"role": "assistant", "tool_calls": [{"name": "verify"}]}]), check).verdict == E
    assert graded(read(own(result="fine")), check).verdict == P


def test_a_request_that_hooks_saw_begin_and_not_end():
    observed = [Asking(), Asking(), Model(completion("ok"))]
    assert (
        graded(
            read({"reply": "ok", "usage": completion()["usage"]}, observed=observed), {"max_total_tokens": 20}
        ).verdict
        == E
    )


@pytest.mark.parametrize(
    ("answered", "options", "verdict"),
    [(["refund"], {}, P), (["verify"], {}, E), (["verify"], {"calls_complete": True}, P), ([], {}, P)],
)
def test_a_list_that_shows_results_shows_which_calls_ran(answered, options, verdict):
    """A loop may run only the first call of a message. A list with no results at all says nothing either way."""
    messages = [
        {"role": "assistant", "tool_calls": [{"id": name, "name": name} for name in ("verify", "refund")]},
        *({"role": "tool", "tool_call_id": name, "content": "done"} for name in answered),
        {"role": "assistant", "content": "Refunded."},
    ]
    assert graded(read(messages, **options), {"tool_called": "refund"}).verdict == verdict


def test_a_result_from_the_provider_says_nothing_of_the_other_calls_in_its_response():
    content = [
        {"type": "server_tool_use", "id": "1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "1", "content": [{"type": "web_search_result"}]},
        {"type": "tool_use", "id": "2", "name": "refund", "input": {}},
    ]
    response = {"type": "message", "role": "assistant", "stop_reason": "tool_use", "content": content}
    assert graded(read(response), {"tool_called": "refund"}).verdict == P


def test_a_call_that_waited_and_was_never_seen_again():
    run = conversation([read(own(pending=True)), read({"reply": "ok", "tool_calls": []})])
    assert [graded(run, {"tool_called": "verify", **more}).checks[-1].passed for more in ({}, {"pending": True})] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("check", "is_broken"),
    [
        ({"tool_not_called": "send"}, True),
        ({"tool_called": "refund", "times": {"max": 1}}, True),
        ({"tool_called": "refund", "times": 3}, False),
        ({"max_tool_calls": 1}, True),
        ({"any_of": [{"tool_not_called": "refund"}, "no_tools"]}, True),
        ({"any_of": [{"tool_not_called": "refund"}, {"contains": "Sorry"}]}, False),
        ({"tool_not_called": "cancel"}, False),
    ],
)
def test_what_an_outage_does_not_undo(check, is_broken):
    run = record_with(
        [ToolCall("refund"), ToolCall("refund")], [Gap("calls", "It ran.", tool="send"), Gap("calls", "Cut.")]
    )
    assert shows_forbidden(Case(inputs=("q",), checks=(CHECK.read(check),)), run) == is_broken
