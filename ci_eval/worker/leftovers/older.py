"""Threads and tasks from before the turn, such as those made at import, to which the turn may hand work."""

from __future__ import annotations

import threading
from _socket import socket
from collections import deque
from typing import Any

from ci_eval.worker.leftovers import activity, loops, stacks

_QUEUE_MODULES = "_queue", "queue", "asyncio.queues", "multiprocessing.queues"
_MOST_PAUSES = 20


class Waiter:
    """One that waits for work. It has some while an inbox holds anything, and until it is back where it waited."""

    def __init__(self, work: Any, stack: list[Any], inboxes: list[Any]) -> None:
        self.work, self.place, self.inboxes = work, _place(stack), inboxes
        self.was_blocked = activity.is_blocked(work, stack)

    def has_work(self) -> bool:
        if activity.is_over(self.work):
            return False
        # In this order, since it takes from the inbox before it moves.
        if not all(map(_is_empty, self.inboxes)) or _is_awake(self.work):
            return True
        stack = stacks.of_work(self.work)
        if not any(map(stacks.is_users, stack)):
            return activity.is_at_work(self.work)
        if activity.is_idle_loop(stack):
            return False
        return _place(stack) != self.place or (self.was_blocked and not activity.is_blocked(self.work, stack))


def waiting() -> dict[Any, Waiter]:
    """One that has no inbox and is not blocked, such as a heartbeat, has business of its own."""
    ours = threading.current_thread(), threading.main_thread()
    older = [thread for thread in threading.enumerate() if thread not in ours] + loops.tasks()
    older = [work for work in older if not activity.is_excused(stacks.of_work(work))]
    # One that has only just been started has yet to reach the place where it waits.
    for _ in range(_MOST_PAUSES):
        if not any(map(_is_awake, older)):
            break
        loops.pause(0.0005)
    found = {}
    for work in older:
        stack = stacks.of_work(work)
        is_idle = activity.is_blocked(work, stack) or activity.is_idle_loop(stack)
        inboxes = [] if is_idle else _inboxes(work, stack)
        if is_idle or inboxes:
            found[work] = Waiter(work, stack, inboxes)
    return found


def _place(stack: list[Any]) -> list[Any]:
    return [(frame.f_code.co_filename, _position(frame)) for frame in stack if stacks.is_users(frame)]


def _position(frame: Any) -> Any:
    """Not the instruction, since Python compiles a loop's test twice, and moves a call once it has run often."""
    if not hasattr(frame.f_code, "co_positions"):
        return frame.f_lineno
    return list(frame.f_code.co_positions())[frame.f_lasti // 2]


def _is_awake(work: Any) -> bool:
    """It may have been woken, and not yet have had its turn on a core. For a thread, only Linux says so."""
    if stacks.is_task(work):
        return not work.done() and (work._fut_waiter is None or work._fut_waiter.done())
    try:
        with open(f"/proc/self/task/{work.native_id}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[0] == b"R"
    except (OSError, IndexError):
        return False


def _inboxes(work: Any, stack: list[Any]) -> list[Any]:
    """What its variables hold that it may be polling: queues and sockets, or else lists. All are empty now."""
    if stacks.is_task(work) and not (stack and stacks.name(stack[-1]) == "asyncio.tasks.sleep"):
        return []
    values = [value for frame in stack if stacks.is_users(frame) for value in _variables(frame)]
    queues = [value for value in values if _is_queue(value) or issubclass(type(value), socket)]
    return list(filter(_is_empty, queues or [value for value in values if type(value) in (list, deque)]))


def _variables(frame: Any) -> list[Any]:
    """With the attributes that its code names, for `self.jobs` and `module.jobs`."""
    names = frame.f_code.co_names
    values = [*frame.f_locals.values(), *map(frame.f_globals.get, names)]
    return values + [_attributes(value).get(name) for value in values for name in names]


def _attributes(value: Any) -> Any:
    try:
        # A lazy proxy would act on an ordinary look-up.
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _is_queue(value: Any) -> bool:
    return any(kind.__module__ in _QUEUE_MODULES and "empty" in vars(kind) for kind in type(value).__mro__)


def _is_empty(inbox: Any) -> bool:
    try:
        return bool(inbox.empty()) if _is_queue(inbox) else isinstance(inbox, socket) or not inbox
    except OSError:  # It has been closed.
        return True
