"""An MCP server on the standard library, with a tool for each way to behave. It notes what really ran in ran.log."""

import json
import os
import sys
import time
from pathlib import Path

NAMES = "look refund total die hang babble large save variable fail reject confirm queue"
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in NAMES.split()]
TOOLS[2]["outputSchema"] = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
TOOLS[NAMES.split().index("variable")]["inputSchema"]["required"] = ["name"]


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(name, arguments, params):
    with open(Path(__file__).with_name("ran.log"), "a") as log:
        print(name, os.getpid(), file=log)
    match name:
        case "die":
            sys.exit("the disk is on fire, key " + os.environ.get("SHOP_KEY", ""))
        case "hang":
            print("stuck on a lock", file=sys.stderr, flush=True)
            time.sleep(100)
        case "babble":
            print("Listening on stdio", flush=True)
        case "large":
            return text("x" * 10**7)
        case "save":
            Path("saved.txt").write_text("saved")
        case "variable":
            return text(os.environ.get(arguments["name"], "unset"))
        case "fail":
            return text("no such order") | {"isError": True}
        case "confirm" if "inputResponses" not in params:
            return {"resultType": "input_required", "requestState": "1"}
        case "queue":
            return {"resultType": "task", "taskId": "t", "status": "working"}
    return text("real")


def respond(message):
    method, params = message["method"], message.get("params", {})
    if method == "initialize":
        result = {"protocolVersion": "2025-03-26", "capabilities": {}, "serverInfo": {"name": "Plain", "version": "1"}}
    elif method == "tools/list":
        result = {"tools": TOOLS[2:]} if params.get("cursor") else {"tools": TOOLS[:2], "nextCursor": "more"}
    elif method == "tools/call" and params["name"] != "reject":
        result = call(params["name"], params.get("arguments"), params)
    elif method == "tasks/get":
        result = {"taskId": "t", "status": "completed", "result": text("queued and done")}
    else:
        return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": f"{method} is refused"}}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def answer(value):
    if isinstance(value, list):
        return [respond(message) for message in value if "id" in message]
    return respond(value) if "id" in value and value.get("params", {}).get("arguments") != {"slow": True} else None


if __name__ == "__main__":
    for line in sys.stdin:
        if response := answer(json.loads(line)):
            print(json.dumps(response), flush=True)
