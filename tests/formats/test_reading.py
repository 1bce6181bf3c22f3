"""Responses that the samples do not show."""

import pytest
from formats.views import read
from support.server import completion, sse


def names(run):
    return [call.name for call in run.tool_calls]


def user(content):
    return {"role": "user", "content": content}


def says(content, *tools, **more):
    return completion(content, [(tool, {}) for tool in tools])["choices"][0]["message"] | more


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


@pytest.mark.parametrize(
    "middle",
    [
        says([{"type": "future_use", "name": "refund"}]),
        says([{"futureUse": {"name": "refund"}}]),
        says("", toolInvocations=[{"toolName": "refund"}]),
        {"role": "tool", "tool_call_id": "orphan", "content": "refunded"},
        {"role": "planner", "content": "refund"},
        {"type": "future_item", "id": "1"},
        {"kind": "response", "parts": [{"part_kind": "future"}]},
        {"type": "ai", "content": "", "additional_kwargs": {"future_tool_use": [1]}},
        {"role": "assistant", "parts": [{"type": "tool-invocation", "toolInvocation": {"toolName": "refund"}}]},
        says("", tool_calls="refund"),
        says("", tool_calls=[{"function": {}}]),
        "refund",
    ],
    ids=lambda value: repr(value)[:60],
)
def test_half_understood_list_is_incomplete_even_if_vouched_for(middle):
    assert not read([user("q"), middle, says("done")], calls_complete=True).calls_complete


def test_calls_beside_the_list_are_a_gap_but_tool_definitions_are_not():
    messages = [user("q"), says("done")]
    assert not read({"messages": messages, "tool_log": ["refund"]}).calls_complete
    run = read({"messages": messages, "tools": [{"name": "refund"}], "metadata": {"reward": 1}})
    assert (run.calls_complete, run.metadata) == (True, {"reward": 1})


def test_status_beside_the_list():
    assert read({"messages": [user("q"), says("a")], "status": "truncated"}).status == "truncated"


def test_turn_starts_at_the_same_occurrence_that_we_sent():
    history = [user("yes"), says("", "first"), user("yes"), says("", "second"), user("yes"), says("", "third")]
    assert names(read(history, "yes", "yes")) == ["second", "third"]
    assert names(read(history, "other")) == ["first", "second", "third"]
    assert names(read(history, [user("yes"), says("a"), user("yes"), says("b"), user("yes")])) == ["third"]


def test_repeated_ids_are_separate_calls_with_their_own_results():
    results = [{"role": "tool", "tool_call_id": "c0", "content": text} for text in ("one", "two")]
    run = read([says("", "a"), says("", "b"), results[0], says("", "c"), results[1]])
    assert [(call.name, call.result) for call in run.tool_calls] == [("a", None), ("b", "one"), ("c", "two")]
    assert (run.status, run.calls_complete) == ("completed", True)


def test_gemini_list_pairs_by_name_and_order():
    asks = [{"functionCall": {"name": "a", "args": {"n": n}}} for n in (1, 2)]
    answers = [{"functionResponse": {"name": "a", "response": body}} for body in ({"result": "x"}, {"error": "y"})]
    run = read(
        [
            {"role": "model", "parts": asks},
            {"role": "user", "parts": answers},
            {"role": "model", "parts": [{"text": "ok"}]},
        ]
    )
    assert [(call.result, call.error) for call in run.tool_calls] == [("x", None), (None, "y")]
    assert (run.reply, run.calls_complete) == ("ok", True)


def test_gemini_stream_joins_text_and_streamed_arguments():
    def part(finish=None, **body):
        return {
            "candidates": [{"content": {"parts": [body]}, "finishReason": finish}],
            "usageMetadata": {"promptTokenCount": 4},
        }

    pieces = [{"partialArgs": [{"jsonPath": "$.id", "stringValue": text}], "willContinue": True} for text in ("1", "2")]
    calls = [part(functionCall=call) for call in ({"name": "refund", "willContinue": True}, *pieces, {})]
    events = [part(text="O"), part(text="k"), *calls, part("STOP", text="")]
    for response in sse(*events), events:
        run = read(response)
        assert (run.reply, run.status, run.tool_calls[0].arguments, run.usage.total) == (
            "Ok",
            "completed",
            {"id": "12"},
            4,
        )
    assert read(sse(*events[:-1])).status == "error"


def test_stream_of_several_completions_and_calls_without_an_index():
    calls = [chunk(tool_calls=[{"id": name, "function": {"name": name, "arguments": "{}"}}]) for name in "ab"]
    run = read(sse(chunk(content="Wait"), *calls, chunk("tool_calls"), chunk(content="Done"), chunk("stop")))
    assert (run.reply, names(run), run.status) == ("Done", ["a", "b"], "completed")


@pytest.mark.parametrize(
    "response",
    [
        sse(chunk(content="a"), {"error": {"message": "overloaded"}}, "[DONE]"),
        sse(chunk(content="a"), '{"choices": [{"del', "[DONE]"),
        sse(chunk(content="a"), chunk("tool_calls"), chunk(role="assistant")),
        completion("a", finish="novel_reason"),
        {"choices": [{"message": says("a"), "finish_reason": None}]},
        {"choices": None, "id": None, "error": {"message": "overloaded"}},
        {"type": "message", "content": [{"type": "text", "text": "a"}], "stop_reason": None},
        {"message": says("a"), "done": False},
        {"object": "response", "status": "queued", "output": []},
        {"messages": [user("q")]},
        {"messages": [user("q"), says("a")], "error": "step limit"},
    ],
    ids=lambda value: repr(value)[:60],
)
def test_abnormal_ending_is_an_error(response):
    assert read(response).status == "error"


def test_ollama_lines():
    lines = '{"message": {"content": "pass"}, "done": false}\n{"message": {"content": "word"}, "done": true}\n'
    assert read((200, lines.encode(), {"Content-Type": "application/x-ndjson"})).reply == "password"


def test_hosted_approval():
    asked = {"type": "mcp_approval_request", "id": "r", "name": "refund", "arguments": "{}"}
    assert (read([asked]).status, read([asked]).tool_calls[0].pending) == ("waiting", True)
    denied = read([asked, {"type": "mcp_approval_response", "approval_request_id": "r", "approve": False}, says("ok")])
    assert (denied.status, denied.tool_calls[0].error) == ("completed", "denied")


def test_langgraph_stream_is_whole_only_with_its_end():
    asks = {"type": "ai", "content": "", "tool_calls": [{"name": "refund", "args": {}, "id": "1"}]}
    answers, done = {"type": "tool", "content": "ok", "tool_call_id": "1"}, {"type": "ai", "content": "Done"}
    updates = [{"node": {"messages": [message]}} for message in (asks, answers, done)]
    status, body, headers = sse(*updates)
    assert (names(run := read((status, body, headers))), run.reply, run.calls_complete) == (["refund"], "Done", False)
    assert read((status, body + b"event: end\n\n", headers)).calls_complete
    assert read(sse({"messages": [user("q"), asks]})).status == "error"


def test_paths():
    response = {"data": {"answer": {"n": 1}, "steps": [{"tool": "a", "input": {"x": 1}}, "b"]}, "route": "r"}
    run = read(response, reply="data.answer", tool_calls="data.steps")
    assert (run.reply, names(run), run.calls_complete, run.metadata["route"]) == ('{"n": 1}', ["a", "b"], True, "r")
    assert read({"reply": {"text": "a"}, "status": "truncated"}, reply="reply.text").status == "truncated"
    assert read({"reply": "a", "status": "ok"}, reply="reply").status == "completed"
    assert read({"a": "x", "usage_metadata": {"tokens": 9}}, reply="a").usage is None
    assert not read({"a": "x", "b": None}, reply="a", tool_calls="b").calls_complete
    assert not read([user("q"), says("a")], reply="1.content").calls_complete
    assert read(completion("a", finish="length"), reply="choices.0.message.content").status == "truncated"
    assert read(sse({"token": "a"}, {"other": 1}, {"token": "b"}), reply="token").reply == "ab"
    assert names(read({"a": "x", "log": [says("", "refund")]}, reply="a", tool_calls="log")) == ["refund"]


@pytest.mark.parametrize(
    ("response", "options", "cause"),
    [
        ({"error": "quota"}, {}, "`reply: PATH`"),
        (sse({"token": "a"}, {"token": "b"}), {}, "`reply: PATH`"),
        ((200, b"<html>Sign in", {"Content-Type": "text/plain"}), {}, "HTML page"),
        ((200, b'{"reply": "a", "tool_c', {"Content-Type": "application/json"}), {}, "not valid JSON"),
        (sse({"a": "x", "b": []}, '{"b": [{"na'), {"reply": "a", "tool_calls": "b"}, "cut short"),
        ((200, b'{"reply": "a", "tool_calls": ["b"], "tool_calls": []}', {"Content-Type": ""}), {}, "is repeated"),
        ({"a": 1}, {"reply": "b"}, "`reply: b` finds nothing"),
        ({"a": 1}, {"reply": "a", "tool_calls": "b"}, "`tool_calls: b` finds nothing"),
        ({"reply": "a", "tool_calls": "none"}, {}, "must be a list"),
        ({"a": 1, "b": 3}, {"reply": "a", "tool_calls": "b"}, "no name"),
    ],
)
def test_no_reply(response, options, cause):
    run = read(response, **options)
    assert run.crashed and run.unread and cause in run.error


def test_text_format_and_price():
    assert read({"reply": "a", "tool_calls": []}, format="text").reply == '{"reply": "a", "tool_calls": []}'
    assert read(completion("a"), price={"input": 2, "output": 10}).cost == 0.00007


def test_tokens_that_one_request_left_out_are_no_total():
    usage = {"prompt_tokens": 9, "completion_tokens": 1}
    first = [chunk(content="a"), chunk("tool_calls")]
    last = [chunk(content="b"), chunk("stop") | {"usage": usage}]
    assert (read(sse(*last)).usage.total, read(sse(*first, *last)).usage) == (10, None)
    metered = {"type": "ai", "content": "a", "usage_metadata": {"input_tokens": 9, "output_tokens": 1}}
    by_hand = {"type": "ai", "content": "b"}
    from_model = by_hand | {"response_metadata": {"model": "m"}}
    assert (read([metered, from_model]).usage, read([metered, by_hand]).usage.total) == (None, 10)


def test_a_frameworks_zero_tokens_mean_that_nobody_counted():
    zeros = {"usage": {"input_tokens": 0, "output_tokens": 0}}
    assert read({"final_output": "a", "new_items": [], "context_wrapper": zeros}).usage is None
    assert read([{"kind": "response", "parts": [{"part_kind": "text", "content": "a"}], **zeros}]).usage is None
    assert read({"reply": "a", **zeros}).usage.total == 0


@pytest.mark.parametrize(
    ("given", "status"),
    [("timeout", "error"), ("FAILED", "error"), (False, "error"), ("Waiting", "waiting"), ("approved", "completed")],
)
def test_status_beside_a_message_list(given, status):
    assert read({"messages": [{"role": "assistant", "content": "a"}], "status": given}).status == status
