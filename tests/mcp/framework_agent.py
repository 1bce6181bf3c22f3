"""An agent of the OpenAI Agents SDK that connects in a factory, with a scripted model."""

import os
from contextlib import asynccontextmanager

from agents import Agent
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call


@asynccontextmanager
async def connect(context):
    calls = [[function_call(context["prefix"] + name, {}, call_id=name)] for name in ("look", "fail", "refund")]
    config = {"include_server_in_tool_names": bool(context["prefix"])}
    async with MCPServerStdio({"command": os.environ["SHOP"]}, name="shop", client_session_timeout_seconds=30) as shop:
        model = ScriptedModel([*calls, [assistant_message("ok")]])
        yield Agent(name="support", model=model, mcp_servers=[shop], mcp_config=config)
