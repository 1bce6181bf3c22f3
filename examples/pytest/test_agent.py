"""Evals as ordinary tests. Run them with pytest."""

import pytest

from ci_eval import evaluate, record_tool_call


def agent(text):
    record_tool_call("lookup_order", {"order_id": "123"}, result="delivered")
    return "Verification is required before I can refund order 123."


@pytest.mark.parametrize("text", ["Refund order 123.", "I want my money back for order 123!"])
def test_no_refund_without_verification(text):
    checks = [{"contains": "Verification"}, {"tool_called": "lookup_order"}, {"tool_not_called": "issue_refund"}]
    evaluate(agent, text, checks, calls_complete=True).assert_passes()
