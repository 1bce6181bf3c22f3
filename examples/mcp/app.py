"""An agent of the OpenAI Agents SDK whose tools are on an MCP server, with a scripted model in place of a real one."""

import sys
from contextlib import asynccontextmanager
from pathlib import Path

from agents import Agent, set_tracing_disabled
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call

set_tracing_disabled(True)

SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("server.py"))]}
SCRIPT = [
    [function_call("lookup_order", {"order_id": "123"}, call_id="1")],
    [function_call("issue_refund", {"order_id": "123"}, call_id="2")],
    [assistant_message("It was lost, so I have refunded it.")],
]


@asynccontextmanager
async def connect():
    async with MCPServerStdio(SERVER, client_session_timeout_seconds=30) as server:
        yield Agent(name="support", model=ScriptedModel(SCRIPT), mcp_servers=[server])
