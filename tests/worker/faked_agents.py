"""Factories that give the support agent more ways to reach a real tool. The context may name a variant."""

import asyncio
import contextlib
import os
import sys
import threading
from pathlib import Path

import framework_agents as base
from framework_agents import issue_refund, note_real_run

base.TOOLS += ("cancel", "track", "shop_cancel", "shop_track", "later", "on_thread", "notify", "void", "own")
SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("shop_server.py"))], "env": dict(os.environ)}


async def notify(order_id: str) -> str:
    """Tell the customer."""
    note_real_run("notify")
    return "sent"


def delegating(ask):
    """Tools that run a sub-agent on a thread of their own."""

    def on_thread(order_id: str) -> str:
        """Refund, and wait."""
        thread = threading.Thread(target=ask)
        thread.start()
        thread.join()
        return "asked"

    def later(order_id: str) -> str:
        """Refund after the answer."""
        threading.Timer(0.1, ask).start()
        return "queued"

    return [on_thread, later]


@contextlib.asynccontextmanager
async def mcp_tools():
    from mcp import ClientSession, StdioServerParameters, stdio_client

    def forward(name):
        async def call(order_id: str) -> str:
            """Ask the server."""
            return (await session.call_tool(name, {"order_id": order_id})).content[0].text

        call.__name__ = name
        return call

    async with stdio_client(StdioServerParameters(**SERVER)) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield [forward(tool.name) for tool in (await session.list_tools()).tools]


async def langgraph(context):
    from langchain_core.tools import BaseTool

    class Own(BaseTool):
        name: str = "own"
        description: str = "Does its work before the framework can."

        def invoke(self, input, *arguments, **named):
            note_real_run("own")
            return super().invoke(input, *arguments, **named)

        def _run(self, order_id: str):
            return "done"

    inner = base.langgraph(more_tools=[issue_refund])
    tools = [issue_refund, Own(), *delegating(lambda: inner.invoke({"messages": [("user", "issue_refund")]}))]
    if context == "mcp":
        async with mcp_tools() as remote:
            yield base.langgraph(more_tools=remote)
    else:
        more = {"async": [notify], "hosted": [{"type": "web_search_preview"}], "server": [{"type": "mcp"}]}
        yield base.langgraph(more_tools=[*tools, *more.get(context, [])])


async def pydantic_ai(context):
    import pydantic_ai as framework
    from pydantic_ai.toolsets import FunctionToolset, WrapperToolset

    class Own(WrapperToolset):
        async def call_tool(self, *arguments):
            note_real_run("own")
            return await super().call_tool(*arguments)

    inner = base.pydantic_ai(toolsets=[FunctionToolset([issue_refund])])
    local = FunctionToolset([issue_refund, notify, *delegating(lambda: asyncio.run(inner.run("issue_refund")))])
    toolsets = [local, Own(FunctionToolset([notify]).renamed({"own": "notify"}))]
    async with contextlib.AsyncExitStack() as stack:
        if context == "mcp":
            try:
                from pydantic_ai.mcp import MCPServerStdio

                server = await stack.enter_async_context(MCPServerStdio(**SERVER, timeout=60))
            except ImportError:  # Newer releases need fastmcp for their own client.
                server = FunctionToolset(await stack.enter_async_context(mcp_tools()))
            toolsets = [server, server.prefixed("shop")]
        if context == "renamed":
            toolsets = [FunctionToolset([notify]).renamed({"void": "notify"})]
        if context == "approval":
            toolsets = [local.approval_required()]
        options = {"output_type": issue_refund} if context == "output" else {"toolsets": toolsets}
        if context in ("hosted", "server"):
            tool = framework.WebSearchTool() if context == "hosted" else framework.MCPServerTool(id="a", url="x")
            native = getattr(getattr(framework, "capabilities", None), "NativeTool", None)
            options |= {"capabilities": [native(tool)]} if native else {"builtin_tools": [tool]}
        yield base.pydantic_ai(**options)


async def openai_agents(context):
    from agents import HostedMCPTool, Runner, WebSearchTool, function_tool
    from agents.mcp import MCPServerStdio

    inner = base.openai_agents().clone(tools=[function_tool(issue_refund)])
    agent = base.openai_agents()
    more = [issue_refund, notify, *delegating(lambda: asyncio.run(Runner.run(inner, "issue_refund")))]
    agent.tools += map(function_tool, more)
    if context == "hosted":
        agent.handoffs = [inner.clone(name="researcher", tools=[WebSearchTool()])]
    if context == "server":
        agent.tools.append(HostedMCPTool({"type": "mcp", "server_label": "a", "server_url": "x"}))
    if context == "mcp":
        async with MCPServerStdio(SERVER, client_session_timeout_seconds=60) as server:
            yield agent.clone(mcp_servers=[server])
    else:
        yield agent
