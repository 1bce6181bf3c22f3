"""What traffic leaves out is never read as "none"."""

import json

import pytest
from support.server import completion

from ci_eval.capture import traffic
from ci_eval.capture.exchange import Exchange
from ci_eval.capture.observations import Traffic
from ci_eval.checks.known import CHECK
from ci_eval.errors import Unsettled
from ci_eval.formats.draft import Draft
from ci_eval.model.run import Entry, Gap


def observed(response, *, is_hooked=False, is_vouched=False):
    request = {"messages": [], "tools": [{"type": "function", "function": {"name": "issue_refund"}}]}
    exchange = Exchange("POST", "http://model/chat/completions", {}, json.dumps(request).encode())
    exchange.status, exchange.ended = 200, True
    exchange.receive(json.dumps(response).encode())
    draft = Draft([Entry("assistant", "ok")], [] if is_hooked else [Gap("calls", "Only text.", waivable=True)])
    traffic.add(Traffic([exchange], True, False), draft, None, is_hooked=is_hooked, is_vouched=is_vouched)
    return draft.to_run("Refund it.")


@pytest.mark.parametrize("is_vouched", [False, True])
def test_traffic_does_not_show_that_no_tool_failed(is_vouched):
    run = observed(completion(calls=[("issue_refund", {})]), is_vouched=is_vouched)
    with pytest.raises(Unsettled, match="whether a tool failed"):
        CHECK.read("no_failed_actions").evaluate(run, None)


def test_a_call_that_hooks_missed_counts_where_no_tokens_are_reported():
    run = observed(completion(calls=[("issue_refund", {})]) | {"usage": None}, is_hooked=True)
    assert [call.name for call in run.tool_calls] == ["issue_refund"]
