"""A server that is a command. We start it, so it ends with the run, and can be replaced under a client that stays."""

import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.formats.base import Json
from ci_eval.mcp import messages
from ci_eval.mcp.calls import Calls, Server
from ci_eval.mcp.link import Link
from ci_eval.system.process import Child
from ci_eval.system.programs import Program
from ci_eval.text import masking
from ci_eval.text.wording import quote

# To exit once its input has ended, and again once it has been asked to.
_GRACE_SECONDS = 1


class StdioLink(Link):
    def __init__(
        self, server: Server, calls: Calls, seconds: float, program: Program, deliver: Callable[[bytes], None]
    ) -> None:
        """`deliver` gives the client a line."""
        super().__init__(server, calls, seconds)
        self._program, self._deliver = program, deliver
        self._child: Child | None = None
        self._folder: str | None = None
        # The client's `initialize`, for a new process to hear too.
        self._greeting: Json | None = None
        self._writing, self._stopping = threading.Lock(), threading.Lock()

    def start_in(self, folder: str | None) -> None:
        """Unless it runs there already. A process cannot be moved, so a trial's folder gets a new one."""
        if self.failure or self.has_left or (self._child and folder == self._folder):
            return
        self._stop()
        program, self._folder = self._program.inside(folder), folder
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        try:
            self._child = child = Child(program.arguments, cwd=program.folder, env=program.environment, **pipes)
        except NoResponse as error:
            self.fail(f"failed. {error}")
            return
        threading.Thread(target=self._read, args=[child], daemon=True).start()
        if self._greeting is not None:
            with suppress(NoResponse):
                self.greet(self._greeting)

    def pass_on(self, line: bytes) -> None:
        onward, answer = self.from_client(line)
        if answer:
            self._deliver(answer)
        if b'"initialize"' in onward and (first := messages.parse(onward).messages[0]).get("method") == "initialize":
            self._greeting = messages.part(first, "params")
        if onward:
            self._write(onward)

    def list_tools(self, seconds: float) -> None:
        if self._child:
            super().list_tools(seconds)

    def send(self, message: Json, seconds: float) -> None:
        self._write(messages.encoded(message))

    def _write(self, line: bytes) -> None:
        if not (child := self._child):
            return self.give_up("has been stopped")
        assert child.process.stdin
        # If it has died, reading finds out.
        with self._writing, suppress(OSError, ValueError):
            child.process.stdin.write(line + b"\n")
            child.process.stdin.flush()
        return None

    def _read(self, child: Child) -> None:
        assert child.process.stdout
        with child.process.stdout as output:
            while line := output.readline(limits.RESPONSE_BYTES + 1):
                if len(line) > limits.RESPONSE_BYTES:
                    return self._lose(child, f"wrote more than the limit of {limits.RESPONSE_BYTES // limits.MIB} MiB")
                try:
                    if line.strip() and (onward := self.from_server(line.strip())):
                        self._deliver(onward)
                except ValueError:
                    shown = quote(masking.mask(line.decode(errors="replace").strip()))
                    return self._lose(child, f"wrote something that is no JSON-RPC: {shown}")
        if not child.exits_within(_GRACE_SECONDS):
            return self._lose(child, "closed its output")
        request = self.unanswered()
        return self._lose(child, child.ending() + (f" before it answered {request}" if request else ""))

    def _lose(self, child: Child, what: str) -> None:
        """One that we are stopping has done its work."""
        if child is self._child:
            self.give_up(what)

    def give_up(self, what: str) -> None:
        child, self._child = self._child, None
        log = child.take_log() if child else ""
        answers = self.fail(what, f"Its last output:\n{log}" if log else "It printed nothing else.")
        if child:
            child.end()
        if answers:
            # The client may have stopped reading.
            lines = b"\n".join(map(messages.encoded, answers))
            threading.Thread(target=self._deliver, args=[lines], daemon=True).start()

    def close(self) -> None:
        super().close()
        self._stop()

    def _stop(self) -> None:
        """As a client does, so that it can save its work."""
        with self._stopping:
            child, self._child = self._child, None
            if not child:
                return
            assert child.process.stdin
            child.allow(2 * _GRACE_SECONDS)
            with suppress(OSError):
                child.process.stdin.close()
            if not child.exits_within(_GRACE_SECONDS):
                child.process.terminate()
                child.process.wait()
            child.end()
