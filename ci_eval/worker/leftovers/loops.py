"""The event loops that the agent uses."""

from __future__ import annotations

import sys
import time
from _thread import get_ident
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each loop that has had a task, by a weak reference, and the thread that it was on.
_threads: dict[Any, int] = {}


def note(loop: Any) -> None:
    _threads[ref(loop, _forget)] = get_ident()


def _forget(reference: Any) -> None:
    _threads.pop(reference, None)


def _open() -> list[tuple[Any, int]]:
    found = [(reference(), thread) for reference, thread in _threads.copy().items()]
    return [(loop, thread) for loop, thread in found if loop and not loop.is_closed()]


def tasks() -> list[Any]:
    return [task for loop, _ in _open() for task in sys.modules["asyncio"].all_tasks(loop)]


def stopped() -> list[Any]:
    """This thread's loops, whose tasks would otherwise sleep until the next trial."""
    if "asyncio" not in sys.modules or sys.modules["asyncio"]._get_running_loop():
        return []
    return [loop for loop, thread in _open() if thread == get_ident() and not loop.is_running()]


def pause(seconds: float) -> None:
    """Let other threads run, and the tasks of stopped loops."""
    time.sleep(seconds)
    for loop in stopped():
        # Until nothing is ready, so that a chain of quick steps does not wait between them.
        for _ in range(100):
            loop.stop()
            loop.run_forever()
            if not getattr(loop, "_ready", None):
                break
