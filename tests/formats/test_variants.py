"""The less common shapes of each format. Each row is a response and the `view` of its run."""

import json

import pytest
from formats.test_reading import chunk, says, user
from formats.views import read, view
from support.server import completion, sse

N = {"n": 1}
OK = says("ok")
ASKS = says("", "pay")


def typed(type, **fields):
    return {"type": type, **fields}


def function(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


def calls(*fragments):
    return sse(*(chunk(tool_calls=[fragment]) for fragment in fragments), chunk("tool_calls"))


def choices(*messages):
    return {"choices": [{"message": message, "finish_reason": "stop"} for message in messages]}


def second(**delta):
    return {"choices": [{"index": 1, "delta": delta}, {"index": 0, "delta": {"content": "k"}}]}


CHAT = [
    (says("ok", reasoning="hm"), "~hm | ok"),
    ({"role": "model", "parts": [{"text": "ok"}]}, "ok"),
    (says(None, audio={"transcript": "ok"}), "ok"),
    ([{"role": "assistant", "refusal": "No."}], "No. | [refused]"),
    ([says([typed("refusal", text="No.")])], "No. | [refused]"),
    *(([says("ok", **{key: "length"})], "ok | [truncated]") for key in ("finish_reason", "stop_reason")),
    ([says("ok", FunctionLog=[1])], "ok | [calls]"),
    ([{"role": "assistant", "name": "pay"}, OK], "ok | [calls]"),
    ([says("", tool_calls=[{"name": "pay", "args": N}])], 'pay {"n": 1}'),
    ([says("", tool_calls=[{"custom": {"name": "sh", "input": "[1]"}}])], 'sh "[1]"'),
    ([says("", tool_calls=[function(7, "{}")])], "(unnamed) {} | [calls]"),
    (
        [
            says(None, function_call={"name": "pay", "arguments": ""}),
            {"role": "function", "name": "pay", "content": "y"},
        ],
        'pay {} -> "y"',
    ),
    *(
        ([says("", "pay", "log"), {"role": "tool", key: "log", "content": ["y"]}], 'pay#c0 {} | log#c1 {} -> ["y"]')
        for key in ("name", "tool_name")
    ),
    ([says("", tool_calls=[function("pay")]), {"role": "tool", "content": "y"}], 'pay -> "y"'),
    (
        [says("", tool_calls=[function("pay")]), {"role": "tool", "tool_call_id": "9", "name": "pay", "content": "y"}],
        'pay -> "y"',
    ),
    (
        [ASKS, {"role": "tool", "tool_call_id": "9", "name": "pay", "content": "y"}],
        'pay#c0 {} | pay#9 -> "y" | [calls]',
    ),
    *(
        ([ASKS, {"role": "tool", "tool_call_id": "c0", "content": "no", **mark}], "pay#c0 {} ! no")
        for mark in ({"status": "error"}, {"is_error": True})
    ),
    (
        [ASKS, {"role": "tool", "tool_call_id": "c0", "content": [typed("text", text=t) for t in "ab"]}],
        'pay#c0 {} -> "ab"',
    ),
    (
        [ASKS, {"role": "tool", "tool_call_id": "c0", "content": [typed("x", text="a")]}],
        'pay#c0 {} -> [{"type": "x", "text": "a"}]',
    ),
    ([OK, user([typed("text", text=text) for text in "ab"])], "ok | >ab"),
    ([says("Old"), user([typed("text", text=text) for text in ("q", "")]), OK], "ok"),
    ([ASKS, user([typed("tool_result", tool_use_id="c0", content="y"), "q"]), OK], 'pay#c0 {} -> "y" | >q | ok'),
    ([OK, says([typed("text", text=1)])], "ok | [malformed] | [calls] | [text]"),
    (completion("ok", finish="novel"), "ok | [error] | [calls]"),
    (choices(OK, OK), "ok"),
    (choices(OK, says("other")), "ok | [text]"),
    (choices(OK, ASKS), "ok | [calls]"),
    ([chunk(content="ok"), chunk("stop")], "ok"),
    (sse(chunk(content="o"), second(content="other"), chunk("stop")), "ok | [text]"),
    (sse(chunk(content="o"), second(tool_calls=[function("pay")]), chunk("stop")), "ok | [calls]"),
    (sse(chunk(content=[typed("text", text="ok")]), chunk("stop"), {"usage": N}, ""), "ok"),
    (sse(chunk(content="ok"), chunk("stop"), chunk("stop", role="assistant")), "ok"),
    (sse(chunk(content="ok"), chunk("stop"), chunk(role="assistant") | {"usage": N}), "ok"),
    (
        sse(chunk(content="ok"), chunk("length"), chunk(tool_calls=[function("pay")]), chunk("tool_calls")),
        "ok | pay {}",
    ),
    (sse(chunk(content="Old"), chunk("tool_calls"), chunk(content="ok"), chunk("stop")), "Old | ok | [calls]"),
    ([ASKS, {"role": "tool", "tool_call_id": "c0", "content": []}], "pay#c0 {} -> []"),
    (sse(chunk(refusal="N"), chunk(refusal="o."), chunk("stop")), "No. | [refused]"),
    (sse(chunk(content="ok"), "{oops", chunk("stop")), "ok | [error] | [calls] | [text]"),
    (sse({"error": "busy"}, chunk(content="ok"), chunk("stop")), "ok | [error] | [calls]"),
    (calls({"custom": {"name": "sh", "input": "[1"}}, {"custom": {"input": "]"}}, {}), 'sh "[1]"'),
    (calls(function("p", index=0), function("ay", "{}", index=0)), "pay {}"),
    (calls(function("pay", id="1"), function("pay", id="2")), "pay#1 {} | pay#2 {}"),
    (
        calls(function("pay", '{"n": {}', id="1"), function("pay", "}", id="1"), function("pay", "", id="1")),
        'pay#1 {"n": {}}',
    ),
    (calls(function("pay", '{"n": {}'), function("pay", "}"), function("pay", "")), 'pay {"n": {}}'),
    (calls(function("pay", "{}"), function("pay", '{"n": 1}')), 'pay {} | pay {"n": 1}'),
    (calls(function("pay", "{}", id="1"), function("pay", "{}", id="1")), 'pay#1 "{}{}"'),
    (calls(function("log", ""), function("pay", "")), "log {} | pay {}"),
    (calls(function("log", "{}", index=0), function("pay", "", index=0)), "log {} | pay {}"),
]


def responded(*output, **fields):
    return {"object": "response", "status": "completed", "output": list(output), **fields}


def event(kind, **fields):
    return typed(f"response.{kind}", output_index=0, **fields)


PAY = typed("function_call", call_id="1", name="pay", arguments="{}")
ASKED = typed("mcp_approval_request", id="r", name="pay", arguments="{}")
APPROVED = typed("mcp_approval_response", approval_request_id="r", approve=True)
RAN = typed("mcp_call", id="m", name="pay", approval_request_id="r")
ENDED = event("completed", response=responded(OK))
RESPONSES = [
    (responded(OK, status="cancelled"), "ok | [error] | [calls]"),
    (responded(OK, status="incomplete"), "ok | [error] | [calls]"),
    (responded(says("pay()"), tools=[{"name": "pay"}]), "pay() | [calls]"),
    ([typed("reasoning", summary=[{"text": "hm"}]), OK], "~hm | ok"),
    ([ASKED, APPROVED], "pay#r {}"),
    ([ASKED, APPROVED, RAN | {"output": "y"}], 'pay#r {} -> "y"'),
    ([ASKED, RAN, OK], "pay#r {} | ok"),
    ([ASKED, RAN | {"error": {"message": "no"}}], "pay#r {} ! no"),
    ([typed("web_search_call", id="1", status="failed")], "web_search#1 ! failed"),
    (
        [typed("file_search_call", id="1", status="completed", queries=["a"], x=None, results=[1])],
        'file_search#1 {"queries": ["a"]} -> [1]',
    ),
    ([typed("apply_patch_call", call_id="1", operation=N)], 'apply_patch#1 {"n": 1}'),
    ([typed("computer_call", id="1", action=N)], 'computer#1 {"n": 1}'),
    (
        [typed("program", call_id="1", code="a"), typed("program_output", call_id="1", result="y")],
        'program#1 {"code": "a"} -> "y"',
    ),
    (
        [typed("tool_search_call", id="1", arguments=N), typed("tool_search_output", id="2", tools=[1])],
        'tool_search {"n": 1} -> [1]',
    ),
    ([typed("custom_tool_call", call_id="1", name="sh", input="[1]")], 'sh#1 "[1]"'),
    ([typed("custom_tool_call", call_id="1", input="a")], '(unnamed)#1 "a" | [calls]'),
    ([ASKED | {"name": None}], "(unnamed)#r {} ? | [waiting] | [calls]"),
    ([typed("function_call", call_id="1", name="pay")], "pay#1"),
    *(
        ([typed(kind, call_id="1", arguments="{}")], "(unnamed)#1 {} | [calls]")
        for kind in ("function_call", "mcp_call", "tool_call")
    ),
    ([PAY, typed("function_call_output", call_id="1", output="no", status="failed")], "pay#1 {} ! no"),
    ([PAY, typed("function_call_output", id="1", output="y")], 'pay#1 {} -> "y"'),
    ([typed("function_call_output", call_id="1", output="y")], '(unnamed)#1 -> "y" | [calls]'),
    ([typed("shell_call_output", id="1", output="y"), OK], 'shell#1 -> "y" | ok | [calls]'),
    ([typed("sales_call", name="Ada"), OK], "ok | [calls]"),
    (sse(event("output_item.done", item=PAY), event("completed", response=responded())), "pay#1 {}"),
    (sse(event("output_item.added", item=PAY), event("completed", response=responded(PAY))), "pay#1 {}"),
    (sse(event("output_item.added", item=PAY), ENDED), "ok | [calls]"),
    (sse(event("refusal.delta", delta="No."), ENDED), "ok | [text]"),
    (sse(event("output_text.delta", delta="o"), event("output_text.delta", delta="k")), "ok | [error] | [calls]"),
    (
        sse(
            event("output_item.added", item=typed("custom_tool_call", id="1", name="sh")),
            event("custom_tool_call_input.delta", delta="l"),
        ),
        'sh#1 "l" | [error] | [calls]',
    ),
    (
        sse(
            event("output_item.added", item=typed("custom_tool_call", id="1", name="sh", input="")),
            event("custom_tool_call_input.delta", delta="l"),
            event("completed", response=responded()),
        ),
        'sh#1 "l"',
    ),
    (
        sse(
            event("output_text.delta", delta="a"),
            event("output_text.delta", delta="b") | {"output_index": 1},
            event("completed", response=responded()),
        ),
        "a | b",
    ),
    (sse(event("in_progress")), "[error] | [calls]"),
    (sse(ENDED, event("created")), "ok | [error] | [calls]"),
    (sse(ENDED, event("output_item.added", item=PAY)), "ok | pay#1 {} | [error] | [calls]"),
    (sse(typed("ping"), ENDED, typed("keepalive")), "ok"),
]


def ran(*items, output="ok", **fields):
    return {"final_output": output, "new_items": [typed("item", raw_item=item) for item in items], **fields}


AGENTS = [
    (ran(PAY, output=None, interruptions=[{"raw_item": {"id": "1"}}]), "pay#1 {} ? | [waiting]"),
    (ran(output=None, interruptions=[{"raw_item": PAY}]), "pay#1 {} ? | [waiting]"),
    (ran(PAY, output=None, interruptions=[{"raw_item": PAY | {"name": "log"}}]), "pay#1 {} | log#1 {} ? | [waiting]"),
    (ran(new_items=[{"raw_item": PAY, "tool_origin": typed("agent_as_tool")}]), "pay#1 {} | ok"),
]


def claude(*content, stop_reason="end_turn"):
    return typed("message", content=list(content), stop_reason=stop_reason)


def started(*events, **message):
    return sse(typed("message_start", message=message), *events)


USE = typed("tool_use", id="1", name="pay", input=N)
STOP = typed("message_delta", delta={"stop_reason": "end_turn"}), typed("message_stop")
ANTHROPIC = [
    ([claude("ok", stop_reason="max_tokens")], "ok | [truncated]"),
    (
        claude(
            USE | typed("mcp_tool_use"),
            typed("mcp_tool_result", tool_use_id="1", content=typed("x_error", message="no")),
        ),
        'pay#1 {"n": 1} ! no',
    ),
    (claude(USE, typed("x_tool_result", tool_use_id="1", content=typed("x"))), 'pay#1 {"n": 1} -> {"type": "x"}'),
    (
        claude(USE, typed("tool_result", tool_use_id="1", content=typed("x_error"))),
        'pay#1 {"n": 1} -> {"type": "x_error"}',
    ),
    (claude(USE, typed("future", tool_use_id="1")), 'pay#1 {"n": 1} | [calls]'),
    (started(typed("content_block_start", index=0, content_block=USE), *STOP), 'pay#1 {"n": 1}'),
    (
        started(
            typed("content_block_start", index=0, content_block=typed("text", text="o")),
            typed("content_block_delta", index=0, delta={"text": "k"}),
            *STOP,
        ),
        "ok",
    ),
    (
        started(
            typed("content_block_start", index=0, content_block=typed("text")),
            typed("content_block_delta", index=0, delta={"text": "ok"}),
            *STOP,
        ),
        "ok",
    ),
    (started(*STOP, content=[USE]), 'pay#1 {"n": 1}'),
    (started(STOP[1], content=[USE], stop_reason="tool_use"), 'pay#1 {"n": 1}'),
    (started(STOP[0], content=[USE]), 'pay#1 {"n": 1} | [error] | [calls]'),
    ([typed("message_start", message={"content": [USE]}), *STOP], 'pay#1 {"n": 1}'),
]


def converse(*content):
    return {"output": {"message": {"content": list(content)}}, "stopReason": "end_turn"}


def ollama(text, done=True, **fields):
    return {"message": {"content": text}, "done": done, **fields}


OTHERS = [
    (converse({"reasoningContent": {"reasoningText": {"text": "hm"}}}, {"text": "ok"}), "~hm | ok"),
    (converse({"citationsContent": {"content": [{"text": "ok"}]}}, {"cachePoint": {}}), "ok"),
    ({"output": {}, "stopReason": "guardrail_intervened"}, "[refused]"),
    (converse({"text": "ok"}) | {"ResponseMetadata": {}}, "ok"),
    ({"stream": "<EventStream>", "ResponseMetadata": {}}, "[error] | [calls] | [text]"),
    ({"message": {}, "done": True, "done_reason": "length"}, "[truncated]"),
    ([ollama("o", False), ollama("k")], "ok"),
    ([ollama("Wait"), ollama("o", False), ollama("k")], "Wait | ok"),
    ([ollama("Wait"), ollama("o", False)], "Wait | o | [error] | [calls]"),
]


def gemini(*parts, finish="STOP", **fields):
    return {"candidates": [{"content": {"parts": list(parts)}, "finishReason": finish}], **fields}


def asks(name="pay", **fields):
    return {"functionCall": {"name": name, **fields}}


def answers(name="pay", response=N, **fields):
    return {"functionResponse": {"name": name, "response": response, **fields}}


def pieces(*arguments, end=({"functionCall": {}},)):
    middle = [{"functionCall": {"partialArgs": [argument], "willContinue": True}} for argument in arguments]
    return sse(*(gemini(part, finish=None) for part in (asks(willContinue=True), *middle, *end)), gemini())


TEXT = {"text": "ok"}
HISTORY = {
    "automaticFunctionCallingHistory": [{"role": "model", "parts": [asks()]}, {"role": "user", "parts": [answers()]}]
}
GEMINI = [
    (gemini(TEXT, finish="MAX_TOKENS"), "ok | [truncated]"),
    (gemini(TEXT, finish="MALFORMED_FUNCTION_CALL"), "ok | [error] | [calls]"),
    (gemini(TEXT | {"partMetadata": N}, finish=None), "ok"),
    ({"candidates": [{"finishReason": "SAFETY"}]}, "[refused]"),
    ([{"promptFeedback": {"blockReason": "SAFETY"}}], "[refused]"),
    ({"candidates": gemini(TEXT)["candidates"] * 2}, "ok | [calls]"),
    (gemini(TEXT, {"future": 1}), "ok | [calls]"),
    (sse(gemini(TEXT), gemini(finish=None), {"usageMetadata": {"promptTokenCount": 1}}), "ok"),
    (sse(gemini(TEXT, finish=None), gemini(finish="MAX_TOKENS")), "ok | [truncated]"),
    (sse(gemini(TEXT), gemini(TEXT, finish=None)), "okok | [error] | [calls]"),
    (sse(gemini(TEXT, responseId="a"), gemini(TEXT, responseId="b")), "ok | ok"),
    (
        sse(
            gemini(TEXT, finish=None, responseId="a"),
            gemini(TEXT, responseId="b"),
            gemini(TEXT, responseId="b"),
            gemini(),
        ),
        "okokok",
    ),
    (gemini(asks(id="1"), asks(id="2"), answers(id="2")), 'pay#1 {} | pay#2 {} -> {"n": 1}'),
    (gemini(asks("log"), asks(), answers()), 'log {} | pay {} -> {"n": 1}'),
    (
        gemini({"toolCall": {"toolType": "MAPS"}}, {"toolResponse": {"toolType": "MAPS", "response": N}}),
        'maps {} -> {"n": 1}',
    ),
    (gemini(TEXT, {"functionCall": {"args": N}}), 'ok | (unnamed) {"n": 1} | [calls]'),
    (
        gemini(
            *({"executableCode": {"id": id}} for id in "12"),
            {"codeExecutionResult": {"id": "2", "outcome": "OUTCOME_OK", "output": "y"}},
        ),
        'code_execution#1 {} | code_execution#2 {} -> "y"',
    ),
    (
        gemini(asks(), {"executableCode": {}}, {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "no"}}),
        "pay {} | code_execution {} ! no",
    ),
    (
        pieces({"jsonPath": "$.n", "numberValue": 1}, {"jsonPath": "$.b", "boolValue": False}, {"jsonPath": "$.n"}),
        'pay {"n": 1, "b": false}',
    ),
    (pieces({"jsonPath": "$.a.b", "numberValue": 1}), "pay"),
    (pieces({"numberValue": 1}), "pay"),
    (pieces({"jsonPath": "$.n", "numberValue": 1}, end=[TEXT]), "pay | ok"),
    (
        pieces(end=[{"functionCall": {}}, asks("log", partialArgs=[{"jsonPath": "$.n", "numberValue": 1}])]),
        'pay {} | log {"n": 1}',
    ),
    (sse(gemini({"text": "hm", "thought": True}, asks()), gemini(TEXT, **HISTORY)), 'pay {} -> {"n": 1} | ok'),
    (sse(gemini(asks(), responseId="a"), gemini(TEXT, responseId="b", **HISTORY)), 'pay {} -> {"n": 1} | ok'),
    (
        sse(
            gemini({"text": "Wait"}, responseId="a"),
            {"usageMetadata": {"promptTokenCount": 1}},
            gemini(TEXT, **HISTORY),
        ),
        'pay {} -> {"n": 1} | ok | [text]',
    ),
    (sse(gemini({"text": "Wait"}, asks()), gemini(TEXT, **HISTORY)), 'pay {} -> {"n": 1} | ok | [text]'),
]


def adk(*parts, **fields):
    return {"author": "shop", "content": {"parts": list(parts)}, **fields}


ADK = [
    (adk(TEXT), "ok"),
    ({"events": [adk(TEXT), "junk"]}, "ok | [calls]"),
    ([{"author": "shop", "invocationId": "1", "output": N}], '{"n": 1}'),
    ([adk(TEXT, output="other")], "ok"),
    ([adk(TEXT, finishReason="MAX_TOKENS")], "ok | [truncated]"),
    ([adk(TEXT), adk(errorCode="SAFETY")], "ok | [refused]"),
    ([adk(TEXT, partial=True)], "ok | [error] | [calls]"),
    (
        [adk({"text": "hm", "thought": True}, {"text": "o"}, asks(), {"text": "k"}, partial=True), adk(TEXT, asks())],
        "ok | pay {}",
    ),
    ([adk({"text": "Wait"}, partial=True), adk(TEXT)], "ok | [text]"),
    ([adk(TEXT), adk(asks("adk_request_input"))], "ok | [waiting]"),
    ([adk(asks("adk_request_input")), adk(answers("adk_request_input")), adk(TEXT)], "ok"),
    ([adk(asks(args={"request": "a"}))], 'pay {"request": "a"}'),
    ([adk({"future": 1}), adk(asks(args={"request": "a"}))], 'pay {"request": "a"} | [calls]'),
    (sse(adk(TEXT)), "ok | [calls]"),
    (sse(adk(asks(), finishReason="STOP")), "pay {} | [error] | [calls]"),
    (sse(adk(asks()), adk(answers(), finishReason="STOP")), 'pay {} -> {"n": 1} | [error] | [calls]'),
    (sse(adk(asks()), adk(answers(), actions={"skipSummarization": True})), 'pay {} -> {"n": 1}'),
]


def ai(content="", **fields):
    return typed("ai", content=content, **fields)


def update(*messages):
    return {"node": {"messages": list(messages)}}


CALLS_PAY = ai(tool_calls=[{"name": "pay", "args": N, "id": "1"}])
PAID = typed("tool", content="no", tool_call_id="1", status="error")
LANGCHAIN = [
    (ai("ok"), "ok"),
    (typed("AIMessageChunk", content="ok"), "ok"),
    (typed("constructor", kwargs=ai("ok")), "ok"),
    ([typed("constructor", kwargs=ai("ok"))], "ok"),
    ([typed("system", data={"content": "Be brief."}), typed("ai", data={"content": "ok"})], "ok"),
    *((ai("ok", additional_kwargs={key: "hm"}), "~hm | ok") for key in ("reasoning", "reasoning_content")),
    (ai(additional_kwargs={"refusal": "No."}), "No. | [refused]"),
    (ai(additional_kwargs={"tool_outputs": [PAY]}), "pay#1 {}"),
    (ai(additional_kwargs={"tool_calls": [function("pay", "{}", id="1")]}), "pay#1 {}"),
    (
        CALLS_PAY | {"additional_kwargs": {"tool_calls": [function("pay", "{}", id=id) for id in "12"]}},
        'pay#1 {"n": 1} | pay#2 {}',
    ),
    (CALLS_PAY | {"additional_kwargs": {"function_call": {"name": "pay"}}}, 'pay#1 {"n": 1}'),
    ([CALLS_PAY, CALLS_PAY], 'pay#1 {"n": 1} | pay#1 {"n": 1}'),
    (
        [ai(additional_kwargs={"function_call": {"name": "pay"}}), typed("function", name="log", content="y")],
        'pay | log -> "y" | [calls]',
    ),
    (ai(invalid_tool_calls=[{"name": "pay", "args": "{", "error": "no"}]), 'pay "{" ! no'),
    *(
        (ai("ok", response_metadata={key: "length"}), "ok | [truncated]")
        for key in ("normalized_finish_reason", "stop_reason", "stopReason", "done_reason")
    ),
    (
        ai(
            "ok",
            response_metadata={"incomplete_details": {"reason": "max_output_tokens"}, "finish_reason": "incomplete"},
        ),
        "ok | [truncated]",
    ),
    (ai([typed("tool_call", id="1", name="pay", args=N)]), 'pay#1 {"n": 1}'),
    (ai([typed("invalid_tool_call", name="pay", args="{")]), 'pay "{" ! failed'),
    *(
        (
            ai(
                [
                    typed("server_tool_call", id="1", name="remote_mcp", args=N, extras={"tool_name": "pay"}),
                    typed("server_tool_result", tool_call_id="1", output="y", status=status),
                ]
            ),
            f'pay#1 {{"n": 1}} {end}',
        )
        for status, end in [("success", '-> "y"'), ("error", "! y")]
    ),
    (ai([typed("non_standard", value=USE)]), 'pay#1 {"n": 1}'),
    ({"messages": [ai("ok")], "structured_response": {"name": "a", "args": N}}, 'ok | {"name": "a", "args": {"n": 1}}'),
    ({"messages": [ai("ok")], "structured_response": N, "tool_log": ["pay"]}, 'ok | {"n": 1} | [calls]'),
    ({"messages": [ai("ok")], "__interrupt__": [{"name": "a", "args": N}]}, "ok | [waiting]"),
    ({"messages": [ai("ok")], "__interrupt__": [1], "tool_log": ["pay"]}, "ok | [waiting] | [calls]"),
    (sse(update(CALLS_PAY), update(), {"__interrupt__": [1]}), 'pay#1 {"n": 1} ? | [waiting]'),
    (sse(update(CALLS_PAY), {"tools": [{"messages": [PAID]}, N]}, update(ai("ok"))), 'pay#1 {"n": 1} ! no | ok'),
    (sse({"node": {"messages": ai("ok")}}), "ok"),
    (sse(update(ai("ok")), '{"node": {"mess'), "ok | [error] | [calls] | [text]"),
    (sse(*({"messages": [ai(text) for text in "abc"[:n]]} for n in (1, 2, 3))), "a | b | c"),
]


def part(kind, **fields):
    return {"part_kind": kind, **fields}


def model(*parts, kind="response", **fields):
    return {"kind": kind, "parts": list(parts), **fields}


def tool(kind="tool-call", name="pay", **fields):
    return part(kind, tool_name=name, **fields)


def returned(kind, **fields):
    return [model(tool(name="log"), tool()), model(tool(kind, **fields), kind="request")]


SAID, OLD = model(part("text", content="ok")), model(part("text", content="Old"))
FINAL = [OLD, model(tool(name="final_result", args=N)), model(kind="request")]
PYDANTIC = [
    (SAID, "ok"),
    ({"output": "ok", "messages": [SAID]}, "ok"),
    ({"output": "ok", "messages": [OLD, SAID], "new_message_index": 1}, "ok"),
    ({"output": "ok", "_state": {"message_history": [OLD, SAID]}, "_new_message_index": 1}, "ok"),
    ({"output": "ok", "messages": [SAID], "tool_log": ["pay"]}, "ok | [calls]"),
    ({"output": {"name": "a", "args": 1}, "messages": [SAID]}, 'ok | {"name": "a", "args": 1}'),
    ({"output": {"approvals": [], "calls": []}, "messages": [model(tool())]}, "pay {} ? | [waiting]"),
    ([OLD, model(part("user-prompt", content=["q", {"url": "a"}]), kind="request"), SAID], "ok"),
    ([model(part("user-prompt", content=["Hi", {"url": "a"}]), kind="request"), SAID], "ok"),
    ([OLD, model(part("user-prompt", content="Hi"), kind="request"), SAID], "Old | >Hi | ok"),
    *(([SAID | {"state": state}], "ok | [error] | [calls]") for state in ("incomplete", "interrupted")),
    ([model(part("system-prompt"), part("text-delta")), SAID], "ok"),
    ([model(part("tool-call", args=N)), SAID], '(unnamed) {"n": 1} | ok | [calls]'),
    ([model(tool(args={"tool_name": "log"}))], 'pay {"tool_name": "log"}'),
    ([model(tool(name="final_result", args={"response": [1]}))], "[1]"),
    *(([model(tool(name=f"final_result_{name}", args=N))], '{"n": 1}') for name in ("Order", "int")),
    ([model(tool(name="final_result_payNow", args=N))], 'payNow {"n": 1}'),
    (returned("retry-prompt", content="no"), "log {} | pay {} ! no"),
    (returned("tool-return", content="no", outcome="denied"), "log {} | pay {} ! denied"),
    (returned("tool-return", content="The tool call was denied."), "log {} | pay {} ! denied"),
    (returned("tool-return", content={"error": 1}), 'log {} | pay {} -> {"error": 1}'),
    (returned("builtin-tool-return", content={"error": 1}), 'log {} | pay {} ! {"error": 1}'),
]


def vercel(kind, **fields):
    return typed(kind, toolCallId="1", **fields)


def steps(*content):
    return {"steps": [{"content": list(content), "finishReason": "stop"}]}


CALL = vercel("tool-call", toolName="pay", args=N)
INPUT = vercel("tool-input-available", toolName="pay", input=N)
START, FINISH, DELTA = vercel("tool-input-start", toolName="pay"), typed("finish"), typed("text-delta", delta="ok")
VERCEL = [
    (steps(CALL | {"invalid": True}), 'pay#1 {"n": 1} ! invalid input'),
    (steps(CALL, vercel("tool-output-denied")), 'pay#1 {"n": 1} ! denied'),
    (steps(CALL, vercel("tool-result", result="no", isError=True)), 'pay#1 {"n": 1} ! no'),
    (steps(CALL, vercel("tool-result", output=typed("execution-denied"))), 'pay#1 {"n": 1} ! denied'),
    (steps(CALL, vercel("tool-result", input=N, output=typed("text"))), 'pay#1 {"n": 1} -> {"type": "text"}'),
    (steps(vercel("tool-result", toolName="pay", output=N)), 'pay#1 -> {"n": 1} | [calls]'),
    (steps(vercel("tool-error", toolName="pay", error="no")), "pay#1 ! no | [calls]"),
    (steps("ok", vercel("tool-approval-response"), typed("data-card")), "ok"),
    (steps("ok", vercel("tool-approval-request")), "ok | [waiting] | [calls]"),
    (steps("ok", vercel("future")), "ok | [calls]"),
    *(
        ([says([vercel("tool-pay", input=N, **fields)])], f'pay#1 {{"n": 1}}{end}')
        for fields, end in [
            ({"state": "output-denied"}, " ! denied"),
            ({"state": "approval-responded", "approval": {"approved": False}}, " ! denied"),
            ({"state": "approval-responded", "approval": {"approved": True}}, ""),
            ({"state": "approval-requested"}, " ? | [waiting]"),
            ({"state": "input-streaming"}, " | [calls]"),
        ]
    ),
    *((sse(typed("text-delta", **{key: "ok"}), FINISH), "ok") for key in ("delta", "text", "textDelta")),
    (sse(INPUT, typed("text-delta", future="ok"), FINISH), 'pay#1 {"n": 1} | [malformed] | [calls] | [text]'),
    (sse(DELTA, typed("start-step"), DELTA, typed("finish", finishReason="length")), "ok | ok | [truncated]"),
    (sse(DELTA, FINISH, typed("start-step"), DELTA), "ok | ok | [error] | [calls]"),
    (sse(DELTA, typed("abort"), FINISH), "ok | [error] | [calls]"),
    (sse(INPUT, INPUT, FINISH), 'pay#1 {"n": 1} | pay#1 {"n": 1}'),
    (sse(INPUT, INPUT | typed("tool-input-error", errorText="no"), FINISH), 'pay#1 {"n": 1} | pay#1 {"n": 1} ! no'),
    (sse(START, START, INPUT, FINISH), 'pay#1 | pay#1 {"n": 1} | [calls]'),
    (sse(INPUT, START, INPUT, FINISH), 'pay#1 {"n": 1} | pay#1 {"n": 1}'),
    (sse(INPUT, vercel("tool-future"), FINISH), 'pay#1 {"n": 1} | [calls]'),
    (
        sse(START, *(vercel("tool-input-delta", inputTextDelta=text) for text in '{"')),
        'pay#1 "{\\"" | [error] | [calls]',
    ),
    ('\ufeff0:"ok"\n2:[1]\nd:{}\n', "ok"),
    ('0:"ok"\nz:[1]\n9:[1]\nd:{}\n', "ok | [calls]"),
    ('0:"ok"\n9:{"toolName": "pay", "toolName": "log"}\nd:{}\n', "ok | [error] | [calls] | [text]"),
    *((text, "[error] | [calls] | [text]") for text in ('0:"o', 'f:{"m')),
]
FORMATS = {
    "chat": CHAT,
    "responses": RESPONSES,
    "agents": AGENTS,
    "anthropic": ANTHROPIC,
    "others": OTHERS,
    "gemini": GEMINI,
    "adk": ADK,
    "langchain": LANGCHAIN,
    "pydantic": PYDANTIC,
    "vercel": VERCEL,
}


@pytest.mark.parametrize(
    ("response", "expected"),
    [pytest.param(*row, id=f"{name}-{n}") for name, rows in FORMATS.items() for n, row in enumerate(rows)],
)
def test_variant(response, expected):
    assert view(read(response)) == expected


@pytest.mark.parametrize(
    "value",
    [
        {"author": "Ada", "content": {"title": "a"}},
        {"author": "Ada", "title": "a"},
        {"events": ["a"]},
        {"steps": ["Pack it"]},
        {"steps": []},
        {"choices": ["a"]},
        {"usageMetadata": {"promptTokenCount": 1}, "answer": "a"},
        {"error": {"message": "a"}, "answer": "a"},
        {"candidates": ["Ada"]},
        {"candidates": [{"content": {"cv": "a"}}]},
        {"message": {"content": "a"}},
        {"message": "a", "done": True},
        {"output": {"a": 1}, "stream": True},
        {"output": "a", "messages": 1},
        {"final_output": "a"},
        {"structured_response": 1},
        user("a"),
        [{"type": "sales_call", "id": "3", "status": "won"}],
        [1, "a"],
    ],
    ids=repr,
)
def test_structured_output_that_resembles_a_format(value):
    run = read(value, structured=True)
    assert (run.reply, run.status, run.calls_complete) == (json.dumps(value), "completed", False)


def counts(read, written):
    return {"input_tokens": read, "output_tokens": written}


def counted(id):
    return gemini(asks(), responseId=id, usageMetadata={"promptTokenCount": 5})


@pytest.mark.parametrize(
    ("response", "total"),
    [
        ({"output": "ok", "messages": [SAID | {"usage": counts(1, 1)}], "usage": counts(9, 1)}, 10),
        ({"output": "ok", "messages": [SAID | {"usage": counts(9, 1)}], "usage": counts(1, 1)}, 10),
        ({"steps": [steps("ok")["steps"][0] | {"usage": counts(4, 1)}] * 2}, 10),
        (steps("ok") | {"totalUsage": counts(0, 1)}, 1),
        (sse(DELTA, typed("finish", totalUsage=counts(9, 1))), 10),
        (sse(*[ollama("ok", prompt_eval_count=4, eval_count=1)] * 2), 10),
        (sse(counted("a"), counted("b")), 10),
        (sse(counted("a"), counted("a")), 5),
    ],
)
def test_tokens_of_every_request(response, total):
    assert read(response).usage.total == total


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ({"choices": [{"message": OK, "finish_reason": "error", "error": {"message": "busy"}}]}, "error: busy"),
        ({"candidates": [{"finishReason": "OTHER", "finishMessage": "busy"}]}, "OTHER: busy"),
        ([adk(errorCode="500", errorMessage="busy")], "500: busy"),
        (sse(event("failed", response={"error": "busy"})), "busy"),
        ({"error": {"message": "busy"}, "request_id": "1", "metadata": {}, "id": None}, "busy"),
        (sse(typed("start", messageId="1"), "", typed("error", errorText="busy")), "busy"),
        (sse(typed("error", error={"message": "busy"})), "busy"),
        (sse("ok", {"error": "busy"}, {"error": "gone"}), "busy"),
        (sse({"messages": [user("q"), ai("ok")]}, {"error": "busy"}), "busy"),
        (sse(chunk(content="ok"), {"error": "busy"}), "busy"),
        ("data: ok\n\nevent: error\ndata: busy\n\n", "busy"),
        ({"reply": "ok", "error": "busy"}, "busy"),
    ],
)
def test_the_error_is_the_providers_own(response, cause):
    run = read(response)
    assert run.status == "error" and run.error.removeprefix("The model stopped with ") == cause


def test_an_output_function_is_a_call_that_the_result_hides():
    assert read({"output": N, "messages": FINAL}).calls_complete
    assert not read({"output": "Paid.", "messages": FINAL}).calls_complete
    assert read({"output": "Paid.", "messages": FINAL}, calls_complete=True).calls_complete


def test_the_calls_of_one_response_share_a_step():
    assert [call.step for call in read(responded(PAY | {"output": "y"}, PAY)).tool_calls] == [1, 1]
