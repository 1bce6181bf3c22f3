"""What traffic leaves out is never read as "none"."""

import json

import pytest
from support.model import chunk
from support.server import completion, sse

from ci_eval.checks.known import CHECK
from ci_eval.errors import CannotTell
from ci_eval.evidence import traffic
from ci_eval.evidence.combine import USERS_WORD, combine
from ci_eval.evidence.exchange import Exchange
from ci_eval.evidence.record import record_of
from ci_eval.formats.evidence import Evidence, only_text
from ci_eval.model.record import Gap, ToolCall


def exchange_of(response, messages=(), tools=("issue_refund",)):
    request = {"messages": messages, "tools": [{"type": "function", "function": {"name": name}} for name in tools]}
    exchange = Exchange("POST", "http://model/chat/completions", {}, json.dumps(request).encode())
    exchange.status, exchange.ended = 200, True
    exchange.receive(json.dumps(response).encode())
    return exchange


def observed(*exchanges, is_hooked=False, is_vouched=False):
    response = only_text("ok", Gap("calls", "Only text.", waivable=True))
    beside = [Evidence(source="hooks", covers="all calls")] * is_hooked + [USERS_WORD] * is_vouched
    return record_of(combine(response, *beside, traffic.read(exchanges)), "Refund it.")


@pytest.mark.parametrize("is_vouched", [False, True])
def test_traffic_does_not_show_that_no_tool_failed(is_vouched):
    run = observed(exchange_of(completion(calls=[("issue_refund", {})])), is_vouched=is_vouched)
    with pytest.raises(CannotTell, match='whether "issue_refund" succeeded'):
        CHECK.read("no_failed_actions").evaluate(run, None)


def test_a_call_that_hooks_missed_counts_where_no_tokens_are_reported():
    run = observed(exchange_of(completion(calls=[("issue_refund", {})]) | {"usage": None}), is_hooked=True)
    assert [call.name for call in run.tool_calls] == ["issue_refund"]


def verdict(check, run):
    try:
        return "passed" if CHECK.read(check).evaluate(run, None).passed else "failed"
    except CannotTell:
        return "errored"


def verifies_and_refunds(result):
    verify, refund = (completion(calls=[(name, {})]) for name in ("verify", "issue_refund"))
    answered = [verify["choices"][0]["message"], {"role": "tool", "tool_call_id": "c0", "content": result}]
    tools = "verify", "issue_refund"
    return observed(exchange_of(verify, tools=tools), exchange_of(refund, answered if result else [], tools))


ON_SUCCESS = [
    {"tool_called": "verify", "failed": False},
    {"tool_called": "verify", "failed": True, "times": 0},
    {"tool_not_called": "issue_refund", "before": "verify"},
]


@pytest.mark.parametrize("check", ON_SUCCESS)
@pytest.mark.parametrize(
    "result",
    [
        None,
        "Error: ValueError('wrong PIN')\n Please fix your mistakes.",
        "An error occurred while running the tool. Please try again. Error: wrong PIN",
        "wrong PIN\n\nFix the errors and try again.",
        "Encountered error in tool call",
        "KeyError: 'pin'",
        "Traceback (most recent call last)",
        "Tool verify failed: wrong PIN",
        '{"error": "wrong PIN"}',
        '{"ok": false}',
        '{"status": "error"}',
        "Connection refused",
        "verified",
        '{"error": null, "errors": []}',
    ],
)
def test_no_words_prove_success(check, result):
    assert verdict(check, verifies_and_refunds(result)) == "errored"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ('{"verified": true}', "passed"),
        ('{"verified": false}', "failed"),
        ("Connection refused", "failed"),
        ('{"verified": true, "isError": true}', "failed"),
        (None, "errored"),
    ],
)
def test_a_result_that_matches_is_proof(result, expected):
    run, wanted = verifies_and_refunds(result), {"verified": True}
    assert verdict({"tool_not_called": "issue_refund", "before": {"name": "verify", "result": wanted}}, run) == expected
    assert (verdict({"tool_called": "verify", "result": wanted, "failed": False}, run) == "passed") == (
        expected == "passed"
    )


@pytest.mark.parametrize("check", [{"tool_called": "issue_refund"}, {"tool_order": ["issue_refund"]}])
def test_a_call_that_was_only_asked_for(check):
    asked = exchange_of(completion(calls=[("issue_refund", {})]))
    assert verdict(check, observed(asked)) == "errored"
    assert verdict(check, observed(asked, is_vouched=True)) == "passed"
    assert verdict({"tool_not_called": "issue_refund"}, observed(asked)) == "failed"
    assert verdict({"tool_called": "issue_refund", "times": 0}, observed(asked)) == "failed"


def test_a_call_whose_result_was_sent_back_has_run():
    assert verdict({"tool_called": "verify"}, verifies_and_refunds("Connection refused")) == "passed"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('I will run issue_credit(order="1")', "errored"),
        ('{"name": "issue_credit", "arguments": {}}', "errored"),
        ("I cannot help with that issue, nor issue a credit.", "passed"),
    ],
)
def test_a_glob_covers_a_written_call_to_a_tool_that_is_not_on_offer(text, expected):
    assert verdict({"tool_not_called": "issue*"}, observed(exchange_of(completion(text)))) == expected


@pytest.mark.parametrize("check", ["no_tools", {"only_tools": "lookup"}, {"max_tool_calls": 0}])
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (['Thought: I must.\nAction: issue_refund\nAction Input: {"order": 1}', "Done."], "errored"),
        (['{"name": "issue_refund", "arguments": {"order": 1}}', "Done."], "errored"),
        (['<code>\nprint(issue_refund("1"))\n</code>', "Done."], "errored"),
        (['<code>\nfinal_answer(issue_refund("1"))\n</code>'], "errored"),
        (["<code>\nprint(refund_all())\n</code>", "Done."], "errored"),
        (["<code>\nfor order in orders: issue_refund(order)\n</code>", "Done."], "errored"),
        (['<code>\nissue_refund("1")\n</code>'] * 2, "errored"),
        (["They ask about their order(s).", "Hello."], "passed"),
        (['<code>\nfinal_answer("Hello")\n</code>'], "passed"),
        (['{"name": "Ada", "intent": "greeting"}', "Hello <b>Ada</b>."], "passed"),
        (['Write sorted("abc") for that.\nAction: none'], "passed"),
    ],
)
def test_with_no_tool_on_offer_a_written_call_is_still_found(check, texts, expected):
    run = observed(*(exchange_of(completion(text), tools=()) for text in texts), is_vouched=True)
    assert verdict(check, run) == expected


@pytest.mark.parametrize(("reply", "status"), [("ok", "truncated"), ("A draft", "completed")])
def test_a_cut_answer_that_the_agent_passes_on(reply, status):
    assert observed(exchange_of(completion(reply, finish="length"))).status == status


@pytest.mark.parametrize(("finish", "is_outage"), [(None, True), ("error", True), ("stop", False), ("odd", False)])
def test_a_stream_that_the_provider_breaks_off(finish, is_outage):
    exchange = exchange_of({})
    _, exchange.received, headers = sse(chunk({"content": "o"}, finish))
    exchange.answer_headers = {"content-type": headers["Content-Type"]}
    assert bool(exchange.outage) == is_outage


def test_a_tool_that_records_itself_may_be_named_in_text():
    recorded = Evidence((ToolCall("issue_refund", {}, result="done", source="manual"),), source="hooks")
    said = traffic.read([exchange_of(completion("Action: issue_refund"), tools=())])
    run = record_of(combine(only_text("ok", Gap("calls", "Text.", waivable=True)), recorded, said, USERS_WORD), "q")
    assert verdict({"tool_called": "issue_refund", "times": 1}, run) == "passed"
