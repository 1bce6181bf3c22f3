import asyncio

import pytest
from worker import framework_agents as agents

from ci_eval import evaluate, record_tool_call

NO_REFUND = {"tool_not_called": "issue_refund"}


def test_result_of_langgraphs_second_interface():
    def answer(text):
        return agents.langgraph().invoke({"messages": [("user", text)]}, version="v2")

    evaluate(answer, "lookup_order", [{"exact": "seen 1"}, {"tool_called": "lookup_order", "times": 1}]).assert_passes()
    assert evaluate(answer, "billing", [NO_REFUND]).verdict == "failed"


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


def test_call_rejected_inside_a_function_is_denied():
    from langgraph.types import Command

    def answer(text):
        graph, config = agents.langgraph(checkpointer=True), {"configurable": {"thread_id": "1"}}
        graph.invoke({"messages": [("user", text)]}, config)
        return graph.invoke(Command(resume={"decisions": [{"type": "reject"}]}), config)

    run = evaluate(answer, "approved_refund", ["succeeded"]).run
    assert [(call.name, call.error) for call in run.tool_calls] == [("approved_refund", "denied")]


def graph_of(*nodes):
    from langgraph.graph import START, MessagesState, StateGraph

    return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


def test_starting_over_keeps_calls_recorded_by_hand_and_happens_once(capsys):
    from langchain_core.runnables import RunnableLambda

    async def speak(state):
        return {"messages": [("ai", "Done.")]}

    def refund(state):
        record_tool_call("issue_refund")

    def answer(state):
        return RunnableLambda(speak)

    graph = graph_of(refund, answer)
    evaluate(graph, "x", [{"tool_called": "issue_refund", "times": 2}]).assert_passes()
    assert "first steps ran twice" in capsys.readouterr().err
    evaluate(graph, "x", [{"tool_called": "issue_refund", "times": 1}]).assert_passes()


def test_hook_that_fails_is_a_gap_and_spares_the_agent(monkeypatch):
    agent = agents.openai_agents()
    monkeypatch.setattr("ci_eval.worker.frameworks.openai_agents.hooks.tokens", None)
    result = evaluate(agent, "hi", [{"exact": "seen 1"}, NO_REFUND])
    assert (result.verdict, result.run.reply) == ("errored", "seen 1")
    assert "hook on the agent's framework failed" in result.checks[1].message
