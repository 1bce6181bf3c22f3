from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_agent
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI

# isort: split
# Workers are forked before the first of these runs, so only the libraries above are shared.
import own_code
import tools


@before_agent
def begin_turn(state, runtime):
    own_code.begin_turn(state["messages"][-1].content)


def wrapped(tool):
    return StructuredTool.from_function(tools.raising(ToolException, tool), handle_tool_error=True)


approval = HumanInTheLoopMiddleware({tools.NEEDS_APPROVAL.__name__: True})
agent = create_agent(
    ChatOpenAI(model="m", max_retries=0), [wrapped(tool) for tool in tools.ALL], middleware=[begin_turn, approval]
)
