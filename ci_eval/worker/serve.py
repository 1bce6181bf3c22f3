"""The worker process. It reads a JSON request a line, and answers with lines of a kind and its JSON."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
from _thread import allocate_lock

from ci_eval.worker.calling import Agent, describe, find
from ci_eval.worker.leftovers import tracking
from ci_eval.worker.leftovers.processes import Processes
from ci_eval.worker.recorder import LOG_VARIABLE, Recording, between_turns, stop_recording
from ci_eval.worker.serialise import observation_to_json, to_json
from ci_eval.worker.streams import SPOOL_SUFFIX, Spool
from ci_eval.worker.waiting import stay_awake_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Pipes:
    """They move to private descriptors, so that the agent's reads and prints cannot touch them."""

    def __init__(self) -> None:
        self.requests, self.answers = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
        self.lock = allocate_lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leave)

    def _leave(self) -> None:
        # A forked child that held the pipe open would hide this process's death.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.answers.fileno())
        stop_recording()

    def answer(self, kind: str, text: str) -> None:
        with self.lock:
            self.answers.write(f"{kind} {text}\n".encode())
            self.answers.flush()

    def observe(self, observation: dict[str, Any]) -> None:
        self.answer("seen", observation_to_json(observation))


def serve(folder: str, entry_point: str) -> None:
    """With no entry point, the worker serves custom checks, which each request names."""
    pipes, spool = _Pipes(), Spool(os.environ[LOG_VARIABLE] + SPOOL_SUFFIX)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", write_through=True)  # type: ignore[union-attr]
    faulthandler.enable()
    sys.path[:0] = dict.fromkeys([folder, os.getcwd()])
    sys.argv[:] = [entry_point]
    tracking.install()
    try:
        target = find(entry_point, folder) if entry_point else lambda request: _run_check(folder, **request)
        agent = Agent(target, spool=spool)
    except BaseException as error:
        pipes.answer(*_failure(error))
        return
    processes = Processes() if sys.platform == "linux" and os.path.isdir("/proc/self") else None
    pipes.answer("ready", to_json({"wants": agent.wants, "sees_all_calls": agent.sees_all_calls}))

    for line in pipes.requests:
        try:
            with Recording(pipes.observe, processes):
                response = agent.ask(**json.loads(line.decode()))
        except BaseException as error:
            from ci_eval.worker.outages import busy_in

            if busy := busy_in(error):
                pipes.observe(busy)
            response = _failure(error)
        between_turns[:] = [pipes.observe]
        spool.clear()
        pipes.answer(*response)
        stay_awake_for(pipes.requests.fileno())


def _failure(error: BaseException) -> tuple[str, str]:
    _print_traceback(error)
    return "error", to_json(describe(error))


def _run_check(folder: str, function: str, run: Any, options: dict[str, Any]) -> Any:
    return find(function, folder)(run, **options)


def _print_traceback(error: BaseException) -> None:
    import traceback

    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((os.path.dirname(__file__), "<frozen"))
    ]
    os.write(2, "".join(traceback.format_list(frames[-8:])).encode(errors="backslashreplace"))
