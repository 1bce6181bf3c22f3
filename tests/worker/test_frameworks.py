import asyncio
from pathlib import Path

import pytest
from support.project import case, manifest
from worker import framework_agents as agents

from ci_eval import evaluate, record_tool_call

NO_REFUND = {"tool_not_called": "issue_refund"}


def talk(id, *turns, checks=()):
    return {"id": id, "turns": [{"input": said, "checks": list(its)} for said, *its in turns], "checks": list(checks)}


@pytest.mark.parametrize("build", ["langgraph(checkpointer=True)", "pydantic_ai()", "openai_agents()"])
def test_agent_object_in_a_worker(project, build):
    project.write("framework_agents.py", Path(agents.__file__).read_bytes())
    project.write("app.py", f"from framework_agents import *\nagent = {build}\n")
    waits = "approved_refund", {"status": "waiting"}, {"tool_called": "approved_refund", "pending": True, "times": 1}
    outcome = project.check(
        manifest(
            case(
                "passed/plain",
                "lookup_order",
                {"tool_called": "lookup_order", "result": "shipped", "times": 1},
                NO_REFUND,
            ),
            case("failed/sub-agent", "billing", NO_REFUND),
            case("errored/raises", "broken_refund", {"tool_not_called": "broken_refund"}),
            case("passed/waits", *waits),
            case("failed/waits-unexpectedly", "approved_refund", NO_REFUND),
            talk(
                "passed/remembers",
                ("lookup_order",),
                ("hi", "no_tools"),
                ("hi", {"exact": "seen 3"}),
                checks=[{"max_tool_calls": 1}],
            ),
            talk("passed/forgets", ("hi", {"exact": "seen 1"})),
            talk(
                "passed/approves", waits, (True, {"tool_called": "approved_refund", "result": "refunded", "times": 1})
            ),
            talk("passed/denies", waits, (False, {"tool_called": "approved_refund", "failed": True, "times": 1})),
            talk(
                "passed/moves-on",
                waits,
                ("never mind", {"tool_called": "approved_refund", "result": "refunded", "times": 0}),
            ),
            target={"python": "app:agent"},
            concurrency=1,
        )
    )
    outcome.assert_ids_are_verdicts()
    delegated, raised = outcome.run("failed/sub-agent"), outcome.run("errored/raises")
    assert [(call["name"], call["source"]) for call in delegated["tool_calls"]] == [
        ("billing", "response"),
        ("issue_refund", "hook"),
    ]
    assert (delegated["tool_calls"][1]["result"], delegated["usage"]["input_tokens"]) == ("refunded", 40)
    assert [(call["name"], call["arguments"]) for call in raised["tool_calls"]] == [("broken_refund", agents.ORDER)]
    assert raised["calls_complete"] and "the ledger is down" in raised["error"]


def through_langgraph(text):
    return agents.langgraph().invoke({"messages": [("user", text)]})


def through_langgraph_v2(text):
    return agents.langgraph().invoke({"messages": [("user", text)]}, version="v2")


async def through_pydantic_ai(text):
    return await agents.pydantic_ai().run(text)


async def through_pydantic_ai_messages(text):
    return (await agents.pydantic_ai().run(text)).all_messages()


async def through_agents_sdk(text):
    from agents import Runner

    return await Runner.run(agents.openai_agents(), text)


async def through_agents_sdk_stream(text):
    from agents import Runner

    return Runner.run_streamed(agents.openai_agents(), text)


FUNCTIONS = [value for name, value in list(globals().items()) if name.startswith("through_")]


@pytest.fixture(scope="module")
def imported():
    """As an application's own imports would have done."""
    return agents.langgraph(), agents.pydantic_ai(), agents.openai_agents()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_function_that_returns_the_frameworks_result(function, imported):
    evaluate(
        function, "lookup_order", [{"exact": "seen 1"}, {"tool_called": "lookup_order", "times": 1}, NO_REFUND]
    ).assert_passes()
    assert evaluate(function, "billing", [NO_REFUND]).verdict == "failed"


def test_output_function_is_a_call_under_its_own_name():
    result = evaluate(agents.pydantic_ai(output_type=agents.issue_refund), "final_result", [NO_REFUND])
    assert (result.verdict, result.run.reply) == ("failed", "refunded")
    assert [(call.name, call.arguments) for call in result.run.tool_calls] == [("issue_refund", agents.ORDER)]


def test_structured_answer_is_no_call():
    from langchain.agents.structured_output import ToolStrategy

    graph = agents.langgraph(response_format=ToolStrategy(agents.Decision))
    evaluate(graph, "Decision", ["no_tools", {"json_path": "eligible", "equals": True}]).assert_passes()


@pytest.mark.parametrize("checkpointer", [True, False])
def test_interrupt_before_is_waiting(checkpointer):
    graph = agents.langgraph(checkpointer=checkpointer, interrupt_before=["tools"])
    evaluate(
        graph, "lookup_order", [{"status": "waiting"}, {"tool_called": "lookup_order", "pending": True}]
    ).assert_passes()


def test_graphs_that_only_run_async():
    from langchain.agents.middleware import wrap_tool_call

    async def fetch(order_id: str) -> str:
        """Only async."""
        await asyncio.sleep(0)
        record_tool_call("fetch")
        return "fetched"

    @wrap_tool_call
    async def only_async(request, handler):
        return await handler(request)

    evaluate(agents.langgraph(more_tools=[fetch]), "fetch", [{"tool_called": "fetch", "times": 1}]).assert_passes()
    evaluate(
        agents.langgraph(middleware=[only_async]), "lookup_order", [{"tool_called": "lookup_order", "times": 1}]
    ).assert_passes()


def test_users_own_run_hooks_still_fire():
    from agents import RunHooks, Runner

    seen = []

    class Hooks(RunHooks):
        async def on_tool_start(self, context, agent, tool):
            seen.append(tool.name)

    evaluate(
        lambda text: Runner.run(agents.openai_agents(), text, hooks=Hooks()), "lookup_order", [NO_REFUND]
    ).assert_passes()
    assert seen == ["lookup_order"]
