"""Where observed tool calls go while a trial runs."""

from __future__ import annotations

import os
from contextvars import ContextVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Sink = Callable[[dict[str, Any]], None]

LOG_VARIABLE = "CI_EVAL_TOOL_LOG"

_current: ContextVar[Sink | None] = ContextVar("ci_eval_sink", default=None)
_active: list[Sink] = []


class Recording:
    """Sends observations to `sink` while the block runs."""

    def __init__(self, sink: Sink) -> None:
        self.sink = sink

    def __enter__(self) -> None:
        self.token = _current.set(self.sink)
        _active.append(self.sink)

    def __exit__(self, *error: object) -> None:
        if self.sink in _active:
            _active.remove(self.sink)
        _current.reset(self.token)


def stop_recording() -> None:
    _active.clear()


def is_recording() -> bool:
    return bool(_active)


def observe(kind: str, **fields: Any) -> None:
    sinks = list(_active)
    # A plain thread does not inherit the context. If several trials run, it could belong to any of them.
    if (own := _current.get()) is not None and own in sinks:
        sinks = [own]
    for sink in sinks:
        sink({"kind": kind, **fields} if len(sinks) == 1 else {"kind": "gap"})


def record_tool_call(
    name: str, arguments: Any = None, result: Any = None, error: object = None, *, pending: bool = False
) -> None:
    """Record a call that the agent's response does not show. Outside an eval, this does nothing."""
    failure = None if error is None else str(error) or type(error).__name__
    call = {"name": name, "arguments": arguments, "result": result, "error": failure, "pending": pending}
    if _active:
        observe("manual", value=call)
    elif path := os.environ.get(LOG_VARIABLE):
        # We are a command, or a process that the agent started.
        from ci_eval.worker.serialise import to_json

        with open(path, "ab", buffering=0) as log:
            log.write(f"{to_json(call)}\n".encode())
