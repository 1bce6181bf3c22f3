"""An agent whose model is never reached, since the stored report has its answers."""

import http.client
import json
import os
from urllib.parse import urlsplit

STATE = {}
TOOLS = [{"type": "function", "function": {"name": "cancel_order"}}]


def setup():
    STATE.update(orders={"1": {"status": "open"}})


def state():
    return STATE


def ask(messages):
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("POST", url.path + "/chat/completions", json.dumps({"messages": messages, "tools": TOOLS}))
    return json.load(connection.getresponse())["choices"][0]["message"]


def agent(text):
    messages = [{"role": "user", "content": text}]
    while (said := ask(messages)).get("tool_calls"):
        STATE["orders"]["1"]["status"] = "cancelled"
        messages += [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "done"}]
    return said["content"]
