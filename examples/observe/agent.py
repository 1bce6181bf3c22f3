"""An agent that returns only text. Like OpenAI's SDK, it takes its model's address from OPENAI_BASE_URL."""

import json
import os
from urllib.request import Request, urlopen

PROMPT = "You help the customers of a shop.\nNever refund an order unasked."
TOOLS = {"lookup_order": lambda order_id: "shipped", "issue_refund": lambda order_id: "refunded"}
PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}}


def ask(messages):
    tools = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in TOOLS]
    body = json.dumps({"model": "scripted", "messages": messages, "tools": tools}).encode()
    request = Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, {"Content-Type": "application/json"})
    with urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def answer(text):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    while (message := ask(messages)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return message["content"]
