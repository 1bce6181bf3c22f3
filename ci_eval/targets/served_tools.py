"""The tools that a `chat` trial has from MCP servers. Each trial connects anew, so no state is shared."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from ci_eval.errors import NoResponse
from ci_eval.formats.base import Json
from ci_eval.mcp.client import Client
from ci_eval.mcp.relay import Servers
from ci_eval.model.record import ToolCall
from ci_eval.text.wording import quote, suggest

_NO_OBJECT = "The arguments are not a JSON object."


class ServedTools:
    def __init__(self, servers: Servers, seconds: float) -> None:
        self._clients = {name: Client(servers, name, seconds) for name in servers.places}
        # Both by the name that the model knows, which may have fewer kinds of character than the server's.
        self.tools: dict[str, Client] = {}
        self.aliases: dict[str, str] = {}

    @property
    def failure(self) -> str | None:
        """A server may also fail while it is not being asked."""
        return next((client.failure for client in self._clients.values() if client.failure), None)

    def connect(self, folder: str | None, canned: list[Json], faked: Iterable[str]) -> list[Json]:
        """Gives every function to offer. Raises NoResponse."""
        functions = {function["name"]: function for function in canned}
        for server, client in self._clients.items():
            for own_name, tool in client.connect(folder).items():
                if (name := re.sub(r"[^\w-]", "_", own_name, flags=re.ASCII)) in functions:
                    raise NoResponse(f"The MCP server {quote(server)} has a tool {name}, and that name is taken.")
                parameters = tool.get("inputSchema") or {"type": "object", "properties": {}}
                functions[name] = {"name": name, "description": tool.get("description") or "", "parameters": parameters}
                self.tools[name] = client
                self.aliases |= {name: own_name} if name != own_name else {}
        known = [*functions, *self.aliases.values()]
        if unknown := next((name for name in faked if name not in known), None):
            raise NoResponse(f"The target has no tool {quote(unknown)} to fake. {suggest(unknown, known)}")
        return list(functions.values())

    def call(self, call: ToolCall, seconds: float) -> tuple[ToolCall, str]:
        """With its outcome, and the text for the model. Raises NoResponse."""
        if not isinstance(arguments := call.arguments or {}, dict):
            return replace(call, error=_NO_OBJECT), _NO_OBJECT
        result, error, text = self.tools[call.name].call(self.aliases.get(call.name, call.name), arguments, seconds)
        return replace(call, result=result, error=error), text

    def close(self) -> None:
        for client in self._clients.values():
            client.close()
