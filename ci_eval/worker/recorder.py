"""Where observations go while a turn runs."""

from __future__ import annotations

import os

from ci_eval.worker import attribution
from ci_eval.worker.clock import Clock
from ci_eval.worker.leftovers import tracking
from ci_eval.worker.refusal import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ci_eval.worker.leftovers.processes import Processes

LOG_VARIABLE = "CI_EVAL_TOOL_LOG"

_SHARED = (
    "A thread or task called a tool or a model while several trials ran, so its trial is not known. "
    "Run one at a time, or start the work with contextvars.copy_context().run."
)
_STRAY = (
    "Work that an earlier turn left running called a tool or a model, so its trial is not known. "
    "Have the agent wait for its threads and tasks before it answers."
)
# Where a call goes that comes between two trials of a worker.
between_turns: list[Callable[[dict[str, Any]], None]] = []


class Recording:
    """Sends observations to `sink` while the block runs, and while the work that it left running finishes."""

    def __init__(self, sink: attribution.Sink, processes: Processes | None = None) -> None:
        self.turn, self.processes = attribution.Turn(sink), processes
        self.turn.sees_every_process = processes is not None
        self.origin = attribution.Origin(self.turn)

    def __enter__(self) -> None:
        tracking.begin(self.turn)
        self.origin.__enter__()
        attribution.active.append(self.turn)
        self.turn.started = Clock.now()

    def __exit__(self, kind: object, *error: object) -> None:
        try:
            if self.turn.began_late:
                self.turn.sink({"kind": "answered", "seconds": Clock.now() - self.turn.started})
            has_processes = self.processes and self.processes.may_have_started()
            if (has_processes or not tracking.is_calm(self.turn)) and kind is not KeyboardInterrupt:
                self._wait()
            if self.turn.runs:
                self.turn.runs.finish()
        finally:
            if self.turn in attribution.active:
                attribution.active.remove(self.turn)
            self.turn.work, self.turn.older = [], {}
            self.origin.__exit__()
        failure = self.turn.failure or (self.turn.fakes and self.turn.fakes.failure)
        if failure and kind not in (KeyboardInterrupt, Refused):
            raise Refused(failure) from None

    def _wait(self) -> None:
        from ci_eval.worker.leftovers.settling import Leftovers

        seconds, leftovers = Clock.now() - self.turn.started, Leftovers(self.turn, self.processes)
        if not leftovers.exist():
            return
        self.turn.sink({"kind": "answered", "seconds": seconds})
        if reason := leftovers.wait():
            self.turn.is_abandoned = True
            self.turn.sink(gap(reason, about=["calls", "tokens", "changes"]))
            self.turn.sink({"kind": "retire"})


def gap(reason: str, **more: Any) -> dict[str, Any]:
    return {"kind": "gap", "about": ["calls", "tokens"], "reason": reason, **more}


def stop_recording() -> None:
    attribution.active.clear()
    between_turns.clear()


def is_recording() -> bool:
    return bool(attribution.active or between_turns)


def observe(kind: str, **fields: Any) -> None:
    if fields.get("agent", "") is None:
        del fields["agent"]
    observation, turns, origin = {"kind": kind, **fields}, list(attribution.active), attribution.current()
    own = origin.turn if origin else None
    if own in attribution.aside:
        return
    if own and own.is_abandoned and tracking.is_one_off():
        return  # Its own turn has the gap.
    if own and own in turns and attribution.is_inherited():
        own.sink(observation)
    elif len(turns) == 1 and not (own and own.is_abandoned):
        turns[0].sink(observation)
    elif kind in ("manual", "start", "called", "model", "gap"):
        # A thread or task that outlives its turn may be serving any other.
        for sink in [turn.sink for turn in turns] or between_turns:
            sink(gap(_SHARED if len(turns) > 1 else _STRAY, **_call_in(kind, fields)))


def _call_in(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    from ci_eval.worker.serialise import to_json

    call = fields["value"] if kind == "manual" else fields
    names = [name for name in call.get("names") or [call.get("name")] if isinstance(name, str)]
    try:
        # As text, so that arguments which cannot be read do not take the name with them.
        return {"called": names, "arguments": to_json(call.get("arguments"))}
    except Exception:
        return {"called": names}


def record_tool_call(
    name: str, arguments: Any = None, result: Any = None, error: object = None, *, pending: bool = False
) -> None:
    """Record a call that the agent's response does not show. Outside an eval, this does nothing."""
    failure = None if error is None else str(error) or type(error).__name__
    call = {"name": name, "arguments": arguments, "result": result, "error": failure, "pending": pending}
    if is_recording() or attribution.is_aside():
        observe("manual", value=call)
    else:
        append_to_log(call)


def append_to_log(line: object, suffix: str = "") -> None:
    """For a command, or a process that the agent started."""
    if path := os.environ.get(LOG_VARIABLE):
        from ci_eval.worker.serialise import to_json

        with open(path + suffix, "ab", buffering=0) as log:
            log.write(f"{to_json(line)}\n".encode())
