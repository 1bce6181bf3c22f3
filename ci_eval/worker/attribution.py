"""Which turn the running code works for, and whether it runs inside another agent."""

from __future__ import annotations

import sys
from _thread import get_ident
from contextvars import ContextVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Sink = Callable[[dict[str, Any]], None]


class Turn:
    """One call of the agent."""

    # It ended while work that it had started was still going.
    is_abandoned = False
    # The parent takes its calls as complete on the strength of our hooks alone.
    trusts_hooks = False
    # The system lists its processes at any depth. Otherwise only those that Python starts are followed.
    sees_every_process = False
    # Its clock was started again, after work of ours that the parent cannot see.
    began_late = False
    # Only carried here, for `faking`.
    fakes: Any = None
    # The `Runs` of its watched functions.
    runs: Any = None
    # Why it is an error, even if the agent answers.
    failure: str | None = None

    def __init__(self, sink: Sink) -> None:
        self.sink, self.started = sink, 0.0
        # The threads, tasks, timers and pool jobs that it started.
        self.work: list[Any] = []
        # Older threads and tasks, which it may hand work to, each with how it waited when the turn began.
        self.older: dict[Any, Any] = {}


class Origin:
    """A turn, or a tool call or agent run within one. As a context manager, it is the origin of the block."""

    is_over = False

    def __init__(self, turn: Turn | None, name: str | None = None, outer: Origin | None = None) -> None:
        self.turn, self.name, self.outer = turn, name, outer

    def __enter__(self) -> None:
        self.token = _origin.set(self)

    def __exit__(self, *error: object) -> None:
        try:  # noqa: SIM105
            _origin.reset(self.token)
        except ValueError:  # A dropped coroutine is closed from some other context.
            pass


class Aside(Origin):
    """The origin of a hook, a check or a factory. While its block runs, nothing that it does is recorded."""

    turn: Turn

    def __init__(self, fakes: Any = None) -> None:
        super().__init__(Turn(lambda observation: None))
        self.turn.fakes = fakes

    def __enter__(self) -> None:
        aside.append(self.turn)
        super().__enter__()

    def __exit__(self, *error: object) -> None:
        super().__exit__()
        aside.remove(self.turn)


_origin: ContextVar[Origin | None] = ContextVar("ci_eval_origin", default=None)
active: list[Turn] = []
aside: list[Turn] = []


def current() -> Origin | None:
    origin = _origin.get()
    if origin is None and "threading" in sys.modules:
        # A thread does not inherit the context, so it carries the origin of whatever started it.
        origin = getattr(this_thread(), "ci_eval_origin", None)
    while origin and origin.is_over:
        origin = origin.outer
    return origin


def this_thread() -> Any:
    return sys.modules["threading"]._active.get(get_ident())


def is_inherited() -> bool:
    """Whether the origin came with the work itself, and not merely with the thread that runs it."""
    return _origin.get() is not None


def is_aside() -> bool:
    origin = current() if aside else None
    return origin is not None and origin.turn in aside


def inside(name: str) -> Origin:
    outer = current()
    return Origin(outer.turn if outer else None, name, outer)


def sub_agent(name: str | None = None) -> str | None:
    """What to call the running agent if it does not speak to the user: its name, or that of the call around it."""
    origin = current()
    if origin is None or origin.name is None or (origin.turn and origin.turn not in active):
        return None
    return name or origin.name
