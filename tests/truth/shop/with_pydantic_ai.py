from openai import AsyncOpenAI
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, RunContext, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

# isort: split
# Workers are forked before the first of these runs, so only the libraries above are shared.
import own_code
import tools

agent = Agent(
    OpenAIChatModel("m", provider=OpenAIProvider(openai_client=AsyncOpenAI(max_retries=0))),
    output_type=[str, DeferredToolRequests],
    tools=[Tool(tools.raising(ModelRetry, tool), requires_approval=tool is tools.NEEDS_APPROVAL) for tool in tools.ALL],
)
begun = set()


@agent.instructions
def begin_turn(context: RunContext) -> str:
    # Instructions are made anew for each request, and a run that only approves a call has no prompt.
    if context.prompt and context.run_id not in begun:
        begun.add(context.run_id)
        own_code.begin_turn(context.prompt)
    return "Be brief."
