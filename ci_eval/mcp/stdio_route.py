"""The program that stands in for a server's command, and our end of its connection."""

import json
import shlex
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from ci_eval import limits
from ci_eval.mcp.calls import Calls, Server
from ci_eval.mcp.listener import Listener
from ci_eval.mcp.route import Route
from ci_eval.mcp.stdio import StdioLink
from ci_eval.system import platform
from ci_eval.system.programs import Program
from ci_eval.system.scratch import ScratchFolder
from ci_eval.text import masking


def serve(connection: socket.socket, listener: Listener) -> None:
    with connection.makefile("rb") as lines:
        if route := listener.routes.get(lines.readline(100).decode(errors="replace").strip()):
            route.serve(connection, lines)


class StdioRoute(Route):
    def __init__(self, server: Server, calls: Calls, seconds: float, listener: Listener, program: Program) -> None:
        super().__init__(server, calls, seconds, listener)
        self._program, self._scratch = program, ScratchFolder()
        address_file = Path(self._scratch.path, "address")
        address_file.write_text(f"{listener.port} {self.token}", encoding="ascii")
        words = [sys.executable, "-I", "-S", str(Path(__file__).with_name("program.py")), str(address_file)]
        if platform.WINDOWS:
            name, script = "mcp-server.cmd", f"@{subprocess.list2cmdline(words)} %*\n"
        else:
            # It leaves the agent's folder, or it would pass for a process that works on the user's files.
            name, script = "mcp-server", f'#!/bin/sh\ncd /\nexec {shlex.join(words)} "$@"\n'
        (path := address_file.with_name(name)).write_text(script, encoding="utf-8")
        path.chmod(0o700)
        self.address = path.as_posix()

    def serve(self, connection: socket.socket, lines: IO[bytes]) -> None:
        writing = threading.Lock()

        def deliver(line: bytes) -> None:
            with writing, suppress(OSError):
                connection.sendall(line + b"\n")

        link = StdioLink(self.server, self.calls, self.seconds, self._as_asked(*json.loads(lines.readline())), deliver)
        self.add(link)
        try:
            link.start_in(self.folder)
            with suppress(OSError):
                while line := lines.readline(limits.FILE_BYTES):
                    if line.strip():
                        link.start_in(self.folder)
                        link.pass_on(line.strip())
            link.has_left = True
            link.unanswered(None)
            if link.is_reached:
                link.list_tools(limits.START_SECONDS)
        finally:
            link.close()

    def _as_asked(self, arguments: list[str], variables: dict[str, str]) -> Program:
        """The server gets what the agent gave the program, as it would without us."""
        masking.add_environment(variables)
        ours = self._program
        # The program's shell has set these.
        variables = {name: value for name, value in variables.items() if name not in ("PWD", "OLDPWD")}
        path = {"PATH": ours.environment["PATH"]} if "PATH" in ours.environment else {}
        return Program([*ours.arguments, *arguments], ours.folder, path | variables)

    def close(self) -> None:
        super().close()
        self._scratch.remove()
