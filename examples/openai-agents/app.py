"""An agent of the OpenAI Agents SDK, with a scripted model in place of a real one."""

from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

set_tracing_disabled(True)


@function_tool
def lookup_order(order_id: str) -> str:
    return "shipped"


script = [[function_call("lookup_order", {"order_id": "123"}, call_id="1")], [assistant_message("It has shipped.")]]
agent = Agent(name="support", model=ScriptedModel(script * 100), tools=[lookup_order])
