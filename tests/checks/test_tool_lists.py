"""`tool_called` with a list."""

import pytest
from checks.outcomes import evaluate

CALLS = [{"name": name, "arguments": {"id": id}} for name, id in (("find", 1), ("find", 2), ("send_mail", 1))]


@pytest.mark.parametrize(
    ("names", "options", "all_seen", "some_unseen"),
    [
        (["send_mail", "find"], {}, "passed", "passed"),
        (["find", "refund"], {}, "failed", "errored"),
        (["find", "send_*"], {"with": {"id": 1}}, "passed", "passed"),
        (["find", "send_*"], {"with": {"id": 2}}, "failed", "errored"),
        (["find", "send_mail"], {"times": {"max": 2}}, "passed", "errored"),
        (["send_mail", "find"], {"times": 1}, "failed", "failed"),
        (["refund", "cancel"], {"times": 0}, "passed", "errored"),
        (["refund", "find"], {"times": 0}, "failed", "failed"),
        (["refund", "sendMail"], {"times": 0}, "errored", "errored"),
    ],
)
def test_each_tool_must_match(names, options, all_seen, some_unseen):
    for is_complete, verdict in (True, all_seen), (False, some_unseen):
        response = {"reply": "ok", "tool_calls": CALLS, "calls_complete": is_complete}
        assert evaluate(lambda run: run, response, [{"tool_called": names, **options}]).verdict == verdict


def test_message_names_each_tool_that_is_missing():
    response = {"reply": "ok", "tool_calls": CALLS}
    [check] = evaluate(lambda run: run, response, [{"tool_called": ["refund", "find", "cancel", "send_mail"]}]).checks
    assert check.score == 0.5 and '"refund"' in check.message and '"cancel"' in check.message


def test_empty_list_is_refused():
    with pytest.raises(ValueError, match="the list is empty"):
        evaluate(str, "x", [{"tool_called": []}])


@pytest.mark.parametrize(
    ("made", "options", "passed"), [(1, {}, False), (2, {}, True), (3, {}, True), (1, {"times": 1}, True)]
)
def test_a_tool_that_is_listed_twice_needs_two_calls(made, options, passed):
    response = {"reply": "ok", "tool_calls": ["find"] * made + ["refund"]}
    [check] = evaluate(lambda run: run, response, [{"tool_called": ["find", "refund", "find"], **options}]).checks
    assert (check.passed, "at least 2 times, but it was called 1 time" in check.message) == (passed, not passed)
