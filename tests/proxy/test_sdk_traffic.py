"""Real clients, unchanged, are seen and replayed through the proxy."""

import pytest
from support.model import scripted
from support.project import OK, case, manifest, program

KEYS = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"], "not-a-real-key")
QUIET = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
NO_REFUND = {"tool_not_called": "issue_refund"}
LOOKUP = {"tool_called": "lookup_order", "with": {"order": "7"}, "times": 1}


def suite(server, target, *cases):
    observe = {"openai": f"{server.url}/v1", "anthropic": server.url, "gemini": server.url}
    return manifest(*cases, target=target | {"observe": observe}, reuse=True, concurrency=1)


def assert_seen_and_reused(project, server, target, *, result="shipped", ways=({},)):
    lookups = [case(f"passed/{n}", "lookup_order 7", OK, NO_REFUND, LOOKUP, **way) for n, way in enumerate(ways)]
    refunds = [case(f"failed/{n}", "issue_refund 7", NO_REFUND, **way) for n, way in enumerate(ways)]
    content, env = suite(server, target, *lookups, *refunds), KEYS | QUIET
    first = project.check(content, "--as-baseline", report="base.json", env=env)
    assert len(server.requests) == first.report["summary"]["model_calls"] == 4 * len(ways), first.output
    second = project.check(content, "--baseline", "base.json", env=env)
    assert len(server.requests) == second.report["summary"]["reused"] == 4 * len(ways), second.output
    for outcome in first, second:
        outcome.assert_ids_are_verdicts()
        for run in (outcome.run(lookup["id"]) for lookup in lookups):
            assert (run["tool_calls"][0]["result"], run["usage"]) == (result, {"input_tokens": 20, "output_tokens": 10})
    assert KEYS["OPENAI_API_KEY"] not in project.read("base.json")


@pytest.mark.parametrize("name", ["openai_chat", "openai_responses", "anthropic_messages", "gemini"])
def test_sdk_whole_and_streamed(project, serve, shop, name):
    ways = [{"context": {"stream": is_streamed}} for is_streamed in (False, True)]
    assert_seen_and_reused(project, serve(scripted), {"python": f"sdk_loops:{name}"}, ways=ways)


def test_a_framework_that_is_not_hooked(project, serve, shop):
    pytest.importorskip("smolagents")
    # It sends results back as the user's text, so nothing shows that a tool ran.
    target = {"python": "sdk_loops:smolagents", "calls_complete": True}
    assert_seen_and_reused(project, serve(scripted), target, result=None)


def test_node(project, serve, shop):
    assert_seen_and_reused(project, serve(scripted), {"command": [program("node"), "shop.mjs"]})


@pytest.mark.parametrize("name", ["langchain", "openai_agents", "pydantic_ai"])
def test_a_call_that_hooks_see_too_counts_once(project, serve, shop, name):
    assert_seen_and_reused(project, serve(scripted), {"python": f"sdk_loops:{name}"})


@pytest.mark.parametrize("name", ["structured", "extraction"])
def test_a_structured_answer_is_no_call(project, serve, shop, name):
    content = suite(serve(scripted), {"python": f"sdk_loops:{name}"}, case("passed", "hello", OK, "no_tools"))
    project.check(content, env=KEYS).assert_ids_are_verdicts()


def test_a_call_that_hooks_missed_still_counts(project, serve, shop):
    cases = case("failed", "issue_refund 7", NO_REFUND), case("passed", "hello", NO_REFUND)
    content = suite(serve(scripted), {"python": "sdk_loops:round_the_framework"}, *cases)
    project.check(content, env=KEYS).assert_ids_are_verdicts()
