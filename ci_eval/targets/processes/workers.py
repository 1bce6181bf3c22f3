"""A worker process in the user's interpreter. `worker.serve` is the other end."""

import math
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from ci_eval import limits
from ci_eval.errors import NoResponse, Unreadable
from ci_eval.evidence import observations
from ci_eval.formats.framing import from_values
from ci_eval.model.record import ToolCall
from ci_eval.system import sources
from ci_eval.system.process import start
from ci_eval.system.scratch import ScratchFolder
from ci_eval.targets.fakes import Fakes
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.processes.pool import Pooled
from ci_eval.text import jsontext, masking
from ci_eval.text.wording import clip
from ci_eval.worker.leftovers import LEFTOVER_SECONDS

_START = str(Path(__file__).parents[2] / "worker" / "start.py")
_UNREADABLE_CALL = {"raises": "The arguments of this call cannot be read."}

Launch = Callable[["Worker"], "subprocess.Popen[bytes]"]
# Given the observations so far, after each.
OnSeen = Callable[[list[observations.Observation]], None]


def decode(kind: str, text: str, subject: str) -> Any:
    """A worker's answer as a response, or as the NoResponse in its place."""
    try:
        value = jsontext.parse(text)
    except ValueError as error:
        return Unreadable(f"{subject} returned a value that is {error}.")
    if kind == "error":
        return NoResponse(f"{subject} failed: {clip(value, 2000)}")
    return from_values(value) if kind == "stream" else value


class Worker(Pooled):
    # The copy in which it is to work, for the trial that holds it.
    inside: str | None = None

    def __init__(self, launch: Launch, inherited: Mapping[str, str], observers: Observers) -> None:
        self.observers, self.variables = observers, observers.variables(inherited)
        self._folder = ScratchFolder()
        self.spool = os.path.join(self._folder.path, "chunks")
        self._observations: list[observations.Observation] = []
        self._late_calls: list[ToolCall] = []
        self._last_reader: threading.Thread | None = None
        self._begin(lambda: launch(self), observers.size_limits)

    def take_observations(self) -> list[observations.Observation]:
        """What its hooks have reported since the last time."""
        taken, self._observations = self._observations, []
        return taken

    def ask(
        self, request: Any, seconds: float, subject: str, fakes: Fakes | None = None, on_seen: OnSeen | None = None
    ) -> Any:
        """The answer to a request, or a NoResponse. With no request, the answer to being started."""
        self.allow(seconds)
        if request is not None:
            self._send(request | {"inside": self.inside} if self.inside else request)
        assert self.process.stdout
        room = limits.RESPONSE_BYTES
        while (line := self.process.stdout.readline(room)).endswith(b"\n"):
            kind, _, text = line.decode(errors="replace").partition(" ")
            if kind == "seen":
                self._note(observation := observations.parse(text))
                if on_seen:
                    on_seen(self._observations)
                # The worker limits its chunks.
                room -= 0 if isinstance(observation, observations.Chunks) else len(line)
            elif kind == "variables":
                masking.add_environment(jsontext.parse(text))
            elif kind == "code":
                sources.note_loaded(jsontext.parse(text))
            elif kind == "fronted" and fakes:
                fakes.fronted.update(jsontext.parse(text))
                self._send(list(filter(self.observers.can_fake, fakes.rules)))
            elif kind == "fake":
                call = jsontext.opened(text)
                self._send(fakes.answer(**call) if fakes and isinstance(call, dict) else _UNREADABLE_CALL)
            else:
                self.deadline = math.inf
                return decode(kind, text, subject)
        if too_large := len(line) == room:
            self.stopped = f"returned more than the limit of {limits.RESPONSE_BYTES // limits.MIB} MiB"
        ending, self.is_reusable = self.ending(), False
        self.end()
        self._observations.append(self._spooled())
        return (Unreadable if too_large else NoResponse)(f"{subject} {ending}.")

    def _note(self, observation: observations.Observation) -> None:
        self._observations.append(observation)
        if isinstance(observation, observations.Retire):
            self.is_reusable = False
        elif isinstance(observation, observations.Answered):
            self.deadline += LEFTOVER_SECONDS + 1

    def _send(self, value: Any) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(msgspec.json.encode(value) + b"\n")
            self.process.stdin.flush()
        except (OSError, ValueError):
            pass  # It has died, which reading finds out.

    def _spooled(self) -> observations.Chunks:
        """What a generator had yielded when the worker hung or died."""
        chunks: list[Any] = []
        # There may be no file, and its last line may be cut.
        with suppress(OSError, ValueError), open(self.spool, "rb") as spool:
            chunks.extend(jsontext.parse(line.decode()) for line in spool.readlines(limits.RESPONSE_BYTES))
        return observations.Chunks(chunks)

    def ask_to_exit(self, *, is_idle: bool) -> None:
        """An idle worker gets a moment to exit by itself, so that its atexit handlers run."""
        if not is_idle:
            return self.end()
        assert self.process.stdin
        self.allow(1)
        # A full pipe would stop those handlers.
        self._last_reader = threading.Thread(target=self._read_late_calls, daemon=True)
        self._last_reader.start()
        with suppress(OSError):
            self.process.stdin.close()
        return None

    def _read_late_calls(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            kind, _, text = line.decode(errors="replace").partition(" ")
            if kind == "seen" and isinstance(seen := observations.parse(text), observations.Unseen) and seen.called:
                arguments = jsontext.opened(seen.arguments)
                self._late_calls.append(ToolCall(seen.called[0], arguments, alias=seen.called[-1]))

    def late_calls(self) -> list[ToolCall]:
        """Once it has ended: those that it made after its last answer."""
        if self._last_reader:
            # A daemon that a library forked outside Python may keep the pipe open for ever.
            self._last_reader.join(self.deadline + 1 - time.monotonic())
        return list(self._late_calls)

    def close(self) -> None:
        super().close()
        self._folder.remove()


class Recipe(NamedTuple):
    """How to start a worker."""

    python: str
    folder: Path
    entry_point: str
    flags: list[str]
    environment: Mapping[str, str]
    is_debugging: bool = False

    def start(self, observers: Observers, channel: int | None = None) -> Worker:
        """With a `channel`, it is to be a fork server."""

        def launch(worker: Worker) -> "subprocess.Popen[bytes]":
            command = [self.python, _START, str(self.folder.absolute()), self.entry_point, worker.spool, *self.flags]
            options: dict[str, Any] = {"env": {**self.environment, **worker.variables}}
            if self.is_debugging:
                return _start_on_terminal(command, worker, options)
            if channel is not None:
                command.append("forks")
                options["pass_fds"] = [channel]
            return start(command, worker.log, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

        return Worker(launch, self.environment, observers)


def _start_on_terminal(command: list[str], worker: Worker, options: dict[str, Any]) -> "subprocess.Popen[bytes]":
    # What it prints to a pipe or a file would be lost when it is ended.
    options["env"]["PYTHONUNBUFFERED"] = "1"
    with new_pipes() as (ours, theirs):
        process = start(
            [*command, "debug", *map(str, theirs)], worker.log, stdout=None, stderr=None, pass_fds=theirs, **options
        )
    process.stdin, process.stdout = ours
    return process


@contextmanager
def new_pipes() -> Iterator[tuple[tuple[IO[bytes], IO[bytes]], tuple[int, int]]]:
    """For requests and for answers: our ends, and the worker's, which are closed here once it has them."""
    (requests, our_requests), (our_answers, answers) = os.pipe(), os.pipe()
    try:
        yield (open(our_requests, "wb"), open(our_answers, "rb")), (requests, answers)  # noqa: SIM115
    finally:
        os.close(requests)
        os.close(answers)
