"""The worker process. It reads a JSON request a line, and answers with lines of a kind and its JSON."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
from _thread import allocate_lock

from ci_eval.worker.calling import Agent, describe, find
from ci_eval.worker.recorder import Recording, stop_recording
from ci_eval.worker.serialise import observation_to_json, to_json
from ci_eval.worker.waiting import stay_awake_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def serve(folder: str, entry_point: str) -> None:
    """With no entry point, the worker serves custom checks, which each request names."""
    # The pipes move to private descriptors, so that the agent's reads and prints cannot touch them.
    requests, answers = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):
        # A forked child that held the pipe open would hide this process's death.
        os.register_at_fork(after_in_child=lambda: os.dup2(os.open(os.devnull, os.O_WRONLY), answers.fileno()))
        os.register_at_fork(after_in_child=stop_recording)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", write_through=True)  # type: ignore[union-attr]
    faulthandler.enable()
    sys.path[:0] = dict.fromkeys([folder, os.getcwd()])
    sys.argv[:] = [entry_point]
    lock = allocate_lock()

    def answer(kind: str, text: str) -> None:
        with lock:
            answers.write(f"{kind} {text}\n".encode())
            answers.flush()

    def sink(observation: dict[str, Any]) -> None:
        answer("seen", observation_to_json(observation))

    def report(error: BaseException) -> None:
        _print_traceback(error)
        answer("error", to_json(describe(error)))

    try:
        agent = Agent(find(entry_point, folder) if entry_point else lambda request: _run_check(folder, **request))
    except BaseException as error:
        return report(error)
    answer("ready", to_json({"wants": agent.wants, "sees_all_calls": agent.sees_all_calls}))

    for line in requests:
        try:
            with Recording(sink):
                response = agent.ask(**json.loads(line.decode()))
        except BaseException as error:
            report(error)
        else:
            answer(*response)
        stay_awake_for(requests.fileno())
    return None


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
