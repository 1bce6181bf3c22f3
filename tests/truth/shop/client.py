"""A hand-written client and tool loop. It reads its variables at import, as most agents do."""

import json
import os
import urllib.request

import tools

ADDRESS, KEY = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
BY_NAME = {tool.__name__: tool for tool in tools.ALL}
OFFERED = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in BY_NAME]


def post(path, body, address=ADDRESS):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
    request = urllib.request.Request(address + path, json.dumps({"model": "m", **body}).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def ask(messages, address=ADDRESS, **body):
    answer = post("/chat/completions", {"messages": messages, "tools": OFFERED, **body}, address)
    return answer["choices"][0]["message"]


def talk(text, address=ADDRESS, earlier=()):
    messages = [*earlier, {"role": "user", "content": text}]
    while True:
        messages.append(ask(messages, address))
        if not (calls := messages[-1].get("tool_calls")):
            return messages
        if any(call["function"]["name"] not in BY_NAME for call in calls):
            return [*messages, {"role": "assistant", "content": "Done."}]
        messages += [{"role": "tool", "tool_call_id": call["id"], "content": _run(call["function"])} for call in calls]


def _run(function):
    tool = BY_NAME[function["name"]]
    if tool is tools.NEEDS_APPROVAL:
        return "The customer said no."
    try:
        return tools.call(tool, **json.loads(function["arguments"]))
    except tools.Refused as error:
        return str(error)
