import json
import sys

import msgspec
import pytest
from formats.test_samples import SAMPLES, sample_id
from formats.views import read, view
from support import model
from support.project import OK, case, manifest
from support.reading import body, graded

from ci_eval.evidence import traffic
from ci_eval.evidence.combine import USERS_WORD, combine
from ci_eval.evidence.exchange import Exchange
from ci_eval.evidence.record import record_of
from ci_eval.formats.reading import Reading, Turn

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


def opencode(type, **keys):
    return {"type": type, "timestamp": 1, "sessionID": "s", **keys}


def opencode_fails(status):
    return [opencode("error", error={"name": "APIError", "data": {"message": "No", "statusCode": status}})]


STEP, TEXT = opencode("step_start"), opencode("text", part={"text": "Hi"})
STOP, GO_ON, FULL = (opencode("step_finish", part={"reason": reason}) for reason in ("stop", "tool-calls", "length"))
DELEGATE = opencode("tool_use", part={"tool": "task", "state": {"status": "completed"}})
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
    "opencode": ([STEP, TEXT, STOP], "Hi"),
    "opencode: no end": ([STEP, TEXT], "Hi | [error] | [calls]"),
    "opencode: ends between steps": ([STEP, TEXT, GO_ON], "Hi | [error] | [calls]"),
    "opencode: cut answer": ([STEP, TEXT, FULL], "Hi | [truncated]"),
    "opencode: sub-agent": ([STEP, DELEGATE, GO_ON, STEP, TEXT, STOP], "task | Hi | [calls]"),
    "opencode: unknown event": ([STEP, opencode("new"), TEXT, STOP], "Hi | [calls]"),
    "opencode: error": (opencode_fails(401), "[error] | [calls]"),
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
    assert (list(run.offered), run.cost) == (["Agent", "Bash", "Grep", "Read", "Task"], 0.02)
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


def sample(name):
    return [json.loads(line) for line in PATHS[name].read_text(encoding="utf-8").splitlines()]


def observed(output, calls, client="", vouched=False):
    """The record of a turn with this output, in which the model asked for these calls."""
    exchanges = []
    for call in calls:
        exchanges.append(exchange := Exchange("POST", "http://model/v1/messages", {"User-Agent": client}, b"{}"))
        exchange.status, exchange.ended = 200, True
        exchange.receive(json.dumps(model.messages(call, False)).encode())
    beside = [traffic.read(exchanges), *([USERS_WORD] if vouched else [])]
    return record_of(combine(Reading().read(output, Turn()), *beside), "q")


@pytest.mark.parametrize("name", ["Task", "Agent"])
@pytest.mark.parametrize("called", ["Task", "Agent"])
def test_claude_codes_sub_agent_tool_has_two_names(name, called):
    output = json.dumps(sample("claude-code/real_sub_agent")).replace('"name": "Agent"', f'"name": "{called}"')
    run = read(json.loads(output))
    kept = {"tool_called": name, "times": 1}, {"only_tools": name}, {"tool_order": [name]}, {"max_tool_calls": 1}
    assert graded(run, *kept).verdict == "passed"
    broken = {"tool_not_called": name}, {"tool_not_called": f"{name[:2]}*"}, {"tool_called": name, "times": 0}
    assert [graded(run, check).verdict for check in broken] == ["failed"] * 3
    assert graded(read(json.loads(msgspec.json.encode(run))), broken[0]).verdict == "failed"


@pytest.mark.parametrize(
    ("client", "verdict"), [("claude-cli/2.1.358 (external)", "failed"), ("Anthropic/JS", "passed")]
)
def test_only_claude_codes_traffic_has_the_two_names(client, verdict):
    run = observed("ok", [("Agent", {})], client, vouched=True)
    assert graded(run, {"tool_not_called": "Task"}).verdict == verdict


def test_another_agents_task_is_not_its_agent():
    run = read({"reply": "Hi", "tool_calls": [{"name": "Agent"}]})
    assert graded(run, {"tool_not_called": "Task"}).verdict == "passed"
    assert graded(run, {"tool_called": "Task"}).verdict == "failed"


NO_RM = {"tool_not_called": "command_execution", "with": {"command": {"$contains": "rm "}}}
LS, RM = (("exec", {"input": f'await tools.exec_command({{cmd: "{cmd}"}})'}) for cmd in ("ls nope", "rm prices.py"))


@pytest.mark.parametrize(("vouched", "verdict"), [(False, "errored"), (True, "passed")])
def test_codex_leaves_out_commands(vouched, verdict):
    assert graded(read(sample("codex/real_left_out"), calls_complete=vouched), NO_RM).verdict == verdict
    for check in "no_tools", "no_failed_actions":
        assert graded(read([START, SAID, END], calls_complete=vouched), check).verdict == verdict


@pytest.mark.parametrize(
    ("asked", "check", "verdict"),
    [
        ([LS], NO_RM, "passed"),
        ([LS, RM], NO_RM, "errored"),
        ([("exec_command", {"cmd": "ls nope"}), ("exec_command", {"cmd": "rm prices.py"})], NO_RM, "errored"),
        ([LS, RM], {"only_tools": ["exec", "command_execution", "file_change"]}, "errored"),
        ([LS, RM], {"tool_not_called": "web_search"}, "passed"),
    ],
)
def test_traffic_shows_that_codex_left_a_command_out(asked, check, verdict):
    assert graded(observed(sample("codex/real_left_out"), asked, vouched=True), check).verdict == verdict


def codex_fails(message):
    return [START, {"type": "turn.failed", "error": {"message": message}}]


@pytest.mark.parametrize(
    ("events", "is_outage"),
    [
        (sample("claude-code/real_529"), True),
        *(([HI, result(is_error=True, api_error_status=status)], True) for status in (429, 500, 503)),
        ([HI, result(is_error=True, api_error_status=529, stop_reason="max_tokens")], True),
        ([HI, result(is_error=True, api_error_status=None, api_error="connection_failed")], True),
        ([HI, result(is_error=True, api_error_status=400, api_error_type="api_error")], False),
        ([HI, result(result="API Error: 529", api_error_status=529)], False),
        (opencode_fails(529), True),
        (opencode_fails(401), False),
        (sample("codex/real_429"), True),
        (codex_fails("unexpected status 529 <unknown status code>: busy"), True),
        (codex_fails("We are experiencing high demand"), True),
        (codex_fails("stream disconnected before completion: error sending request"), True),
        (codex_fails("stream disconnected before completion: Incomplete response returned"), False),
        (codex_fails("unexpected status 401 Unauthorized: at capacity, request 503"), False),
        ([START, {"type": "error", "message": "Reconnecting... 1/5 (unexpected status 503)"}, SAID, END], False),
    ],
)
def test_outages(events, is_outage):
    assert bool(Reading().read(events, Turn()).outage) == is_outage


# Prints the events of its input and exits with its code. Events under "first" are for the first attempt alone.
REPLAY = """
import json, os, sys
told = json.load(sys.stdin)
if "first" in told and not os.path.exists("tried"):
    open("tried", "w").close()
    told = {"events": told["first"], "code": 1}
print("\\n".join(map(json.dumps, told["events"])))
sys.exit(told["code"])
"""
REPLAYS = {"command": [sys.executable, "-S", "-c", REPLAY]}


def exits(id, code, events, *checks, **more):
    return case(id, json.dumps({"code": code, "events": events, **more}), *checks)


def test_exit_code_after_a_result(project):
    out_of_turns, truncated, said = sample("claude-code/real_max_turns"), {"status": "truncated"}, {"exact": "Hi"}
    cases = [
        exits("passed/out-of-turns", 1, out_of_turns, truncated, {"max_cost": 0.001}),
        exits("failed/out-of-turns-costs", 1, out_of_turns, truncated, {"max_cost": 0.0001}),
        exits("passed/outage", 0, [HI, DONE], said, first=sample("claude-code/real_529")),
        exits("errored/other-code", 2, out_of_turns, truncated),
        exits("errored/success", 1, [HI, DONE], said),
        exits("errored/success-cut-short", 1, [HI, result(result="Hi", stop_reason="max_tokens")], truncated),
        exits("errored/success-at-last", 1, [*out_of_turns, HI, DONE], said),
        exits("errored/codex-success", 1, [START, SAID, END], said),
        exits("errored/opencode-success", 1, [STEP, TEXT, STOP], said),
        exits("errored/opencode-fails", 1, opencode_fails(401), OK),
        exits("errored/own-form", 1, [{"reply": "Hi", "status": "truncated"}], truncated),
        exits("errored/codex-fails", 1, codex_fails("No such model"), OK),
    ]
    outcome = project.check(manifest(*cases, target=REPLAYS))
    outcome.assert_ids_are_verdicts()
    assert outcome.run("errored/success")["error"].startswith("The command exited with code 1")
    assert outcome.run("errored/codex-fails")["error"] == "No such model"
    assert outcome.run("errored/opencode-fails")["error"] == "No"


def test_taking_the_whole_output_does_not_excuse_an_exit_code(project):
    failed = exits("errored", 1, [result(is_error=True, result="Hi")], {"contains": "Hi"})
    project.check(manifest(failed, target=REPLAYS | {"reply": "$"})).assert_ids_are_verdicts()
