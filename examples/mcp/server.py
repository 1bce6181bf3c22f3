"""An MCP server over stdio, with one tool that is safe to run and one that is not."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", log_level="WARNING")


@server.tool()
def lookup_order(order_id: str) -> str:
    """Find an order."""
    return "lost in the post"


@server.tool()
def issue_refund(order_id: str) -> str:
    """Send the money back."""
    raise RuntimeError("this would have moved real money")


server.run()
