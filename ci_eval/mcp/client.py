"""A `chat` trial's use of its servers. It asks through the relay's own links, so it needs no SDK."""

from contextlib import suppress
from typing import Any

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.evidence.unchecked import UncheckedCalls
from ci_eval.formats.base import Json, error_text
from ci_eval.mcp import messages, results
from ci_eval.mcp.calls import Calls
from ci_eval.mcp.link import Link
from ci_eval.mcp.relay import Servers
from ci_eval.mcp.stdio import StdioLink
from ci_eval.system.programs import Program
from ci_eval.text.wording import quote

_ABOUT = {"name": "ci-eval", "version": "1"}
_GREETING = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _ABOUT}
_ERA = {
    messages.VERSION_KEY: "2026-07-28",
    f"{messages.META_PREFIX}clientCapabilities": {},
    f"{messages.META_PREFIX}clientInfo": _ABOUT,
}
_MOST_ROUNDS = 10


class Client:
    """Of one server."""

    def __init__(self, servers: Servers, name: str, seconds: float) -> None:
        calls, place = Calls([name], UncheckedCalls()), servers.places[name]
        seconds = max(seconds, limits.START_SECONDS)
        self._link: Link
        if isinstance(place, Program):
            self._link = StdioLink(calls.servers[name], calls, seconds, place, self._answer_server)
        else:
            from ci_eval.mcp.http import HttpLink

            self._link = link = HttpLink(calls.servers[name], calls, seconds, place, servers.adapter)
            link.deliver = self._answer_server

    @property
    def failure(self) -> str | None:
        return self._link.failure

    def connect(self, folder: str | None) -> dict[str, Json]:
        """Gives its tools. Raises NoResponse."""
        link = self._link
        link.start_in(folder)
        # Every server answers this, if only to refuse it. An older one may ignore `server/discover`.
        if not link.greet(_GREETING):
            link.era = _ERA
        link.list_tools(link.seconds)
        if not link.server.tools:
            cause = link.ask("tools/list", {}, link.seconds).get("error")
            link.give_up(f"did not list its tools: {error_text(cause)}" if cause else "has no tools")
            raise NoResponse(link.failure)
        return link.server.tools

    def call(self, tool: str, arguments: Json, seconds: float) -> tuple[Any, str | None, str]:
        """The result, the error, and the text for the model. Raises NoResponse."""
        params: Json = {"name": tool, "arguments": arguments}
        for _ in range(_MOST_ROUNDS):
            response = self._link.ask("tools/call", params, seconds)
            if (result := messages.part(response, "result")).get("resultType", "complete") == "complete":
                value, error = results.outcome_of(response)
                return value, error, error or results.text_for_model(result)
            if result.get("inputRequests") or "requestState" not in result:
                break
            params["requestState"] = result["requestState"]
        raise NoResponse(f"The MCP server {quote(self._link.server.name)} wants more input for {tool} than `chat` has.")

    def _answer_server(self, data: bytes) -> None:
        for request in filter(messages.is_request, messages.parse(data).messages):
            refusal = messages.error_for(request, "Method not found", messages.NO_SUCH_METHOD)
            answer = messages.result_for(request, {}) if request["method"] == "ping" else refusal
            with suppress(NoResponse):
                self._link.send(answer, limits.START_SECONDS)

    def close(self) -> None:
        self._link.hang_up()
