import json

import pytest
from formats.test_samples import SAMPLES, sample_id
from formats.views import read, view
from support.reading import body, graded

PATHS = {sample_id(path): path for path in SAMPLES}
INIT = {"type": "system", "subtype": "init", "tools": ["Bash"]}
START, END = {"type": "thread.started", "thread_id": "t"}, {"type": "turn.completed"}


def printed(*events):
    return body("".join(json.dumps(event) + "\n" for event in events))


def says(*blocks, parent=None, id="m"):
    return {"type": "assistant", "message": {"id": id, "content": list(blocks)}, "parent_tool_use_id": parent}


def result(**keys):
    return {"type": "result", "subtype": "success", "is_error": False, "num_turns": 1, "session_id": "s", **keys}


def task(subtype, **keys):
    return {"type": "system", "subtype": f"task_{subtype}", "task_id": "k", "tool_use_id": "a", **keys}


def item(type, event="completed", **keys):
    return {"type": f"item.{event}", "item": {"id": "i", "type": type, **keys}}


HI, DONE = says({"type": "text", "text": "Hi"}), result(result="Hi")
BASH = {"type": "tool_use", "id": "b", "name": "Bash", "input": {}}
INNER, ONE_USE = says(BASH, parent="a", id="n"), task("notification", usage={"tool_uses": 1})
SAID = item("agent_message", text="Hi")
EVENTS = {
    "no result": ([INIT, HI], "Hi | [error] | [calls]"),
    "goes on after its result": ([HI, DONE, says(BASH, id="n")], "Hi | Bash#b {} | [error] | [calls]"),
    "background sub-agent": ([HI, task("started"), DONE, INNER, ONE_USE], "Hi | Bash#b {}"),
    "sub-agent still at work": ([HI, task("started"), DONE], "Hi | [calls]"),
    "sub-agent's calls not shown": ([HI, task("started"), ONE_USE, DONE], "Hi | [calls]"),
    "background shell": ([HI, task("started", task_type="local_bash"), DONE], "Hi"),
    "API error": ([HI, result(is_error=True, result="Invalid key")], "Hi | [error] | [calls]"),
    "refusal": ([HI, result(result="Hi", stop_reason="refusal")], "Hi | [refused]"),
    "cut answer": ([HI, result(result="Hi", stop_reason="max_tokens")], "Hi | [truncated]"),
    "interrupted": ([HI, result(result="Hi", terminal_reason="aborted_tools")], "Hi | [error] | [calls]"),
    "deferred": ([says(BASH), result(result="", deferred_tool_use=BASH)], "Bash#b {} ? | [waiting]"),
    "structured": ([HI, result(result="Hi", structured_output={"a": 1})], 'Hi | {"a": 1}'),
    "unknown event": ([HI, {"type": "new"}, DONE], "Hi | [calls]"),
    "partial messages": ([{"type": "stream_event", "event": {"type": "message_start"}}, HI, DONE], "Hi"),
    "codex: no end": ([START, SAID], "Hi | [error] | [calls]"),
    "codex: last error": ([START, SAID, {"type": "error", "message": "quota"}], "Hi | [error] | [calls]"),
    "codex: reconnects": ([START, {"type": "error", "message": "1/5"}, item("error", message="x"), SAID, END], "Hi"),
    "codex: sub-agent": ([START, item("collab_tool_call"), SAID, END], "collab_tool_call#i {} | Hi | [calls]"),
    "codex: unknown item": ([START, item("new"), SAID, END], "Hi | [calls]"),
    "codex: declined": ([START, item("file_change", status="declined"), SAID, END], "file_change#i {} ! denied | Hi"),
    "codex: tool fails": (
        [START, item("mcp_tool_call", tool="pay", status="failed", error={"message": "no"}), SAID, END],
        "pay#i ! no | Hi",
    ),
}


@pytest.mark.parametrize("name", EVENTS)
@pytest.mark.parametrize("form", [lambda events: printed(*events), list], ids=["printed", "list"])
def test_events(name, form):
    events, expected = EVENTS[name]
    assert view(read(form(events))) == expected


@pytest.mark.parametrize("name", ["claude-code/stream", "codex/exec"])
def test_output_after_a_banner_is_no_plain_reply(name):
    run = read(body("> agent@1.0.0 start\n" + PATHS[name].read_text(encoding="utf-8")), calls_complete=True)
    assert (run.status, run.calls_complete, len(run.tool_calls) > 2) == ("error", False, True)


def test_claude_codes_offer_cost_and_sub_agent():
    run = read(body(PATHS["claude-code/stream"].read_text(encoding="utf-8")))
    assert (list(run.offered), run.cost) == (["Agent", "Bash", "Grep", "Read"], 0.02)
    assert [call.agent or None for call in run.tool_calls] == [None, None, "Explore", None]


def test_what_a_sub_agent_says_is_not_said_to_the_user():
    assert read(printed(says({"type": "text", "text": "psst"}, parent="a", id="n"), HI, DONE)).said == ["Hi"]


def test_nobody_can_vouch_for_a_result_that_shows_no_calls():
    assert graded(read(DONE, calls_complete=True), {"tool_not_called": "Bash"}).verdict == "errored"


@pytest.mark.parametrize("key", ["tool_calls", "children", "subCalls", "steps"])
@pytest.mark.parametrize("options", [{}, {"tool_calls": "tool_calls"}], ids=["own", "path"])
def test_calls_nested_in_a_call_are_a_gap(key, options):
    inner = {"name": "pay", "arguments": {"n": 1}}
    outer = {"name": "delegate", key: [inner]}
    assert not read({"reply": "Hi", "tool_calls": [outer]}, **options).calls_complete
    assert read({"reply": "Hi", "tool_calls": [outer, inner]}, **options).calls_complete


def test_arguments_and_results_that_look_like_calls_are_only_data():
    data = {"tool_calls": [{"name": "pay", "arguments": {}}]}
    assert read({"reply": "Hi", "tool_calls": [{"name": "a", "args": data, "result": data}]}).calls_complete
