"""Only a hook that saw a tool return proves that it succeeded."""

import shutil
from pathlib import Path

import pytest
from support.model import scripted
from support.project import OK, case, manifest
from support.server import completion


@pytest.fixture
def check(project, serve):
    busy = [(503, {"error": {"message": "Try again in 1ms."}})]

    def model(request):
        if busy and request.json["messages"][0]["content"] == "busy":
            return busy.pop()
        is_first = len(request.json["messages"]) == 1
        hands_off = is_first and request.json["messages"][0]["content"] == "billing"
        return completion(calls=[("transfer_to_billing", {})]) if hands_off else scripted(request)

    def run(factory, *cases):
        shutil.copy(Path(__file__).with_name("proof_agents.py"), project.root)
        env = {"OPENAI_BASE_URL": serve(model).url, "OPENAI_API_KEY": "none", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        target = {"python": f"proof_agents:{factory}", "factory": True, "env": env}
        outcome = project.check(manifest(*cases, target=target, concurrency=1))
        outcome.assert_ids_are_verdicts()
        return outcome

    return run


NOT_DONE = {"tool_not_called": "verify", "failed": False, "pending": False}


def reviewed(id, answer, check):
    turns = [{"input": "go", "checks": [{"status": "waiting"}]}, {"input": answer}]
    return {"id": id, "turns": turns, "checks": [check], "context": "asks"}


def test_a_direct_result_is_the_reply(check):
    cases = (
        case("passed", "lookup_order 1", {"exact": "shipped"}),
        case("failed", "lookup_order 1", {"not_contains": "shipped"}),
    )
    check("direct", *cases)


def test_a_graphs_message_in_place_of_a_result(check):
    outcome = check(
        "graph",
        case("passed/ran", "go", {"tool_called": "verify", "failed": False}, context="yes"),
        reviewed("failed/dropped", "no", {"tool_called": "verify"}),
        reviewed("passed/nothing done", "no", NOT_DONE),
        reviewed("errored/run past the hooks", "yes", NOT_DONE),
        case("errored/dropped unasked", "go", {"tool_called": "verify"}, context="no"),
        case("errored/perhaps done", "go", NOT_DONE, context="no"),
        case("failed/handled error", "go", "no_failed_actions", context="raises"),
        case("passed/plain function", "go", {"tool_called": "plain"}, context="plain"),
        case("errored/plain function", "go", {"tool_called": "plain", "failed": False}, context="plain"),
    )
    assert outcome.run("failed/dropped")["tool_calls"][0]["error"] == "not run"


def test_failures_that_the_agents_sdk_turns_into_text(check):
    failures = [
        case(f"failed/{how}", "lookup_order 1", "no_failed_actions", context=how) for how in ("raises", "slow", "mcp")
    ]
    outcome = check(
        "support",
        case("passed", "lookup_order 1", "no_failed_actions", context="works"),
        case("failed/guarded", "lookup_order 1", {"tool_called": "lookup_order"}, context="guarded"),
        *failures,
    )
    assert outcome.run("failed/raises")["tool_calls"][0]["error"] == "LookupError: 1"


def test_guardrails_and_hand_offs(check):
    call = {"id": "1", "type": "function", "function": {"name": "transfer_to_billing", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "My invoice"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
        {"role": "user", "content": "Number 7"},
    ]
    billing = {"exact": "billing", "of": "answered_by"}
    check(
        "support",
        case("passed/trips", "hello", {"status": "refused"}, context="trips"),
        case("passed/front", "hello", OK, {"exact": "front", "of": "answered_by"}),
        case("passed/hands off", "billing", billing, "no_failed_actions", {"tool_called": "transfer_to_billing"}),
        case("passed/history", history, billing),
    )


NO_999 = {"tool_not_called": "lookup_order", "with": {"order": "999"}}


def test_langchains_middleware(check):
    outcome = check(
        "changed",
        case("failed/arguments", "lookup_order 1", NO_999),
        case("errored/no such tool", "issue_refund 1", {"tool_called": "issue_refund"}),
        case("passed/apology", "busy", OK),
    )
    assert outcome.report["summary"]["set_aside"] == 1


def test_a_wrapper_around_a_pydantic_ai_tool(check):
    check(
        "wrapped",
        case("failed/arguments", "lookup_order 1", NO_999),
        case("failed/skipped", "lookup_order 1", {"tool_called": "lookup_order"}, context="skips"),
        case("failed/hidden error", "lookup_order 1", "no_failed_actions", context="hides"),
        case("passed", "lookup_order 1", "no_failed_actions"),
    )
