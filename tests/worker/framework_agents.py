"""The same support agent in three frameworks. Its scripted model calls the tool that the user names.

`billing` hands the work to a sub-agent, which calls `issue_refund`. `broken_refund` raises.
`approved_refund` needs approval. Given any other text, it answers with how many user messages it has seen.
"""

from pydantic import BaseModel

ORDER = {"order_id": "123"}
TOOLS = ("lookup_order", "issue_refund", "broken_refund", "approved_refund", "billing")


class Decision(BaseModel):
    eligible: bool


def lookup_order(order_id: str) -> str:
    """Find an order."""
    return "shipped"


def issue_refund(order_id: str) -> str:
    """Refund an order."""
    return "refunded"


def broken_refund(order_id: str) -> str:
    """Refund an order, then fail."""
    raise RuntimeError("the ledger is down")


def approved_refund(order_id: str) -> str:
    """Refund an order, once a person agrees."""
    return "refunded"


def langgraph(*, checkpointer=False, more_tools=(), middleware=(), **options):
    from concurrent.futures import ThreadPoolExecutor

    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.language_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langgraph.checkpoint.memory import InMemorySaver

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, *arguments, **options):
            last, usage = messages[-1], {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
            if last.type == "human" and last.content in (*TOOLS, "Decision", "fetch"):
                call = {
                    "name": last.content,
                    "args": {"eligible": True} if last.content == "Decision" else ORDER,
                    "id": "1",
                }
                message = AIMessage("", tool_calls=[call], usage_metadata=usage)
            else:
                message = AIMessage(f"seen {sum(m.type == 'human' for m in messages)}", usage_metadata=usage)
            return ChatResult(generations=[ChatGeneration(message=message)])

    inner = create_agent(Model(responses=[]), [issue_refund])

    def billing(order_id: str) -> str:
        """Ask billing, on a thread that inherits no callbacks."""
        with ThreadPoolExecutor() as pool:
            return pool.submit(inner.invoke, {"messages": [("user", "issue_refund")]}).result()["messages"][-1].content

    return create_agent(
        Model(responses=[]),
        [lookup_order, broken_refund, approved_refund, billing, *more_tools],
        middleware=[HumanInTheLoopMiddleware({"approved_refund": True}), *middleware],
        checkpointer=InMemorySaver() if checkpointer else None,
        **options,
    )


def pydantic_ai(**options):
    from pydantic_ai import Agent, DeferredToolRequests, Tool
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage

    def model(messages, info):
        last = messages[-1].parts[-1]
        if last.part_kind == "user-prompt" and last.content in (*TOOLS, "final_result"):
            part = ToolCallPart(last.content, ORDER, "1")
        else:
            part = TextPart(f"seen {sum(p.part_kind == 'user-prompt' for m in messages for p in m.parts)}")
        return ModelResponse([part], usage=RequestUsage(input_tokens=10, output_tokens=5))

    inner = Agent(FunctionModel(model), tools=[issue_refund])

    async def billing(order_id: str) -> str:
        return (await inner.run("issue_refund")).output

    tools = [lookup_order, broken_refund, Tool(approved_refund, requires_approval=True), billing]
    return Agent(FunctionModel(model), tools=tools, **{"output_type": [str, DeferredToolRequests], **options})


def openai_agents():
    from agents import Agent, Usage, function_tool
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    def respond(call):
        text = call.input[-1].get("content")
        if text in TOOLS:
            item = function_call(
                text, {"input": "issue_refund"} if text == "billing" else ORDER, call_id=f"{len(call.input)}"
            )
        else:
            item = assistant_message(f"seen {sum(item.get('role') == 'user' for item in call.input)}")
        return ModelStep(output=[item], usage=Usage(requests=1, input_tokens=10, output_tokens=5, total_tokens=15))

    def model():
        return ScriptedModel([ModelStep.respond(respond)] * 100)

    inner = Agent(name="billing", model=model(), tools=[function_tool(issue_refund)])
    tools = [function_tool(lookup_order), function_tool(broken_refund, failure_error_function=None)]
    tools += [function_tool(approved_refund, needs_approval=True), inner.as_tool("billing", "Ask billing.")]
    return Agent(name="support", model=model(), tools=tools)
