"""An MCP server over stdio. It notes each call that reaches it."""

from framework_agents import note_real_run

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("shop", log_level="ERROR")


@server.tool()
def cancel(order_id: str) -> str:
    note_real_run("cancel")
    return "cancelled"


@server.tool()
def track(order_id: str) -> str:
    return "in Leeds"


server.run()
