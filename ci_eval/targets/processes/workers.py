"""A worker process in the user's interpreter. `worker.serve` is the other end."""

import math
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import msgspec

from ci_eval import limits
from ci_eval.errors import NoResponse, Unreadable
from ci_eval.evidence import observations
from ci_eval.evidence.tool_log import ToolLog
from ci_eval.formats.framing import from_values
from ci_eval.system.process import Child, start
from ci_eval.targets.fakes import Fakes
from ci_eval.text import jsontext
from ci_eval.text.wording import clip
from ci_eval.worker.recorder import LEFTOVER_SECONDS
from ci_eval.worker.streams import SPOOL_SUFFIX

if TYPE_CHECKING:
    from ci_eval.proxy.route import ProxyRoute
    from ci_eval.targets.processes.fork_server import ForkServer

_START = str(Path(__file__).parents[2] / "worker" / "start.py")
_UNREADABLE_CALL = {"raises": "The arguments of this call cannot be read."}

Deliver = Callable[[observations.Observation], None]
# Given the variables that are the worker's own.
Launch = Callable[["Worker", dict[str, str]], "subprocess.Popen[bytes]"]


def _ignore(observation: observations.Observation) -> None:
    pass


def decode(kind: str, text: str, subject: str) -> Any:
    """A worker's answer as a response, or as the NoResponse in its place."""
    try:
        value = jsontext.parse(text)
    except ValueError as error:
        return Unreadable(f"{subject} returned a value that is {error}.")
    if kind == "error":
        return NoResponse(f"{subject} failed: {clip(value, 2000)}")
    return from_values(value) if kind == "stream" else value


class Worker(Child):
    # The worker that this one is a copy of.
    template: "ForkServer | None" = None

    def __init__(self, launch: Launch, environment: Mapping[str, str], route: "ProxyRoute | None") -> None:
        self.route, self.is_reusable = route, True
        # For the processes that the agent starts, which cannot use the worker's pipe.
        self.calls = ToolLog()
        variables = self.calls.variables | (route.variables(environment) if route else {})
        self._begin(lambda: launch(self, variables), {self.calls.name: limits.RESPONSE_BYTES})

    @property
    def has_strayed(self) -> bool:
        """Whether it is a copy, and copies have done things that are credited to nobody."""
        return self.template is not None and self.template.was_reached

    def ask(
        self, request: Any, seconds: float, subject: str, deliver: Deliver = _ignore, fakes: Fakes | None = None
    ) -> Any:
        """The answer to a request, or a NoResponse. With no request, the answer to being started."""
        self.allow(seconds)
        if request is not None:
            self._send(request)
        answer = self.next_answer(subject, deliver, fakes)
        return answer if isinstance(answer, NoResponse) else decode(*answer, subject)

    def next_answer(self, subject: str, deliver: Deliver, fakes: Fakes | None = None) -> tuple[str, str] | NoResponse:
        """Its kind and its text."""
        assert self.process.stdout
        room = limits.RESPONSE_BYTES
        while (line := self.process.stdout.readline(room)).endswith(b"\n"):
            kind, _, text = line.decode(errors="replace").partition(" ")
            if kind == "fake":
                call = jsontext.opened(text)
                self._send(fakes.answer(**call) if fakes and isinstance(call, dict) else _UNREADABLE_CALL)
                continue
            if kind != "seen":
                self.deadline = math.inf
                return kind, text
            deliver(observation := observations.parse(text))
            self.is_reusable &= not isinstance(observation, observations.Retire)
            if isinstance(observation, observations.Answered):
                self.deadline += LEFTOVER_SECONDS + 1
            # The worker limits its chunks.
            room -= 0 if isinstance(observation, observations.Chunks) else len(line)
        if too_large := len(line) == room:
            self.stopped = f"returned more than the limit of {limits.RESPONSE_BYTES // limits.MIB} MiB"
        ending, self.is_reusable = self.ending(), False
        self.end()
        deliver(self._spooled())
        return (Unreadable if too_large else NoResponse)(f"{subject} {ending}.")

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
        with suppress(OSError, ValueError), open(self.calls.name + SPOOL_SUFFIX, "rb") as spool:
            chunks.extend(jsontext.parse(line.decode()) for line in spool.readlines(limits.RESPONSE_BYTES))
        return observations.Chunks(chunks)

    def close(self) -> None:
        self.end()
        self.calls.close()
        if self.route:
            self.route.close()


class Recipe(NamedTuple):
    """How to start a worker."""

    python: str
    folder: Path
    # The entry point, and its flags.
    arguments: list[str]
    environment: Mapping[str, str]
    is_debugging: bool = False

    def start(self, route: "ProxyRoute | None", channel: int | None = None) -> Worker:
        """With a `channel`, it waits for an order before it imports the agent, and may make copies of itself."""

        def launch(worker: Worker, variables: dict[str, str]) -> "subprocess.Popen[bytes]":
            command = [self.python, _START, str(self.folder.absolute()), *self.arguments]
            options: dict[str, Any] = {"env": {**self.environment, **variables}}
            if self.is_debugging:
                return _start_on_terminal(command, worker, options)
            if channel is not None:
                command += ["template", str(channel), str(os.getpid())]
                options["pass_fds"] = [channel]
            return start(command, worker.log, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

        return Worker(launch, self.environment, route)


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
