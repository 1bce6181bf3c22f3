"""One process's way to one server, which its agent gets as `{{ mcp.NAME }}`."""

import threading
from collections.abc import Mapping

from ci_eval import limits
from ci_eval.formats.base import Json
from ci_eval.mcp.calls import Calls, Server
from ci_eval.mcp.link import Link
from ci_eval.mcp.listener import Listener
from ci_eval.worker.leftovers import LEFTOVER_SECONDS


class Route:
    address: str

    def __init__(self, server: Server, calls: Calls, seconds: float, listener: Listener) -> None:
        self.server, self.calls, self.seconds, self.listener = server, calls, seconds, listener
        self.token = listener.add(self)
        # The trial's copy of the world's `files`.
        self.folder: str | None = None
        self._links: set[Link] = set()
        self._lock = threading.Lock()

    def add(self, link: Link) -> None:
        with self._lock:
            self._links.add(link)

    def remove(self, link: Link) -> None:
        with self._lock:
            self._links.discard(link)

    @property
    def links(self) -> list[Link]:
        with self._lock:
            return list(self._links)

    def begin(self) -> None:
        """One trial's failure is not the next one's, and a client that has left proves nothing about it."""
        for link in self.links:
            link.failure = None
            if link.has_left:
                link.close()
                self.remove(link)

    def end(self) -> Mapping[str, Json] | None:
        """Wait for the turn's last answers. Gives the server's tools, if a client has reached it."""
        for link in self.links:
            if request := link.unanswered(LEFTOVER_SECONDS):
                link.give_up(f"had not answered {request} when the turn ended")
            if link.is_reached:
                link.list_tools(limits.START_SECONDS)
            if link.has_left:
                link.close()
        return self.server.tools if any(link.is_reached for link in self.links) else None

    def close(self) -> None:
        self.listener.routes.pop(self.token, None)
        for link in self.links:
            link.close()
