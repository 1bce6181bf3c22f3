"""The servers that a target names, and each process's routes to them."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ci_eval import limits
from ci_eval.errors import RunError
from ci_eval.mcp import stdio_route
from ci_eval.mcp.calls import Calls
from ci_eval.mcp.direct import DirectServers
from ci_eval.mcp.listener import Listener
from ci_eval.mcp.route import Route
from ci_eval.system.programs import Program, program_for
from ci_eval.text import masking
from ci_eval.text.wording import quote
from ci_eval.worker.leftovers.processes import CAN_BE_FOLLOWED

if TYPE_CHECKING:
    from ci_eval.system.web import SystemTrust


class Servers:
    def __init__(
        self, written: Mapping[str, str | list[str]], folder: Path, variables: Mapping[str, str], closing: ExitStack
    ) -> None:
        """Each is a URL or a command. Raises RunError if a command's program is not there."""
        self._closing = closing
        self.places: dict[str, str | Program] = {}
        for name, place in written.items():
            try:
                self.places[name] = place if isinstance(place, str) else program_for(place, folder, variables)
            except RunError as error:
                raise RunError(f"the MCP server {quote(name)}: {error}") from None
            if isinstance(place, str):
                # A hosted server's key is often a part of its address.
                masking.add_url_part("?{0.path}&{0.query}".format(urlsplit(place)))

    @cached_property
    def adapter(self) -> "SystemTrust":
        from ci_eval.system import web

        self._closing.callback((adapter := web.SystemTrust(pool_maxsize=limits.CONCURRENCY)).close)
        return adapter


class Relay:
    def __init__(self, servers: Servers, seconds: float, closing: ExitStack, *, is_on_command_line: bool) -> None:
        self._servers, self._seconds = servers, seconds
        self.direct: DirectServers | None = None
        programs = {name: place for name, place in servers.places.items() if isinstance(place, Program)}
        if programs and CAN_BE_FOLLOWED:
            self.direct = DirectServers(programs)
            closing.callback(self.direct.close)
        if programs:
            self._for_programs = Listener(stdio_route.serve)
            closing.callback(self._for_programs.close)
        if any(isinstance(place, str) for place in servers.places.values()):
            from ci_eval.mcp import http_route

            self._for_urls = Listener(http_route.serve, checks_user=is_on_command_line)
            closing.callback(self._for_urls.close)

    def new_route(self, name: str, calls: Calls) -> Route:
        place, server = self._servers.places[name], calls.servers[name]
        if isinstance(place, Program):
            return stdio_route.StdioRoute(server, calls, self._seconds, self._for_programs, place)
        from ci_eval.mcp.http_route import HttpRoute

        return HttpRoute(server, calls, self._seconds, self._for_urls, place, self._servers.adapter)
