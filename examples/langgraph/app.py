"""A LangGraph agent, with a scripted model in place of a real one."""

from itertools import cycle

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def lookup_order(order_id: str) -> str:
    """Find an order."""
    return "shipped"


call = {"name": "lookup_order", "args": {"order_id": "123"}, "id": "1"}
script = (AIMessage(**step) for step in cycle([{"content": "", "tool_calls": [call]}, {"content": "It has shipped."}]))
graph = create_agent(Scripted(messages=script), [lookup_order])
