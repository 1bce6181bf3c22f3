"""Servers that an agent starts itself, round the relay. Only Linux shows them, and one that ends at once is missed."""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ci_eval.system.programs import Program
from ci_eval.worker.leftovers import processes

_PAUSE_SECONDS = 0.02
# After a look at many processes, the next waits this many times as long as it took.
_REST = 20


class _Sighting(NamedTuple):
    server: str
    files: list[str]
    ancestors: set[int]


class DirectServers:
    def __init__(self, programs: Mapping[str, Program]) -> None:
        self._programs, self._older = programs, set(processes.ids())
        self._sightings: dict[tuple[int, str], _Sighting] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def take(self, agent: int, folder: str | None) -> set[str]:
        """The servers that have run below that process since the last time. `folder` is the trial's copy."""
        self._look()
        with self._lock:
            own = [self._sightings.pop(key) for key, seen in list(self._sightings.items()) if agent in seen.ancestors]
        return {seen.server for seen in own if seen.files in self._files_of(seen.server, folder)}

    def _files_of(self, server: str, folder: str | None) -> list[list[str]]:
        """Many servers are called `server.py` or `index.js`, so the file itself must be the same."""
        programs = self._programs[server], self._programs[server].inside(folder)
        return [_files(program.arguments, str(program.folder)) for program in programs]

    def _watch(self) -> None:
        took = 0.0
        while not self._closed.wait(max(_PAUSE_SECONDS, _REST * took)):
            started = time.thread_time()
            self._look()
            took = time.thread_time() - started

    def _look(self) -> None:
        for pid in set(processes.ids()) - self._older:
            with suppress(OSError):  # It has ended, or is another user's.
                self._note(pid, processes.read(pid, "cmdline").split("\0")[:-1])

    def _note(self, pid: int, line: list[str]) -> None:
        for server, program in self._programs.items():
            # A script that is run as a program comes after its interpreter.
            words = line[1:] if len(line) > len(program.arguments) else line
            if _names(words) == _names(program.arguments) and processes.Status(pid).parent != os.getpid():
                seen = _Sighting(server, _files(words, os.readlink(f"/proc/{pid}/cwd")), set(_ancestors(pid)))
                with self._lock:
                    self._sightings[pid, server] = seen

    def close(self) -> None:
        self._closed.set()


def _names(words: Sequence[str]) -> list[str]:
    """`python3.12` is `python`."""
    return [os.path.basename(word).rstrip("" if place else "0123456789.") for place, word in enumerate(words)]


def _files(words: Sequence[str], folder: str) -> list[str]:
    """Where the program has arguments, it may be any copy of an interpreter."""
    paths = ((word, os.path.join(folder, word)) for word in words[1:] or words)
    return [os.path.realpath(path) if os.path.exists(path) else word for word, path in paths]


def _ancestors(pid: int) -> Iterator[int]:
    while (pid := processes.Status(pid).parent) > 1:
        yield pid
