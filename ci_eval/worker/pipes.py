"""The worker's end of its pipes: a JSON request a line, and answers as lines of a kind and its JSON."""

from __future__ import annotations

import json
import os
import sys
from _thread import RLock, allocate_lock

from ci_eval.worker.recorder import stop_recording
from ci_eval.worker.serialise import observation_to_json, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def take_standard_streams() -> tuple[int, int]:
    """The pipes move to private descriptors, so that the agent's reads and prints cannot touch them."""
    descriptors = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", write_through=True)  # type: ignore[union-attr]
    return descriptors


class Pipes:
    def __init__(self, requests: int, answers: int) -> None:
        for descriptor in requests, answers:
            os.set_inheritable(descriptor, False)
        # The hook below keeps them until the interpreter's very end, where 3.9 crashes in warning of an unclosed file.
        self.requests = open(requests, "rb", closefd=False)  # noqa: SIM115
        self.answers = open(answers, "wb", closefd=False)  # noqa: SIM115
        self._writing, self._asking = RLock(), allocate_lock()
        self._may_ask = self._is_writing = False
        self._unwritten: list[bytes] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leave)

    def _leave(self) -> None:
        # A forked child that held the pipe open would hide this process's death.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.answers.fileno())
        stop_recording()

    def answer(self, kind: str, text: str) -> None:
        with self._writing:
            self._unwritten.append(f"{kind} {text}\n".encode())
            # A signal handler or a finaliser may have interrupted this thread's own write.
            if self._is_writing:
                return
            try:
                self._is_writing = True
                while self._unwritten:
                    self.answers.write(self._unwritten.pop(0))
                    self.answers.flush()
            finally:
                self._is_writing = False

    def observe(self, observation: dict[str, Any]) -> None:
        self.answer("seen", observation_to_json(observation))

    def allow_asking(self, is_allowed: bool) -> None:
        """Outside a turn, a thread that asked would take the next request for its answer."""
        with self._asking:
            self._may_ask = is_allowed

    def ask_fake(self, name: str, arguments: Any) -> Any:
        return self._ask("fake", to_json({"name": name, "arguments": arguments}))

    def share_fronted(self, names: list[str]) -> Any:
        return self._ask("fronted", to_json(names))

    def _ask(self, kind: str, question: str) -> Any:
        with self._asking:
            if not self._may_ask:
                raise EOFError("its turn is over")
            self.answer(kind, question)
            return json.loads(self.requests.readline().decode())
