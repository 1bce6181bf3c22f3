"""A client of the official SDK. Its input names the server's variable and the era."""

import os

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.types import ElicitResult


async def agree(context, params):
    return ElicitResult(action="accept", content={"agrees": True})


async def answer(text):
    variable, mode, *tools = text.split()
    server = os.environ[variable]
    if not server.startswith("http"):
        server = StdioServerParameters(command=server)
    elif server.endswith("/sse"):
        server = sse_client(server)
    async with Client(server, mode=mode, elicitation_callback=agree) as client:
        await client.list_tools()
        results = [await client.call_tool(tool, {"order": "7"}) for tool in ("look", "refund", "note", "fail", *tools)]
        return f"{client.protocol_version} {results[1].structured_content} {results[2].structured_content}"
