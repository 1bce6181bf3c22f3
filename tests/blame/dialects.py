"""One conversation as a request in each provider's form. It is also the agent of the tests of `--blame`."""

import json
import os
import urllib.request
from pathlib import Path

SETUP = {"system": "Be brief.", "model": "large", "tools": {"look": "Look up an order."}, "temperature": 0}
SCHEMA = {"type": "object", "properties": {"description": {"type": "string", "description": "What it is."}}}


def chat(setup, text, result):
    messages = [{"role": "system", "content": setup["system"]}, {"role": "user", "content": text}]
    if result:
        call = {"id": "c0", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        messages += [{"role": "assistant", "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": "c0", "content": result}]
    tools = [{"type": "function", "function": tool} for tool in _tools(setup, "parameters")]
    return "/chat/completions", {"messages": messages, "tools": tools, **_settings(setup)}


def responses(setup, text, result):
    input = [{"role": "user", "content": [{"type": "input_text", "text": text}]}]
    if result:
        input += [{"type": "function_call", "call_id": "c0", "name": "look", "arguments": "{}"}]
        input += [{"type": "function_call_output", "call_id": "c0", "output": result}]
    tools = [{"type": "function", **tool} for tool in _tools(setup, "parameters")]
    return "/responses", {"instructions": setup["system"], "input": input, "tools": tools, **_settings(setup)}


def anthropic(setup, text, result):
    messages = [{"role": "user", "content": text}]
    if result:
        messages += [{"role": "assistant", "content": [{"type": "tool_use", "id": "c0", "name": "look", "input": {}}]}]
        part = {"type": "tool_result", "tool_use_id": "c0", "content": [{"type": "text", "text": result}]}
        messages += [{"role": "user", "content": [part]}]
    system = [{"type": "text", "text": "You are a shop's agent."}, {"type": "text", "text": setup["system"]}]
    body = {"system": system, "messages": messages, "tools": _tools(setup, "input_schema")}
    return "/v1/messages", body | _settings(setup)


def gemini(setup, text, result):
    contents = [{"role": "user", "parts": [{"text": text}]}]
    if result:
        contents += [{"role": "model", "parts": [{"functionCall": {"name": "look", "args": {}}}]}]
        contents += [
            {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"result": result}}}]}
        ]
    return f"/v1beta/models/{setup['model']}:generateContent", {
        "systemInstruction": {"parts": [{"text": setup["system"]}]},
        "contents": contents,
        "tools": [{"functionDeclarations": _tools(setup, "parameters")}],
        "generationConfig": {"temperature": setup["temperature"]},
    }


def _tools(setup, key):
    return [
        {"name": name, "description": text, key: setup.get("schema", SCHEMA)} for name, text in setup["tools"].items()
    ]


def _settings(setup):
    return {"model": setup["model"], "temperature": setup["temperature"]}


DIALECTS = {each.__name__: each for each in (chat, responses, anthropic, gemini)}
VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}


def answer(text):
    """The input starts with the name of a provider's form. The skill is the result of the model's one call."""
    name = text.split()[0]
    setup = json.loads(Path("setup.json").read_text()) | {"system": Path("prompt.txt").read_text()}
    for result in None, Path("skill.md").read_text():
        path, body = DIALECTS[name](setup, text, result)
        url = os.environ[VARIABLES.get(name, "OPENAI_BASE_URL")] + path
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
            said = response.read().decode()
    return ("ok" if '"ok"' in said else "no") + setup.get("suffix", "")
