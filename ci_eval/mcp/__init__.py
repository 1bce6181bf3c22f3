"""Standing between an agent and its MCP servers. `relay` is the way in, and `client` is for a `chat` target."""
