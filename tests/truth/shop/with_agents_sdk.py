import own_code
import tools
from agents import Agent, GuardrailFunctionOutput, OpenAIChatCompletionsModel, function_tool, input_guardrail
from openai import AsyncOpenAI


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
