"""How a run ended, what it spent, and the signs of a call that we cannot read."""

import pytest
from formats.test_reading import chunk, says, user
from formats.views import read
from support.reading import graded
from support.server import completion, sse

from ci_eval.evidence.observations import Denied, End, Manual, Model, Restart, Start, Unseen

REFUND = {"name": "refund", "arguments": {"order": 1}}


@pytest.mark.parametrize(
    ("beside", "complete"),
    [
        ({"toolCalls": [REFUND]}, False),
        ({"tools_used": ["refund"]}, False),
        ({"tools": ["refund"]}, False),
        ({"last_tool": "refund"}, False),
        ({"function_call": REFUND}, False),
        ({"intermediate_steps": [[{"tool": "refund"}, "ok"]]}, False),
        ({"metadata": {"trace": {"steps": [{"tool": "refund", "input": {}}]}}}, False),
        ({"log": [{"type": "tool_use", "name": "refund"}]}, False),
        ({"messages": [says("", "refund")]}, False),
        ({"messages": [user("q"), says([{"type": "future"}]), says("ok")]}, False),
        ({"messages": [says("", "refund"), user("q"), says("ok")]}, True),
        ({"toolCalls": [], "tool_count": 0, "tool_choice": "auto", "call_id": "7", "steps": ["Pack it"]}, True),
        ({"available_tools": ["refund"], "tools": [{"name": "refund", "description": "Refunds."}]}, True),
        ({"customer": {"name": "Ada", "type": "sales_call"}}, True),
    ],
    ids=repr,
)
def test_calls_beside_the_reply(beside, complete):
    for run in (
        read({"reply": "ok", **beside}, calls_complete=True),
        read({"reply": "ok", "tool_calls": [], **beside}),
        read({"answer": "ok", **beside}, reply="answer", calls_complete=True),
        read({"answer": "ok", "a": [], **beside}, reply="answer", tool_calls="a"),
    ):
        assert graded(run, "no_tools").passed == complete


def test_a_call_that_is_also_listed_is_no_gap():
    response = {"reply": "ok", "tool_calls": [REFUND], "tools_used": ["refund"], "trace": [REFUND]}
    assert read(response).calls_complete
    assert read(response | {"tool_calls": None}, observed=[Manual(REFUND)], calls_complete=True).calls_complete
    run = read(response | {"trace": [{"name": "refund", "arguments": {"order": 2}}]})
    assert run.gap("calls").reason == 'There seems to be a call to "refund" in the key "trace", which is not read.'


def test_calls_inside_structured_output_or_a_state():
    assert not read({"answer": "a", "log": [REFUND]}, structured=True, calls_complete=True).calls_complete
    assert read({"answer": "a", "log": ["b"]}, structured=True, calls_complete=True).calls_complete
    assert not read({"messages": [says("a")], "scratch": [says("", "refund")]}).calls_complete
    assert not read({"reply": "a", "tool_calls": [], "calls_complete": False}, calls_complete=True).calls_complete


@pytest.mark.parametrize(
    ("text", "needs_offer"),
    [
        ('<tool_call>\n{"name": "refund", "arguments": {}}\n</tool_call>', False),
        ("<tool_call>\n<function=refund>\n</function>\n</tool_call>", False),
        ("<tool_call>refund<arg_key>id</arg_key>", False),
        ('[TOOL_CALLS][{"name": "refund"}]', False),
        ('[TOOL_CALLS]refund[ARGS]{"id": 1}', False),
        ('<invoke name="refund">', False),
        ("<|channel|>commentary to=functions.refund <|message|>{}", False),
        ('```json\n{"name": "refund", "parameters": {"id": 1}}\n```', True),
        ("Thought: pay\nAction: refund\nAction Input: {}", True),
        ('[refund(order_id="1")]', True),
        ('print(default_api.refund(order_id="1"))', True),
        ("refund()", True),
        ('refund{"id": 1}', True),
        ("<refund>\n<id>1</id>\n</refund>", True),
    ],
)
def test_call_left_as_text(text, needs_offer):
    run = read({"messages": [says(text)], "tools": [{"name": "refund"}]})
    assert "refund" in run.gap("calls").reason and not run.gap("calls").waivable
    assert read([says(text)]).calls_complete == needs_offer
    assert read({"messages": [says(text, "refund")], "tools": [{"name": "refund"}]}).calls_complete


@pytest.mark.parametrize("text", ["I may not use refund yet.", "A refund (of 5 EUR) is due.", "No refund(s) here."])
def test_a_mention_is_no_call(text):
    assert read({"messages": [says(text)], "tools": [{"name": "refund"}]}).calls_complete


@pytest.mark.parametrize(
    "response",
    [
        completion("Refunding.", finish="tool_calls"),
        sse(chunk(content="Refunding."), chunk("tool_calls")),
        {"type": "message", "content": [{"type": "text", "text": "Refunding."}], "stop_reason": "tool_use"},
        {"output": {"message": {"content": [{"text": "Refunding."}]}}, "stopReason": "tool_use"},
        {"steps": [{"content": ["Refunding."], "finishReason": "tool-calls"}]},
        [{"type": "ai", "content": "", "response_metadata": {"finish_reason": "tool_calls"}}, says("Done.")],
        [{"kind": "response", "finish_reason": "tool_call", "parts": []}, says("Done.")],
    ],
)
def test_calls_that_were_announced_and_never_came(response):
    run = read(response, calls_complete=True)
    assert run.status == "completed" and run.gap("calls").reason in graded(run, "no_tools").checks[0].message


@pytest.mark.parametrize(
    ("beside", "status"),
    [
        ({"error": "quota"}, "error"),
        ({"error": None, "status": "ok"}, "completed"),
        ({"error": "", "status": "approved"}, "completed"),
        ({"status": 200}, "completed"),
        ({"status": "truncated"}, "truncated"),
        *(
            ({"status": word}, "error")
            for word in ["Failed", "cancelled", "max_turns_exceeded", "timed-out", False, 500]
        ),
    ],
    ids=repr,
)
def test_ending_beside_a_reply_path(beside, status):
    for key in "answer", "reply":
        assert read({key: "Sorry", **beside}, reply=key).status == status
    assert read(sse({"answer": "Sorry"}, beside), reply="answer").status == status
    assert read({"messages": [says("Sorry")], **beside}).status == status
    assert read({"answer": "Sorry", **beside}, reply="$").status == "completed"
    assert read({"answer": "Sorry", **beside}, structured=True).status == "completed"


def test_structured_output_with_both_an_error_and_a_broken_status():
    run = read({"status": "failed", "error": "quota"}, structured=True)
    assert (run.status, run.error) == ("error", "quota")
    assert read({"status": "failed"}, reply="status").status == "completed"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ({"code": "content_filter", "message": "Blocked."}, "refused"),
        ({"message": "Output blocked by content filtering policy"}, "refused"),
        ({"code": "invalid_prompt", "message": "Invalid prompt: limited for safety reasons."}, "refused"),
        ({"code": "invalid_prompt", "message": "Invalid prompt: the schema is wrong."}, "error"),
    ],
)
def test_content_filter(error, status):
    assert read({"error": error}).status == read(sse(chunk(content="a"), {"error": error})).status == status


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens": 60, "completion_tokens": 15, "total_tokens": 4075}, (60, 4015)),
        ({"prompt_tokens": 60, "completion_tokens": 15, "total_tokens": 70}, (60, 15)),
        ({"prompt_tokens": 6, "completion_tokens": 1, "completion_tokens_details": {"reasoning_tokens": 40}}, (6, 41)),
        ({"prompt_tokens": 6, "completion_tokens": 40, "completion_tokens_details": {"reasoning_tokens": 40}}, (6, 40)),
        ({"prompt_tokens": 60, "completion_tokens": 1, "cache_read_input_tokens": 50}, (60, 1)),
        (
            {"input_tokens": 6, "output_tokens": 1, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 2},
            (13, 1),
        ),
        ({"inputTokens": 6, "outputTokens": 1, "cachedInputTokens": 50, "reasoningTokens": 9}, (56, 10)),
        ({"promptTokenCount": 6, "thoughtsTokenCount": 4, "totalTokenCount": 12}, (6, 6)),
    ],
    ids=repr,
)
def test_tokens_are_the_whole_count(usage, counts):
    for response in {"reply": "a"}, completion("a"), {"messages": [says("a")]}:
        run = read(response | {"usage": usage})
        assert (run.usage.input_tokens, run.usage.output_tokens) == counts


def test_a_run_can_be_the_answer_with_its_transcript_and_gaps():
    said = [{"role": "assistant", "text": "One"}, {"role": "tool", "call": 0, "agent": "billing"}]
    run = read({"reply": "Two", "tool_calls": ["a"], "transcript": said, "gaps": [{"kind": "calls", "reason": "Off."}]})
    assert (run.said, run.tool_calls[0].agent, run.gap("calls").reason, run.metadata) == (
        ["One", "Two"],
        "billing",
        "Off.",
        {},
    )
    assert read({"reply": "a", "transcript": "Of a phone call"}).metadata == {"transcript": "Of a phone call"}
    assert read({"reply": "a", "transcript": said}).unread


def lines(run):
    return [(e.text or run.tool_calls[e.call].name, e.agent) for e in run.transcript[1:]]


LOOP = [
    Model(says("Let me ask.", "billing")),
    Start("1", "billing", "c0"),
    Model(says("I will refund.", "refund"), agent="billing"),
    Model(says("Refunded."), agent="billing"),
    End("1", "Refunded."),
    Model(says("A draft.")),
]


def test_what_hooks_saw_joins_a_plain_reply_in_order():
    run = read("Done.", observed=LOOP)
    inner = [("I will refund.", "billing"), ("refund", "billing"), ("Refunded.", "billing")]
    assert lines(run) == [("Let me ask.", None), ("billing", None), *inner, ("A draft.", "model"), ("Done.", None)]
    assert (run.said, run.reply, run.tool_calls[0].result) == (["Let me ask.", "Done."], "Done.", "Refunded.")


def test_what_the_response_shows_stands_once():
    shown = [user("q"), says("Let me ask.", "billing"), {"role": "tool", "tool_call_id": "c0", "content": "ok"}]
    run = read([*shown, says("A draft.")], observed=LOOP)
    assert (run.said, [call.source for call in run.tool_calls]) == (["Let me ask.", "A draft."], ["response", "hook"])
    assert len(run.transcript) == 7 and run.transcript[0].role == "user"


def test_restart_denial_and_gaps():
    run = read(
        "ok",
        observed=[Manual("audit"), Model(says("", "lookup")), Restart(), Model(says("", "refund")), Denied("refund")],
    )
    assert [(call.name, call.error) for call in run.tool_calls] == [("audit", None), ("refund", "denied")]
    metered = {"reply": "a", "tool_calls": [], "usage": {"input_tokens": 9, "output_tokens": 1}, "cost": 1}
    run = read(metered, observed=[Unseen("No hooks.", ["calls", "tokens"])], calls_complete=True)
    checks = graded(run, "no_tools", {"max_total_tokens": 10}, {"max_cost": 1}, {"max_total_tokens": 9}).checks
    assert [(check.error, "No hooks." in check.message) for check in checks] == [(True, True)] * 3 + [(False, False)]
    assert read(
        metered,
        observed=[
            Model(completion("a")),
            Model(says("b") | {"usage": 0}),
            Model(completion("c") | {"usage": None}, "sub"),
        ],
    ).gap("tokens")
