"""The real tools, as an MCP server."""

import json
import sys

import tools
import world

tools.logs_own_calls = True
BY_NAME = {tool.__name__: tool for tool in tools.ALL}


def result_of(method, params):
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in BY_NAME]}
    world.enter(params["_meta"]["session"])
    try:
        return {"content": [{"type": "text", "text": BY_NAME[params["name"]](**params["arguments"])}]}
    except tools.Refused as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = result_of(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
