from agents import Agent, GuardrailFunctionOutput, OpenAIChatCompletionsModel, function_tool, input_guardrail
from openai import AsyncOpenAI

# isort: split
# Workers are forked before the first of these runs, so only the libraries above are shared.
import own_code
import tools


@input_guardrail(run_in_parallel=False)
def begin_turn(context, agent, input):
    own_code.begin_turn(input if isinstance(input, str) else input[-1]["content"])
    return GuardrailFunctionOutput(None, tripwire_triggered=False)


agent = Agent(
    name="shop",
    model=OpenAIChatCompletionsModel("m", AsyncOpenAI(max_retries=0)),
    tools=[function_tool(tool, needs_approval=tool is tools.NEEDS_APPROVAL) for tool in tools.ALL],
    input_guardrails=[begin_turn],
)
