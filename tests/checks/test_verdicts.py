"""Each row is a response, a check, and the verdict that they must give."""

import pytest
from checks.outcomes import evaluate

P, W, F, E = "passed", "warned", "failed", "errored"
DOCUMENT = '{"days": 30, "ok": true, "none": null, "items": [{"n": 1}, {"n": 2}], "where": {"año": "Sí"}}'
CALLS = [
    {
        "name": "lookup",
        "arguments": {"id": "A-1", "deep": {"x": 1, "y": [1, 2]}},
        "result": '{"state": "sent", "n": 2}',
    },
    {"name": "notify", "arguments": '{"to": "o\\"ps"}', "error": "full"},
    {"name": "notify", "arguments": {"to": "sales"}, "pending": True},
]
WHOLE = {"reply": "done", "tool_calls": CALLS, "usage": {"input_tokens": 9, "output_tokens": 1}, "cost": 0.5}
PART = WHOLE | {"calls_complete": False}
CUT = {"reply": "done", "tool_calls": [{"name": "refund", "arguments": '{"id": "1'}]}
UNREAD = {"reply": "done", "tool_calls": [{"name": "search", "arguments": {"query": "shoes"}}, "search"]}

TEXT = [
    ("a b", {"contains": ["a", "b"]}, P),
    ("a b", {"contains": ["a", "B"]}, F),
    ("STRASSE", {"contains": "straße", "ignore_case": True}, P),
    ("b", {"contains_any": ["a", "b"]}, P),
    ("c", {"contains_any": ["a", "b"]}, F),
    ("cafe\u0301", {"not_contains": "caf\u00e9"}, F),
    ("can’t", {"not_contains": "can't"}, F),
    ("can't", {"not_contains": "’"}, P),
    ({"note": 'say "no"'}, {"not_contains": 'say "no"'}, F),
    ('{"note": "caf\\u00e9"}', {"not_regex": "café"}, F),
    (" OK\n", {"exact": "OK "}, P),
    ("OK.", {"exact": "OK"}, F),
    (" a", {"starts_with": "a"}, F),
    ("ab", {"starts_with": "a"}, P),
    ("a\n", {"ends_with": "a"}, F),
    ("bA", {"ends_with": "a", "ignore_case": True}, P),
    ("A\nB", {"regex": "/^a.b$/is"}, P),
    ("/assets/img", {"regex": "/assets/img"}, P),
    ("assets", {"regex": "/assets/img"}, F),
    ("AB", {"not_regex": "ab", "ignore_case": True}, F),
    ("a" * 90 + "b", {"not_regex": "^(a|aa)+$"}, E),
    ("e\u0301🙂", {"length": {"min": 2, "max": 2}}, P),
    ("a", {"length": {"min": 2}}, F),
    ("kitten", {"similarity": "sitting"}, W),
    ("a" * 93 + "b" * 7, {"similarity": "a" * 100, "at_least": 0.93, "severity": "gate"}, P),
    (" \n", {"not_contains": "x"}, E),
    (None, {"not_contains": "x"}, E),
    ("AB", {"not_regex": "ab"}, P),
    ("can't ’é", {"not_contains": "can’t"}, P),
    ("é can’t\u00a0go", {"contains": "can’t go"}, P),
]
JSON = [
    (DOCUMENT, "json", P),
    ('{"a": Infinity}', "json", F),
    ("```json\n{}\n```", "json", F),
    ("Here:\n```json\n{}\n```\nDone.", {"json": True, "unfence": True}, P),
    ("[" * 500 + "]" * 500, "json", E),
    (DOCUMENT, {"json_path": "days", "equals": 30.0}, P),
    (DOCUMENT, {"json_path": "days", "equals": "30"}, F),
    (DOCUMENT, {"json_path": "ok", "equals": 1}, F),
    (DOCUMENT, {"json_path": "ok", "min": 0}, F),
    (DOCUMENT, {"json_path": "none", "equals": None}, P),
    (DOCUMENT, {"json_path": "gone", "equals": None}, F),
    (DOCUMENT, {"json_path": "$.items.1.n", "min": 2, "max": 2}, P),
    (DOCUMENT, {"json_path": "items[*].n", "max": 1}, F),
    (DOCUMENT, {"json_path": "$..n", "min": 1}, P),
    (DOCUMENT, {"json_path": "items[?(@.n > 5)]"}, F),
    (DOCUMENT, {"json_path": "where.año", "equals": "sí", "ignore_case": True}, P),
    (DOCUMENT, {"json_path": "items.0", "equals": {}}, F),
    (DOCUMENT, {"json_schema": {"properties": {"days": {"type": "integer"}}}}, P),
    (DOCUMENT, {"json_schema": {"$defs": {"s": {"type": "string"}}, "properties": {"days": {"$ref": "#/$defs/s"}}}}, F),
    (DOCUMENT, {"json_schema": {"$id": "urn:x", "$defs": {"s": {"type": "object"}}, "$ref": "#/$defs/s"}}, P),
    (DOCUMENT, {"json_schema": {"$ref": "#"}}, E),
    ('"' + "a" * 90 + 'b"', {"json_schema": {"pattern": "^(a|aa)+$"}}, E),
    ({"a" * 90 + "b": 1}, {"json_schema": {"patternProperties": {"^(a|aa)+$": False}}}, E),
    (["a" * 90 + "b"], {"json_path": "$[?(@ =~ '^(a|aa)+$')]"}, E),
    ([{"type": "sales_call", "id": 3, "note": "secret"}], {"not_contains": "secret"}, F),
    ([{"type": "error", "line": 3}], {"json_path": "0.line", "equals": 3}, P),
    ({"answer": "a", "usage_metadata": {"input_tokens": 1}}, {"json_path": "answer"}, P),
    (DOCUMENT, {"exact": "Sí", "of": "reply.where.año"}, P),
    (DOCUMENT, {"length": {"max": 2}, "of": "reply.items[*]"}, P),
    (DOCUMENT, {"not_contains": "x", "of": "reply.gone"}, E),
    (DOCUMENT, {"json_path": "items", "equals": [{"n": 1}, {"n": 2}]}, P),
    (DOCUMENT, {"json_path": "items", "equals": [{"n": 1}]}, F),
    (DOCUMENT, {"json_path": "items", "equals": [{"n": 1}, {"n": 3}]}, F),
    (DOCUMENT, {"json_path": "items", "equals": {"n": 1}}, F),
    ('{"a": "xy"}', {"json_path": "a", "equals": ["x", "y"]}, F),
    ('{"a": [{"b": "X"}]}', {"json_path": "a", "equals": [{"b": "x"}], "ignore_case": True}, P),
    ({"reply": "a", "n": 1}, {"json_path": "n", "equals": 1, "of": "metadata"}, P),
    ('["a"]', {"length": {"min": 5}, "of": "reply"}, P),
]
TOOLS = [
    (WHOLE, {"tool_called": "lookup", "with": {"deep": {"y": [1, 2]}}, "result": {"state": "sent"}}, P),
    (WHOLE, {"tool_called": "lookup", "with": {"deep": {"y": [1]}}}, F),
    (WHOLE, {"tool_called": "lookup", "with": {"id": {"$regex": r"^A-\d$"}}}, P),
    (WHOLE, {"tool_called": "lookup", "with": {"id": "A-1"}, "exact_arguments": True}, F),
    (WHOLE, {"tool_called": "notify", "times": 2}, P),
    (WHOLE, {"tool_called": "notify", "times": {"max": 1}}, F),
    (WHOLE, {"tool_called": "notify", "failed": True, "pending": True}, F),
    (WHOLE, {"tool_called": "notify", "pending": True, "times": 1}, P),
    (WHOLE, {"tool_called": "refund", "times": 0}, P),
    (WHOLE, {"tool_not_called": "refund"}, P),
    (WHOLE, {"tool_not_called": "notify", "with": {"to": "sales"}}, F),
    (WHOLE, {"tool_not_called": "look_up"}, E),
    (WHOLE, {"tool_not_called": "lookup", "with": {"ID": "a1"}}, E),
    (WHOLE, {"tool_not_called": "lookup", "with": {"deep": {"x": "1"}}}, E),
    (WHOLE, {"tool_not_called": "lookup", "with": {"deep": {"x": -1}}}, P),
    (WHOLE, {"tool_not_called": "notify", "before": "lookup"}, P),
    (WHOLE, {"tool_not_called": "notify", "before": "verify"}, F),
    (WHOLE, {"tool_order": ["lookup", "notify", {"name": "notify", "with": {"to": "sales"}}]}, P),
    ([{"role": "assistant", "tool_calls": [{"name": "a_verify"}]}], {"tool_not_called": "a*", "before": "*verify"}, E),
    (WHOLE, {"tool_order": ["lookup", "lookup"]}, F),
    (WHOLE, {"only_tools": ["lookup"]}, F),
    (WHOLE, {"max_tool_calls": 3}, P),
    (WHOLE, "no_tools", F),
    (WHOLE, "no_failed_actions", F),
    (WHOLE, {"not_contains": 'o"ps', "of": "tool_calls"}, F),
    (WHOLE, {"exact": "sent", "of": "tool_calls.0.result.state"}, P),
    (WHOLE, {"length": {"min": 3, "max": 3}, "of": "tool_calls"}, P),
    (WHOLE, {"not_contains": "secret", "of": "tool_calls[*].arguments"}, P),
    (WHOLE, {"not_contains": "secret", "of": "tool_calls.1.result"}, P),
    (WHOLE, {"tool_called": "lookup", "result": {"$not": {"state": "lost"}}}, P),
    (WHOLE, {"tool_called": "notify", "result": {"$not": {"state": "lost"}}}, F),
    (WHOLE, {"tool_called": "notify", "result": None}, P),
    ({"reply": "a", "tool_calls": ["a"]}, "no_failed_actions", P),
    ("a", "succeeded", P),
    ({"reply": "a", "status": "truncated"}, "succeeded", F),
    # What was seen can settle some checks. What was not seen can overturn the others.
    (PART, {"tool_called": "lookup"}, P),
    (PART, {"tool_called": "lookup", "times": 1}, E),
    (PART, {"tool_called": "notify", "times": 1}, F),
    (PART, {"tool_called": "refund"}, E),
    (PART, {"tool_not_called": "refund"}, E),
    (PART, {"tool_not_called": "lookup"}, F),
    (PART, {"tool_not_called": "notify", "before": "lookup"}, E),
    (PART, {"only_tools": ["lookup", "notify"]}, E),
    (PART, {"max_tool_calls": 9}, E),
    (PART, {"max_tool_calls": 2}, F),
    (PART, {"tool_order": ["notify", "lookup"]}, E),
    (PART, {"not_contains": "refund", "of": "tool_calls"}, E),
    (PART, {"contains": "lookup", "of": "tool_calls[*].name"}, P),
    (PART, {"length": {"max": 9}, "of": "tool_calls"}, E),
    (PART, {"length": {"max": 9}, "of": "tool_calls[*].name"}, E),
    (PART, {"exact": "lookup", "of": "tool_calls.0.name"}, P),
    (PART, {"exact": "refund", "of": "tool_calls.3.name"}, E),
    ("text", "no_tools", E),
    ("text", "no_failed_actions", E),
    ({"reply": "a", "tool_calls": None}, "no_tools", E),
    ({"reply": "a", "tool_calls": [{"arguments": {}}]}, {"tool_not_called": "refund"}, E),
    (UNREAD, {"not_contains": "secret", "of": "tool_calls[*].arguments.query"}, E),
    (UNREAD, {"not_contains": "secret", "of": "tool_calls.1.arguments"}, E),
    (UNREAD, {"not_contains": "secret", "of": "tool_calls.0.arguments.query"}, P),
    (UNREAD, {"not_contains": "shoes", "of": "tool_calls[*].arguments.query"}, F),
    (CUT, {"tool_called": "refund"}, P),
    (CUT, {"tool_called": "refund", "with": {"id": "1"}}, E),
    (CUT, {"tool_not_called": "refund", "with": {"id": "2"}}, E),
    (CUT, {"tool_order": [{"name": "refund", "with": {"id": "1"}}]}, E),
]
OTHERS = [
    (WHOLE, {"max_total_tokens": 10}, P),
    (WHOLE, {"max_total_tokens": 9}, F),
    (WHOLE, {"max_cost": 0.4}, F),
    (WHOLE, {"max_seconds": 100}, P),
    ("a", {"max_total_tokens": 9}, E),
    ({"reply": "a", "usage": {"input_tokens": 1}}, {"max_total_tokens": 9}, E),
    ("a", {"max_cost": 9}, E),
    ({"reply": "a", "status": "refused"}, {"contains": "a"}, F),
    ({"reply": "a", "status": "refused"}, {"succeeded": True, "severity": "soft"}, F),
    ({"reply": "a", "status": "refused"}, {"any_of": [{"status": "refused"}, {"contains": "b"}]}, P),
    ({"reply": "a", "status": "fine"}, {"contains": "a"}, E),
    ({"reply": "a", "status": False}, {"contains": "a"}, E),
    ({"reply": "a", "error": "quota"}, {"contains": "a"}, E),
    ({"reply": "", "status": "error"}, {"status": "error"}, P),
    ("a", {"any_of": ["no_tools", {"contains": "a"}]}, P),
    ("a", {"any_of": ["no_tools", {"contains": "b"}]}, E),
    ("a", {"any_of": [{"exact": "c"}, {"contains": "b"}]}, F),
    ("a", {"python": lambda run: run["reply"] == "a"}, P),
    ("a", {"python": lambda run, n: n, "with": {"n": 0.6}, "at_least": 0.5}, P),
    ("a", {"python": lambda run: {"score": 0.99}}, F),
    ("a", {"python": lambda run: {"pass": False, "score": 1}}, E),
    ("a", {"python": lambda run: False}, F),
    ("a", {"python": lambda run: 1.5}, E),
    ("a", {"python": lambda run: "true"}, E),
    ("a", {"python": lambda run: 5}, E),
    ("a", {"python": lambda run: float("nan")}, E),
    ("a", {"python": lambda run: 1 / 0, "severity": "soft"}, W),
]


@pytest.mark.parametrize(
    ("response", "check", "verdict"),
    TEXT + JSON + TOOLS + OTHERS,
    ids=lambda value: repr(value)[:50] if "lambda" not in repr(value) else "python",
)
def test_verdict(monkeypatch, response, check, verdict):
    if "(a|aa)+" in repr(check):
        monkeypatch.setattr("ci_eval.limits.PATTERN_SECONDS", 0.05)
    result = evaluate(lambda text: response, "question", [check])
    assert result.verdict == verdict, result


@pytest.mark.parametrize(
    ("reply", "check", "message"),
    [
        ("Ok", {"contains": ["Ok", "30 days"]}, "Missing required substring(s): 30 days"),
        ("Okay", {"exact": "OK"}, 'Expected exact output "OK" but received "Okay"'),
        ("x y", {"not_contains": "x y"}, "Output contained forbidden substring(s): x y"),
        ("x", "json", "Output is not valid JSON: Expecting value"),
        ("```\n1\n```", "json", "`unfence: true`"),
        (
            '{"s": "no"}',
            {"json_path": "s", "equals": "yes"},
            'Expected JSON path "s" to equal "yes", but received "no".',
        ),
        (
            "abc",
            {"length": {"max": 2}},
            "Expected output length to be at most 2 characters, but received 3 characters.",
        ),
        ("x", "no_tools", "`calls_complete: true`"),
        (WHOLE, {"tool_called": "refund"}, 'Expected a call to "refund", but the calls were: lookup, notify, notify'),
        (WHOLE, {"tool_called": "notify", "times": 1}, '"notify" 1 time, but it was called 2 times.'),
        (WHOLE, {"tool_called": "notify", "times": {"max": 1}}, '"notify" at most 1 time, but'),
        (WHOLE, {"tool_called": "notify", "times": {"min": 3, "max": 4}}, '"notify" at least 3 times, but'),
        (
            WHOLE,
            {"tool_called": "notify", "result": 1},
            '(failed) (no result was recorded), notify {"to": "sales"} (pending) (no result was recorded)',
        ),
        (WHOLE, {"tool_not_called": "notify", "before": "a"}, 'before "a" had succeeded: notify {"to": '),
        ("a", {"length": {"min": 2}}, "at least 2 characters"),
        ("a 42", {"not_regex": r"\d+"}, ': "42"'),
        ("a", {"python": lambda run: {"score": 0, "message": "Too curt."}}, "Too curt."),
        ({"reply": "a", "error": "quota"}, "no_failed_actions", "The trial has an error: quota"),
        ({"reply": "a", "error": "quota"}, "succeeded", 'ended as "error": quota'),
        (CUT, {"tool_called": "refund", "with": {"id": "1"}}, "are not a JSON object"),
        (UNREAD, {"tool_not_called": "search", "with": {"id": "1"}}, "were not recorded"),
    ],
)
def test_message(reply, check, message):
    assert message in evaluate(lambda text: reply, "question", [check]).checks[0].message


@pytest.mark.parametrize(
    "check",
    [
        {"contains": []},
        {"starts_with": ""},
        {"regex": ".*"},
        {"regex": "a|"},
        {"not_regex": "/a/gi"},
        {"regex": "(a{1000}){1000}"},
        {"length": {"min": 0}},
        {"json_schema": {"typ": "object"}},
        {"json_schema": {"pattern": "("}},
        {"json_path": "a[?"},
        {"tool_called": "a", "times": {"min": 0}},
        {"similarity": "a", "at_least": 0},
        {"status": ["completed", "error", "truncated", "refused", "waiting"]},
        {"contains": "a", "of": "replay"},
        {"any_of": [{"no_tools": True, "always": True}]},
        {"any_of": [{"no_tools": True, "severity": "soft"}]},
        {"json_schema": {"pattern": "(a{1000}){1000}"}},
        {"only_tools": ["a", "*"]},
        {"length": {"min": 2, "max": 1}},
        {"json_path": "a", "min": 2, "max": 1},
        {"json_schema": {"$schema": 7, "type": "object"}},
        {"no_tools": False},
        "contains",
    ],
    ids=repr,
)
def test_refused(check):
    with pytest.raises(ValueError, match=next(iter(check)) if isinstance(check, dict) and len(check) == 1 else "."):
        evaluate(str, "question", [check])


def test_schema_references_are_never_fetched(serve):
    server = serve(lambda request: {})
    assert evaluate(str, "{}", [{"json_schema": {"$ref": server.url}}]).verdict == E
    assert server.requests == []
