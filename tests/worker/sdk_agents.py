"""The vendors' SDKs, by themselves and under each framework. The input names the route, and a server to ask."""

import gc
import json
from importlib import import_module

# Looking for garbage would be a sixth of the time that the frameworks take to import.
gc.set_threshold(50_000, 20, 100)


def answer(text):
    route, vendor, url = text.split()
    return globals()[route](vendor, url)


def clients(vendor, url, kind=""):
    if vendor == "gemini":
        from google import genai

        return genai.Client(api_key="none", http_options={"base_url": url})
    name = "OpenAI" if vendor == "openai" else "Anthropic"
    return getattr(import_module(vendor), kind + name)(base_url=url, api_key="none", max_retries=0)


def direct(vendor, url):
    client, messages = clients(vendor, url), [{"role": "user", "content": "hi"}]
    if vendor == "gemini":
        return client.models.generate_content(model="m", contents="hi")
    if vendor == "openai":
        return client.chat.completions.create(model="m", messages=messages)
    return client.messages.create(model="m", max_tokens=9, messages=messages)


def langgraph(vendor, url):
    from langchain.agents import create_agent
    from langchain.chat_models import init_chat_model

    provider = "google_genai" if vendor == "gemini" else vendor
    model = init_chat_model(
        "m", model_provider=provider, base_url=url, api_key="none", max_retries=int(vendor == "gemini")
    )
    return create_agent(model).invoke({"messages": [("user", "hi")]})


def pydantic_ai(vendor, url):
    from pydantic_ai import Agent
    from pydantic_ai.models import anthropic, google, openai
    from pydantic_ai.providers import anthropic as anthropic_provider
    from pydantic_ai.providers import google as google_provider
    from pydantic_ai.providers import openai as openai_provider

    client = clients(vendor, url, "Async")
    if vendor == "gemini":
        model = google.GoogleModel("m", provider=google_provider.GoogleProvider(client=client))
    elif vendor == "openai":
        model = openai.OpenAIChatModel("m", provider=openai_provider.OpenAIProvider(openai_client=client))
    else:
        provider = anthropic_provider.AnthropicProvider(anthropic_client=client)
        model = anthropic.AnthropicModel("m", provider=provider, settings={"max_tokens": 9})
    return Agent(model).run("hi")


def openai_agents(vendor, url):
    """This framework has no model of its own for the other two, so it reaches them through a tool."""
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    if vendor == "openai":
        return Runner.run(Agent(name="a", model=OpenAIChatCompletionsModel("m", clients(vendor, url, "Async"))), "hi")

    @function_tool(failure_error_function=None)
    def ask() -> str:
        return json.dumps(bool(direct(vendor, url)))

    steps = [ModelStep(output=[function_call("ask", {}, call_id="1")]), ModelStep(output=[assistant_message("ok")])]
    return Runner.run(Agent(name="a", model=ScriptedModel(steps), tools=[ask]), "hi")
