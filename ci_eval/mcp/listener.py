"""A port on loopback, on which only the holder of a token finds anything."""

import os
import secrets
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any


class Listener:
    def __init__(self, serve: Callable[[socket.socket, "Listener"], object], *, checks_user: bool = False) -> None:
        """`checks_user` is for tokens that stand on a command line, where other users can read them."""
        self._serve, self._checks_user = serve, checks_user
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port: int = self._socket.getsockname()[1]
        self.routes: dict[str, Any] = {}
        threading.Thread(target=self._accept, daemon=True).start()

    def add(self, route: Any) -> str:
        self.routes[token := secrets.token_hex(16)] = route
        return token

    def _accept(self) -> None:
        with suppress(OSError):  # It was closed.
            while True:
                threading.Thread(target=self._answer, args=self._socket.accept(), daemon=True).start()

    def _answer(self, connection: socket.socket, address: tuple[str, int]) -> None:
        # A client that hangs up, or frames its request badly, is no news.
        with connection, suppress(OSError, ValueError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if not self._checks_user or is_own_user(address[1], self.port):
                self._serve(connection, self)

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


def is_own_user(port: int, our_port: int) -> bool:
    """Whether the connection from that port is this user's."""
    if sys.platform == "linux":
        for table in "/proc/net/tcp", "/proc/net/tcp6":
            with suppress(OSError), open(table, encoding="ascii") as lines:
                for _, local, remote, state, _, _, _, user, *_ in map(str.split, lines):
                    if local.endswith(f"0100007F:{port:04X}") and remote.endswith(f":{our_port:04X}") and state == "01":
                        return int(user) == os.getuid()
        return False
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if any(each.laddr.port == port for each in child.net_connections("tcp")):
                return True
    return False
