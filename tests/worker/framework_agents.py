"""The same support agent in three frameworks. Its scripted model calls the tool that the user names.

`billing` hands the work to a sub-agent, which calls `issue_refund`. `broken_refund` raises.
`approved_refund` needs approval. Given any other text, it answers with how many user messages it has seen.
"""

import gc
import inspect
import json
import os

from pydantic import BaseModel

# Looking for garbage would be a sixth of the time that the frameworks take to import.
gc.set_threshold(50_000, 20, 100)

ORDER = {"order_id": "123"}
TOOLS = ("lookup_order", "issue_refund", "broken_refund", "approved_refund", "billing", "fetch")


class Decision(BaseModel):
    eligible: bool


def note_real_run(name):
    if path := os.environ.get("REAL_RUNS"):
        with open(path, "a") as log:
            log.write(f"{name}\n")


def lookup_order(order_id: str) -> str:
    """Find an order."""
    return "shipped"


def issue_refund(order_id: str) -> str:
    """Refund an order."""
    note_real_run("issue_refund")
    return "refunded"


def broken_refund(order_id: str) -> str:
    """Refund an order, then fail."""
    raise RuntimeError("the ledger is down")


def approved_refund(order_id: str) -> str:
    """Refund an order, once a person agrees."""
    note_real_run("approved_refund")
    return "refunded"


def langgraph(*, checkpointer=False, asks=True, more_tools=(), middleware=(), **options):
    from concurrent.futures import ThreadPoolExecutor

    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.language_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.checkpoint.memory import InMemorySaver

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **options):
            return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

        def _generate(self, messages, *arguments, **options):
            last, usage = messages[-1], {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
            if last.type == "human" and last.content in (*TOOLS, "Decision"):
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
        middleware=[HumanInTheLoopMiddleware({"approved_refund": asks}), *middleware],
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

    inner = Agent(FunctionModel(model), tools=[issue_refund], name="billing")

    async def billing(order_id: str) -> str:
        return (await inner.run("issue_refund")).output

    tools = [
        lookup_order,
        broken_refund,
        Tool(approved_refund, requires_approval="output_type" not in options),
        billing,
    ]
    return Agent(FunctionModel(model), tools=tools, **{"output_type": [str, DeferredToolRequests], **options})


def openai_agents():
    from agents import Agent, Model, ModelResponse, Usage, function_tool
    from openai.types import responses

    class Scripted(Model):
        async def get_response(self, system_instructions, input, *arguments, **options):
            text = input[-1].get("content")
            if text in TOOLS:
                asked = json.dumps({"input": "issue_refund"} if text == "billing" else ORDER)
                item = responses.ResponseFunctionToolCall(
                    type="function_call", call_id=str(len(input)), name=text, arguments=asked
                )
            else:
                seen = f"seen {sum(item.get('role') == 'user' for item in input)}"
                part = responses.ResponseOutputText(type="output_text", text=seen, annotations=[])
                item = responses.ResponseOutputMessage(
                    id="m", type="message", role="assistant", status="completed", content=[part]
                )
            usage = Usage(requests=1, input_tokens=10, output_tokens=5, total_tokens=15)
            return ModelResponse(output=[item], usage=usage, response_id=None)

        async def stream_response(self, *arguments, **options):
            output = (await self.get_response(*arguments, **options)).output
            response = responses.Response.model_construct(id="r", output=output, usage=None, status="completed")
            yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)

    inner = Agent(name="billing", model=Scripted(), tools=[function_tool(issue_refund)])
    tools = [function_tool(lookup_order), function_tool(broken_refund, failure_error_function=None)]
    tools.append(inner.as_tool("billing", "Ask billing."))
    if "needs_approval" in inspect.signature(function_tool).parameters:
        tools.append(function_tool(approved_refund, needs_approval=True))
    return Agent(name="support", model=Scripted(), tools=tools)


# Each imports its framework only when it is called.


def through_langgraph(text):
    return langgraph().invoke({"messages": [("user", text)]})


async def through_langgraph_async(text):
    return await langgraph().ainvoke({"messages": [("user", text)]})


async def through_pydantic_ai(text):
    return await pydantic_ai().run(text)


def through_pydantic_ai_messages(text):
    return pydantic_ai().run_sync(text).all_messages()


async def through_agents_sdk(text):
    from agents import Runner

    return await Runner.run(openai_agents(), text)


def through_agents_sdk_sync(text):
    from agents import Runner

    return Runner.run_sync(openai_agents(), text)


async def through_agents_sdk_stream(text):
    from agents import Runner

    return Runner.run_streamed(openai_agents(), text)
