"""Keys that hold dots, and values that were too large to record."""

import pytest
from checks.outcomes import evaluate

from ci_eval.worker.watched import TOO_LARGE

P, F, E = "passed", "failed", "errored"
RESPONSE = {
    "reply": '{"a.b": 1}',
    "metadata": {"a.py": "hello"},
    "tool_calls": [
        {"name": "find", "arguments": {"id": 1}, "result": "found"},
        {"name": "send", "arguments": {"to": "ann", "body": TOO_LARGE}, "result": "sent"},
        {"name": "note", "arguments": {"body": {"text": "hi"}}, "result": "noted"},
    ],
}


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ({"json_path": "a.b", "equals": 1}, P),
        ({"exact": "hello", "of": "metadata.a.py"}, P),
        ({"contains": "a.py", "of": "metadata.a.py"}, F),
        ({"length": {"min": 6}, "of": "metadata.a.py"}, F),
        ({"not_regex": "^hello", "of": "metadata.a.py"}, F),
        ({"tool_called": "find", "with": {"$eq": {"id": 1}}}, P),
        ({"tool_not_called": "find", "with": {"$not": {"id": 2}}}, F),
        ({"tool_not_called": "send", "with": {"$eq": {"to": "ann", "body": "x"}}}, E),
        ({"not_contains": "secret", "of": "tool_calls"}, E),
        ({"not_contains": "ann", "of": "tool_calls"}, F),
        ({"length": {"max": 100}, "of": "tool_calls.1.arguments.body"}, E),
        ({"not_contains": "secret", "of": "tool_calls[*].arguments.body.text"}, E),
        ({"not_contains": "eve", "of": "tool_calls[*].arguments.to"}, P),
        ({"contains": "ann", "of": "tool_calls"}, P),
    ],
)
def test_a_check_reads_the_value_itself_or_cannot_tell(check, verdict):
    assert evaluate(lambda text: RESPONSE, "q", [check]).verdict == verdict
