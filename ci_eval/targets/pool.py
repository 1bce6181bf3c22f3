"""Worker processes in the user's interpreter. `worker.serve` is the other end."""

import os
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ci_eval import limits
from ci_eval.capture import observations
from ci_eval.capture.tool_log import ToolLog
from ci_eval.errors import NoResponse, Unreadable
from ci_eval.formats.framing import from_values
from ci_eval.system.process import Child
from ci_eval.targets.fakes import Fakes
from ci_eval.text import jsontext
from ci_eval.text.wording import clip
from ci_eval.worker.recorder import LEFTOVER_SECONDS
from ci_eval.worker.streams import SPOOL_SUFFIX
from ci_eval.worker.waiting import stay_awake_for

if TYPE_CHECKING:
    from ci_eval.capture.lane import Lane
    from ci_eval.capture.proxy import Proxy

_START = str(Path(__file__).parent.parent / "worker" / "start.py")
_SLOW_IMPORT_SECONDS = 0.5
_UNREADABLE_CALL = {"raises": "The arguments of this call cannot be read."}

Deliver = Callable[[observations.Observation], None]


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
    def __init__(self, arguments: list[str], environment: Mapping[str, str], lane: "Lane | None") -> None:
        self.lane = lane
        # For the processes that the agent starts, which cannot use the worker's pipe.
        self.calls = ToolLog()
        watched, environment = {self.calls.name: limits.RESPONSE_BYTES}, {**environment, **self.calls.variables}
        environment |= lane.variables(environment) if lane else {}
        super().__init__(arguments, watched, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.is_reusable = True

    def ask(
        self, request: Any, seconds: float, subject: str, deliver: Deliver = _ignore, fakes: Fakes | None = None
    ) -> Any:
        """The answer to a request, or a NoResponse. With no request, the answer to being started."""
        assert self.process.stdout
        self.allow(seconds)
        if request is not None:
            self._send(request)
        room = limits.RESPONSE_BYTES
        stay_awake_for(self.process.stdout.fileno())
        while (line := self.process.stdout.readline(room)).endswith(b"\n"):
            kind, _, text = line.decode(errors="replace").partition(" ")
            if kind == "fake":
                call = jsontext.opened(text)
                self._send(fakes.answer(**call) if fakes and isinstance(call, dict) else _UNREADABLE_CALL)
                continue
            if kind != "seen":
                self.deadline = float("inf")
                return decode(kind, text, subject)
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
        with suppress(OSError, ValueError):  # It has died, which reading finds out.
            self.process.stdin.write(msgspec.json.encode(value) + b"\n")
            self.process.stdin.flush()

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
        if self.lane:
            self.lane.close()


class Pool:
    def __init__(
        self,
        python: str,
        folder: Path,
        arguments: list[str],
        environment: Mapping[str, str],
        seconds: float,
        proxy: "Proxy | None" = None,
    ) -> None:
        self.python, self._proxy = python, proxy
        self._arguments = [python, _START, str(folder.absolute()), *arguments]
        self._environment, self._seconds = environment, max(seconds, limits.START_SECONDS)
        self._changed = threading.Condition()
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._busy = self._starting = self._waiting = 0
        self._failure: NoResponse | None = None
        self._closed = False
        self.about: dict[str, Any] = {}

    def warm_up(self, wanted: int) -> None:
        """Start the first worker. If its import is slow, others that are `wanted` import alongside it."""
        timer = threading.Timer(_SLOW_IMPORT_SECONDS, self._join_import, [wanted])
        timer.daemon = True
        timer.start()
        try:
            self.give_back(self.take())
        finally:
            timer.cancel()

    def _join_import(self, wanted: int) -> None:
        import psutil

        with self._changed, suppress(psutil.Error, IndexError):
            # Imports that compute would only slow each other down, beyond one for each core.
            computes = sum(psutil.Process(self._workers[0].process.pid).cpu_times()[:2]) > _SLOW_IMPORT_SECONDS / 4
            for _ in range(min(wanted, (os.cpu_count() or 1) if computes else wanted) - 1):
                self._start_another()

    def _start_another(self) -> None:
        self._starting += 1
        threading.Thread(target=self._start, daemon=True).start()

    def take(self) -> Worker:
        """The first worker to be free, whether it is new or has just finished a trial."""
        with self._changed:
            self._waiting += 1
            try:
                while not self._has_idle():
                    # If a further worker cannot start, those that run will do.
                    if self._failure and not self._busy and not self._starting:
                        failure, self._failure = self._failure, None
                        raise failure
                    if not self._failure and self._starting < self._waiting:
                        self._start_another()
                    self._changed.wait()
            finally:
                self._waiting -= 1
                if self._waiting:
                    self._changed.notify_all()
            self._busy += 1
            return self._idle.pop()

    def _has_idle(self) -> bool:
        # A thread that one trial left behind can end its worker. That is no fault of the next trial.
        while self._idle and self._idle[-1].process.poll() is not None:
            self._workers.remove(dead := self._idle.pop())
            dead.close()
            self._failure = None
        return bool(self._idle)

    def give_back(self, worker: Worker) -> None:
        if not worker.is_reusable:
            worker.end()
        with self._changed:
            self._busy -= 1
            if worker.is_reusable and not worker.stopped:
                self._idle.append(worker)
            else:
                self._workers.remove(worker)
                worker.close()
                self._failure = None
            if self._waiting:
                self._changed.notify_all()

    def _start(self) -> None:
        try:
            with self._changed:
                if self._closed:
                    raise NoResponse("The run has ended.")
                worker = Worker(self._arguments, self._environment, self._proxy.new_lane() if self._proxy else None)
                self._workers.append(worker)
            about = worker.ask(None, self._seconds, "Importing it")
            log = worker.take_log()
            worker.calls.take()
            if isinstance(about, NoResponse):
                worker.end()
                raise NoResponse(f"{about}\n{log}".strip())
        except Exception as error:
            about = NoResponse(str(error))
        with self._changed:
            self._starting -= 1
            if isinstance(about, NoResponse):
                self._failure = about
            else:
                self.about = about
                self._idle.append(worker)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            workers, idle = list(self._workers), list(self._idle)
        # An idle worker gets a moment to exit by itself, so that its atexit handlers run.
        for worker in idle:
            assert worker.process.stdin
            worker.allow(1)
            with suppress(OSError):
                worker.process.stdin.close()
        for worker in workers:
            if worker in idle:
                worker.process.wait()
            worker.close()
        if self._proxy:
            self._proxy.close()
