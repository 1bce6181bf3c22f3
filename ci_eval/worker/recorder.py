"""Where observed tool calls go while a trial runs."""

from __future__ import annotations

from contextvars import ContextVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Sink = Callable[[dict[str, Any]], None]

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
        _active.remove(self.sink)
        _current.reset(self.token)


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
    if _active:
        failure = None if error is None else str(error) or type(error).__name__
        call = {"name": name, "arguments": arguments, "result": result, "error": failure, "pending": pending}
        observe("manual", value=call)
