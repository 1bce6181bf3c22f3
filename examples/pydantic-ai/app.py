"""A pydantic-ai agent, with a scripted model in place of a real one."""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def script(messages, info):
    last = messages[-1].parts[-1]
    if last.part_kind == "tool-return":
        return ModelResponse([TextPart(f"It has {last.content}.")])
    return ModelResponse([ToolCallPart("lookup_order", {"order_id": "123"})])


agent = Agent(FunctionModel(script))


@agent.tool_plain
def lookup_order(order_id: str) -> str:
    return "shipped"
