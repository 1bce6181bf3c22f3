"""Responses of the agent's own shape: our form, paths, and what stands beside them."""

import pytest
from formats.test_reading import chunk, says, user
from formats.views import read, view
from support.reading import body, graded
from support.server import completion, sse

from ci_eval.errors import NoResponse, Unreadable
from ci_eval.evidence.record import record_of
from ci_eval.formats.base import read_offer
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.reading import Reading, Turn
from ci_eval.model.record import Gap

N = {"n": 1}
PAY = {"name": "pay", "arguments": N}
SCHEMA = {"type": "object", "properties": {"n": {}}}
UNREAD = "[error] | [calls] | [response] | [text]"


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        *(({key: "pay"}, "pay") for key in ("tool_name", "toolName", "function")),
        *(({key: PAY, "id": 7}, 'pay#7 {"n": 1}') for key in ("function", "custom")),
        ({"name": 3, "tool": "pay"}, "pay"),
        *(({"name": "pay", key: "1"}, "pay#1") for key in ("call_id", "tool_call_id", "toolCallId")),
        *(({"name": "pay", "result": None, key: 1}, "pay -> 1") for key in ("output", "observation")),
        *(({"name": "pay", key: True}, "pay ! failed") for key in ("error", "is_error", "isError", "failed")),
        *(({"name": "pay", "status": word}, "pay ! failed") for word in ("error", "FAILED")),
        *(({"name": "pay", "status": word}, "pay ! denied") for word in ("denied", "rejected")),
        ({"name": "pay", "status": "pending"}, "pay ?"),
        ({"name": "pay", "error": {}}, "pay ! failed"),
        ({"name": "pay", "error": {"content": [{"text": "n"}, {}, {"text": "o"}]}}, "pay ! no"),
    ],
    ids=repr,
)
def test_call(entry, expected):
    assert view(read({"reply": None, "tool_calls": [entry]})) == expected


def paid(*calls, **fields):
    return {"reply": "", "tool_calls": [{"name": "pay", **call} for call in calls], **fields}


WAITS, SPOKE = {"pending": True}, {"role": "assistant", "text": "Wait"}
CALLS = {"reply": "a", "tool_calls": "b"}


@pytest.mark.parametrize(
    ("response", "options", "expected"),
    [
        (paid(WAITS, {"result": 1}), {}, "pay -> 1"),
        (paid(WAITS | {"step": 1}, {"result": 1, "step": 2}), {}, "pay -> 1"),
        (paid(WAITS | {"step": 1}, {"result": 1, "step": 1}), {}, "pay ? | pay -> 1"),
        (paid(WAITS, WAITS), {}, "pay ? | pay ?"),
        (paid({}, {}, transcript=[{"role": "tool", "call": 1}]), {}, UNREAD),
        (
            paid({}, gaps=[{"kind": "text", "reason": "Off.", "waivable": False, "part": "a"}], calls_complete=False),
            {},
            "pay | [calls] | [text]",
        ),
        (paid({}, transcript=[SPOKE | {"time": 1}], offered={"tools": ["log"]}), {}, "pay"),
        ({"reply": "ok", "status": "error"}, {}, "ok | [error]"),
        ({"messages": [says("ok")], "status": "refused"}, {}, "ok | [refused]"),
        ({"messages": [says("ok")], "functions": [{"name": "pay"}], "notes": [says("Draft")]}, {}, "ok"),
        ({"messages": [says("ok")], "old": [says("", "pay"), user("q"), says("ok")]}, {}, "ok"),
        ({"messages": [says("ok")], "sub": [says("", "pay")]}, {}, "ok | [calls]"),
        ({"messages": [says("pay()")], "functions": [{"name": "pay"}]}, {}, "pay() | [calls]"),
        ({"messages": [says("shop.pay()")], "tools": [{"name": "shop.pay"}]}, {}, "shop.pay() | [calls]"),
        ({"messages": [says("a.b.pay()")], "tools": [{"name": "pay"}]}, {}, "a.b.pay() | [calls]"),
        (
            [says("", "log"), says("to=functions.pay"), says("<function=log>", "log")],
            {},
            "log#c0 {} | to=functions.pay | <function=log> | log#c0 {} | [calls]",
        ),
        ([says("", "pay"), says("<function=pay>")], {}, "pay#c0 {} | <function=pay> | [calls]"),
        ({"reply": "ok", "history": [says("Wait"), says("ok")]}, {}, "ok | [text]"),
        ({"error": {"message": "tool_use_failed"}}, {}, "[error] | [calls]"),
        ({"error": {"code": "content_filter", "message": "No."}}, {}, "[refused]"),
        ({"error": {"code": "content_filter", "message": "tool_use_failed"}}, {}, "[refused] | [calls]"),
        ({"messages": [says("ok")], "output": PAY, "notes": [N]}, {}, "ok | [calls]"),
        # Paths
        (
            {"reply": {"text": "ok"}, "tool_calls": ["pay"], "status": "waiting"},
            {"reply": "reply.text"},
            "pay | ok | [waiting]",
        ),
        ({"reply": "ok", "tool_calls": 2, "b": ["pay"]}, {"reply": "reply", "tool_calls": "b"}, "pay | ok"),
        ({"reply": "ok", "history": [says("Wait")]}, {"reply": "reply"}, "ok | [text]"),
        ({"reply": "ok", "b": ["pay"]}, {"tool_calls": "b"}, "pay | ok"),
        ({"error": {"message": "a"}}, {"reply": "$"}, '{"error": {"message": "a"}} | [calls]'),
        (["ok", PAY], {"reply": "0"}, "ok | [calls]"),
        ({"a": ["x", "y"]}, {"reply": "a[*]"}, '["x", "y"]'),
        ({"a": "ok", "b": '["log", "pay"]'}, CALLS, "log | pay | ok"),
        ({"a": "ok", "b": None}, CALLS, "ok"),
        ({"a": "ok", "b": [], "error": "busy"}, CALLS, "ok | [error] | [calls]"),
        (
            {"a": "ok", "b": [{"c": ["log"]}, {"c": None}, {"c": ["pay"]}]},
            CALLS | {"tool_calls": "b[*].c"},
            "log | pay | ok",
        ),
        ({"a": "ok", "b": [{"role": "assistant", "tool_calls": [PAY]}]}, CALLS, 'pay {"n": 1} | ok'),
        (
            {"a": "ok", "b": [{"type": "ai", "content": "Wait", "tool_calls": [{"name": "pay"}]}]},
            CALLS,
            "Wait | pay | ok",
        ),
        ({"messages": [says("a"), says("b"), says("c")], "b": ["pay"]}, {"tool_calls": "b"}, "a | b | pay | c"),
        (completion("ok", [("pay", {})]) | {"b": ["log"]}, {"tool_calls": "b"}, "log | ok | [calls]"),
        (
            completion("ok") | {"b": [says("Wait", "pay"), says([{"type": "future"}]), says("ok")]},
            {"tool_calls": "b"},
            "Wait | pay#c0 {} | ok | [calls]",
        ),
        (sse({"a": "ok", "b": ["log"]}, {"b": "pay"}), CALLS, "log | pay | ok"),
        (sse({"a": "ok"}, {"step": PAY}), {"reply": "a"}, "ok | [calls]"),
        (sse({"a": "o"}, {"a": "k"}, {"status": "failed"}), {"reply": "a"}, "ok | [error]"),
        ('data: {"a": "ok", "status": "failed"}\n\nevent: ping\ndata: {}\n\n', {"reply": "a"}, "ok | [error]"),
        (
            'data: {"a": "o"}\n\nevent: status\ndata: {"a": "Thinking"}\n\nevent: answer\ndata: {"a": "k"}\n\n',
            {"reply": "a"},
            "ok",
        ),
        ('event: progress\ndata: {"a": "x", "b": ["pay"]}\n\ndata: {"a": "ok"}\n\n', CALLS, "pay | ok"),
        ('event: tool\ndata: pay\n\ndata: {"a": "ok"}\n\n', {"reply": "a"}, "ok | [calls]"),
        (sse({"a": "ok"}, {"type": "tool", "error": "full"}, {"a": ""}), {"reply": "a"}, "ok"),
        (
            {"messages": [says([{"type": "future"}]), says("ok")], "b": [says("", "pay")]},
            {"tool_calls": "b"},
            "pay#c0 {} | ok | [calls]",
        ),
        (completion("ok", [("pay", {})]) | {"b": ["log", "pay"]}, {"tool_calls": "b"}, "log | pay | ok"),
        # Bodies
        *((text, {"calls_complete": True}, f"{text} | [calls]") for text in (' { "reply": "a', '[{"a', "{", "[")),
        *((text, {"calls_complete": True}, text) for text in ("[1] says so", '{"a": 1}')),
        ('{"a', {}, '{"a'),
        ('{"a', {"calls_complete": True, "format": "text"}, '{"a'),
        (body('"ok"', "application/json"), {}, "ok"),
        (body('"ok"', "text/plain"), {}, '"ok"'),
        (body("null", "application/json"), {}, "[error]"),
        (body("null and void", "application/json"), {}, "null and void"),
        (body("\n<p>Sign in", "text/html"), {}, UNREAD),
        (body("ok", "text/html"), {}, "ok"),
        (body("<p>ok", "text/plain"), {}, "<p>ok"),
        (body("ok", "application/vnd.amazon.eventstream"), {}, UNREAD),
        (body("\0\0:event-type"), {}, UNREAD),
        (body("The :event-type header"), {}, "The :event-type header"),
        # Streams
        (body("data: ok", "text/event-stream"), {}, "ok | [error] | [calls]"),
        *((body("o\nk\n", f"application/{kind}"), {}, "ok") for kind in ("x-ndjson", "jsonl")),
        ('\ufeff{"token": "o"}{"token": "k"}', {"reply": "token"}, "ok"),
        ('{"token": "o"}\n{"tok', {"reply": "token"}, UNREAD),
        ("\ufeffdata: o\r\ndata: k\r\n\r\n", {}, "o\nk"),
        ("\nevent: message\ndata: ok\n\ndata:\n\n", {}, "ok"),
        ("event: tool\ndata: pay\n\ndata: ok\n\nevent: status\ndata: a\n\n", {}, "ok | [calls]"),
        ('event: tool\ndata: pay\n\ndata: {"reply": "", "tool_calls": ["pay"]}\n\n', {}, "pay"),
        (
            'event: status\ndata: {"tool": "pay", "args": {}}\n\ndata: {"reply": "", "tool_calls": ["pay"]}\n\n',
            {},
            "pay",
        ),
        (sse(completion("ok")), {}, "ok"),
        (sse('{"reply": "a", "reply": "b"}'), {}, UNREAD),
        (sse('{"'), {}, UNREAD),
        (sse('"o"', '"k\\n"', "[DONE]"), {}, "ok\n"),
        ('data: "o"\n\ndata: "k', {}, "ok | [error] | [calls]"),
        (sse('"No"', " he said", '"no"'), {}, '"No" he said"no"'),
        (sse("1", "2"), {}, "12"),
        (sse("{'token': 'o'}", "{'token': 'k'}"), {}, UNREAD),
        (sse('0:"o"', '0:"k"'), {}, UNREAD),
        ("data: data: o\ndata: \n\ndata: data: k\ndata: \n\n", {}, UNREAD),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_response(response, options, expected):
    assert view(read(response, **options)) == expected


@pytest.mark.parametrize(
    ("beside", "complete"),
    [
        *(({"log": {"type": kind}}, False) for kind in ("tool-call", "function_call")),
        ({"log": {"type": "web_search_call", "status": "completed"}}, False),
        *(({"log": {key: "pay", "input": {}}}, False) for key in ("tool_name", "toolName")),
        *(({"log": {"toolName": "log", key: 1, "name": "pay"}}, False) for key in ("result", "output", "observation")),
        *(({"log": {"name": "pay", key: 1}}, False) for key in ("args", "tool_use_id", "tool_call_id", "call_id")),
        *(({"step": {key: "pay", "result": 1}}, False) for key in ("tool", "tool_name", "toolName")),
        ({"step": {"tool": "pay", "toolCallId": "1"}}, False),
        ({"step": {"toolName": "", "n": 1}}, True),
        ({"tool_call": {"name": "pay"}}, False),
        ({"tools": [PAY | {"description": "Pays."}]}, False),
        ({"log": [[says("", "pay")]]}, False),
        ({"tool_calls_json": "", "toolCalls": '["log", "pay"]'}, False),
        ({"toolCalls": '["log"]', "last_tool": "log"}, True),
        ({"log": {"name": "Ada", "input": "a"}}, True),
        ({"tool": {"name": "pay", "description": "Pays."}}, True),
        ({"tools": [{"function": {"name": "pay", "parameters": SCHEMA}}, {"name": "a", "inputSchema": {}}]}, True),
        ({"tools": [{"name": "pay", "parameters": N}]}, False),
    ],
    ids=repr,
)
def test_sign_of_a_call(beside, complete):
    assert read({"reply": "ok", "tool_calls": ["log"], **beside}).calls_complete == complete


@pytest.mark.parametrize(
    ("definition", "arguments"),
    [
        *(({key: {"name": "pay", "parameters": SCHEMA}}, ["n"]) for key in ("function", "custom", "toolSpec")),
        ({"name": "pay", "input_schema": SCHEMA}, ["n"]),
        ({"functionDeclarations": [{"name": "pay", "parametersJsonSchema": SCHEMA}]}, ["n"]),
        ({"name": "pay", "parameters": {"properties": {}}}, None),
    ],
)
def test_tools_on_offer(definition, arguments):
    assert read_offer(["junk", definition]) == {"pay": arguments}


@pytest.mark.parametrize(
    ("response", "options", "metadata"),
    [
        ({"reply": "a", "x": 1, "metadata": N}, {}, {"x": 1, "n": 1}),
        ({"reply": "a", "x": 1, "metadata": "b"}, {}, {"x": 1, "metadata": "b"}),
        ({"reply": "a", "status": "approved", "metadata": N}, {"reply": "reply"}, {"status": "approved", "n": 1}),
        ({"reply": "a", "status": "completed"}, {"reply": "reply"}, {}),
        ({"reply": "a"}, {"reply": "reply"}, {}),
        ({"a": "b", "usage": 0, "n": 1}, {"reply": "$.a"}, N),
        ({"messages": [says("a")], "usage": 0, "n": 1}, {}, N),
    ],
)
def test_metadata(response, options, metadata):
    assert read(response, **options).metadata == metadata


def test_tokens_beside_a_reply_path():
    assert read({"a": "b", "usage": {"input_tokens": 9, "output_tokens": 1}}, reply="a").usage.total == 10


def test_a_sub_agents_words_are_not_said():
    assert read({"reply": "ok", "transcript": [SPOKE | {"agent": "billing"}]}).said == ["ok"]


def test_an_error_in_a_stream_that_we_do_not_know_is_quoted():
    assert "busy" in read(sse({"token": "a"}, {"error": "busy"})).error


def test_a_crash_keeps_the_earlier_gaps_and_the_log():
    for cause in NoResponse("It crashed."), Unreadable("It is cut."):
        run = record_of(Evidence(gaps=(Gap("tokens", "Off."),) * 2, log="Printed").crashed(cause), "q")
        assert ([gap.kind for gap in run.gaps].count("tokens"), run.log) == (1, "Printed")


def test_text_shows_no_calls():
    assert not read(sse("ok")).calls_complete


@pytest.mark.parametrize(
    "response",
    [
        [{"future": "secret"}, {"author": "a", "content": {"parts": [{"text": "ok"}]}}],
        sse({"type": "text-delta", "delta": "ok"}, {"type": "tool-future", "a": "secret"}, {"type": "finish"}),
        '0:"ok"\nz:"secret"\nd:{}\n',
        [{"future": "secret"}, says("ok")],
        [{"kind": "response", "parts": [{"part_kind": "future", "content": "secret"}]}, says("ok")],
        sse({"future": "secret"}, chunk(content="ok"), chunk("stop")),
        {"candidates": [{"content": {"parts": [{"text": text}]}} for text in ("ok", "secret")]},
    ],
)
def test_what_we_do_not_know_is_still_searched(response):
    verdicts = [graded(read(response), {"not_contains": word}).verdict for word in ("secret", "other")]
    assert verdicts == ["errored", "passed"]


@pytest.mark.parametrize("wrap", [lambda text: text, lambda text: {"messages": [user("a"), user(text), "junk"]}])
def test_a_recording_is_read_from_this_turn_to_the_next(wrap):
    said = [user("one"), says("1"), user("two"), says("2"), user("three"), says("3", "pay")]
    events = [{"author": m["role"], "content": {"parts": [{"text": m["content"]}]}} for m in said]
    for response in said, {"messages": said, "copy": said}, events:
        run = record_of(Reading().read(response, Turn(["one", wrap("two")], [wrap("three"), "four"])), "two")
        assert (view(run), run.calls_complete) == ("2", True)


@pytest.mark.parametrize(
    ("cause", "options", "expected"),
    [
        (NoResponse("It crashed."), {}, "[error] | [calls] | [response]"),
        (NoResponse("It crashed."), {"waivable": True}, "[error] | [response]"),
        (NoResponse("ContentFilterError"), {}, "[refused]"),
        (Unreadable("ContentFilterError"), {"waivable": True}, UNREAD),
    ],
)
def test_crash(cause, options, expected):
    evidence = Evidence(status="error", error="An earlier one.").crashed(cause, **options)
    run = record_of(evidence, "q")
    assert (view(run), run.error, run.calls_complete) == (expected, str(cause), False)
    assert evidence.has_response == (run.status == "refused") and all(gap.reason for gap in run.gaps)
