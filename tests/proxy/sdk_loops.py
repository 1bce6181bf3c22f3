"""Agents on real SDKs and frameworks that return only text. They find their model through the usual variables."""

import gc
import json
from dataclasses import make_dataclass

# Looking for garbage would be a sixth of the time that the frameworks take to import.
gc.set_threshold(50_000, 20, 100)

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}


def lookup_order(order: str) -> str:
    """Look an order up.

    Args:
        order: Its number.
    """
    return "shipped"


def issue_refund(order: str) -> str:
    """Refund an order.

    Args:
        order: Its number.
    """
    return "refunded"


TOOLS = {tool.__name__: tool for tool in (lookup_order, issue_refund)}


def openai_chat(text, context):
    from openai import OpenAI

    api, history = OpenAI().chat.completions, [{"role": "user", "content": text}]
    tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]
    while True:
        if context["stream"]:
            with api.stream(model="m", messages=history, tools=tools) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = api.create(model="m", messages=history, tools=tools).choices[0].message
        if not message.tool_calls:
            return message.content
        history.append(message.to_dict())
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def openai_responses(text, context):
    from openai import OpenAI

    request = {"model": "m", "tools": [{"type": "function", "name": name, "parameters": SCHEMA} for name in TOOLS]}
    request["input"] = [{"role": "user", "content": text}]
    while True:
        response = OpenAI().responses.create(**request, stream=context["stream"])
        response = list(response)[-1].response if context["stream"] else response
        if response.output_text:
            return response.output_text
        # The history stays with the provider, so a request has only the result.
        [call] = response.output
        result = TOOLS[call.name](**json.loads(call.arguments))
        request["previous_response_id"] = response.id
        request["input"] = [{"type": "function_call_output", "call_id": call.call_id, "output": result}]


def anthropic_messages(text, context):
    from anthropic import Anthropic

    api, history = Anthropic().messages, [{"role": "user", "content": text}]
    request = {"model": "m", "max_tokens": 99, "tools": [{"name": name, "input_schema": SCHEMA} for name in TOOLS]}
    while True:
        if context["stream"]:
            with api.stream(messages=history, **request) as stream:
                [block] = stream.get_final_message().content
        else:
            [block] = api.create(messages=history, **request).content
        if block.type == "text":
            return block.text
        result = {"type": "tool_result", "tool_use_id": block.id, "content": TOOLS[block.name](**block.input)}
        history += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


def gemini(text, context):
    from google.genai import Client

    with Client() as client:
        chat = client.chats.create(model="m", config={"tools": list(TOOLS.values())})
        answers = chat.send_message_stream(text) if context["stream"] else [chat.send_message(text)]
        return "".join(part.text or "" for answer in answers for part in answer.parts)


def smolagents(text):
    from smolagents import OpenAIServerModel, ToolCallingAgent, tool

    tools = list(map(tool, TOOLS.values()))
    return str(ToolCallingAgent(tools, OpenAIServerModel("m"), verbosity_level=-1).run(text))


def langchain(text):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model="m"), list(TOOLS.values()))
    return agent.invoke({"messages": [{"role": "user", "content": text}]})["messages"][-1].content


def openai_agents(text):
    from agents import Agent, Runner, function_tool

    agent = Agent(name="a", model="m", tools=list(map(function_tool, TOOLS.values())))
    return Runner.run_sync(agent, text).final_output


def pydantic_ai(text):
    from pydantic_ai import Agent

    return Agent("openai-chat:m", tools=list(TOOLS.values())).run_sync(text).output


def structured(text):
    """The model gives its answer through a tool, which is never run."""
    from pydantic_ai import Agent, ToolOutput

    output = ToolOutput(make_dataclass("Answer", [("answer", str)]))
    return Agent("openai-chat:m", output_type=output).run_sync(text).output.answer


def extraction(text):
    from langchain_openai import ChatOpenAI

    schema = {"title": "final_answer", "type": "object", "properties": {"answer": {"type": "string"}}}
    return ChatOpenAI(model="m").with_structured_output(schema, method="function_calling").invoke(text)["answer"]


def round_the_framework(text):
    """One request is the framework's. Another is not, and its call is run with no result sent back."""
    from openai import OpenAI
    from pydantic_ai import Agent

    tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]
    answer = OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": text}], tools=tools)
    for call in answer.choices[0].message.tool_calls or []:
        TOOLS[call.function.name](**json.loads(call.function.arguments))
    return Agent("openai-chat:m").run_sync("hello").output
