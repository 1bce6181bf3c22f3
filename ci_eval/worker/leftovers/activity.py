"""What a turn has started is at work until it ends. Only housekeepers and the idle pools of libraries are excused."""

from __future__ import annotations

import sys
import threading
from typing import Any

from ci_eval.worker.leftovers import stacks
from ci_eval.worker.leftovers.job import Job

# These only wake a task, which is judged by its own stack.
_WAKERS = "_set_result_unless_cancelled", "_release_waiter", "_on_timeout", "_timeout"
# These threads serve jobs and processes, which are followed instead.
_SERVANTS = (
    "multiprocessing.pool.",
    "multiprocessing.queues._feed",
    "concurrent.futures.",
    "joblib.externals.loky.",
    "asyncio.unix_events._do_waitpid",
)


def is_over(work: Any) -> bool:
    """Whether it has ended, or is of a kind that never calls a tool."""
    if isinstance(work, threading.Thread):
        return not work.is_alive()
    if isinstance(work, Job):
        return bool(work.is_over())
    if stacks.is_task(work):
        return bool(work.done() or work.get_loop().is_closed())
    callback = work._callback
    if work.cancelled() or work._loop.is_closed() or not _is_to_finish(work):
        return True
    is_waker = _home(callback).startswith(("asyncio.", "anyio.")) and getattr(callback, "__name__", "") in _WAKERS
    return is_waker or stacks.is_housekeeper(_home(callback))


def _is_to_finish(timer: Any) -> bool:
    if timer._scheduled or any(timer is handle for handle in timer._loop._ready.copy()):
        return True
    stack = stacks.of_thread(sys._current_frames().get(timer._loop._thread_id))
    return any(frame.f_code.co_name == "_run" and frame.f_locals.get("self") is timer for frame in stack)


def name(work: Any) -> str:
    """What to call it in a message."""
    if isinstance(work, threading.Thread):
        return f"the thread {work.name}"
    if stacks.is_task(work):
        return f"the task {getattr(work.get_coro(), '__name__', work.get_name())}"
    return work.what if isinstance(work, Job) else "a timer"


def is_at_work(work: Any) -> bool:
    if isinstance(work, threading.Timer) and stacks.is_housekeeper(_home(work.function)):
        return False
    if not (isinstance(work, threading.Thread) or stacks.is_task(work)):
        return True
    stack = stacks.of_work(work)
    if is_excused(stack) or is_idle_loop(stack):
        return False
    return any(map(stacks.is_users, stack)) or not is_blocked(work, stack)


def is_excused(stack: list[Any]) -> bool:
    outermost = next((stacks.name(frame) for frame in stack if stacks.module(frame) != "threading"), "")
    return outermost.startswith(_SERVANTS) or stacks.is_housekeeping(stack)


def is_idle_loop(stack: list[Any]) -> bool:
    """An event loop is a pool, whose jobs are its tasks and timers."""
    names = [stacks.name(frame) for frame in stack]
    if names[-2:] != ["asyncio.base_events._run_once", "selectors.select"] or stack[-2].f_locals["self"]._ready:
        return False
    awaited = [frame.f_locals["future"] for frame in stack if stacks.name(frame).endswith("events.run_until_complete")]
    return all(map(stacks.is_task, awaited))


def is_blocked(work: Any, stack: list[Any]) -> bool:
    """Whether only another thread or task can make it go on: it waits on a queue, or on an event with no timeout."""
    if not stack:
        return False
    if stacks.is_task(work):
        return _is_task_blocked(work, stack)
    if stacks.name(stack[-1]) != "threading.wait":
        return False
    wait = stack[-1].f_locals
    is_woken = "waiter" not in wait or wait["waiter"] not in wait["self"]._waiters
    return not is_woken and (wait["timeout"] is None or stacks.name(stack[-2]) == "queue.get")


def _is_task_blocked(task: Any, stack: list[Any]) -> bool:
    if task._fut_waiter is None or task._fut_waiter.done():
        return False
    names = [stacks.name(frame) for frame in stack]
    if names[-1] == "asyncio.tasks.wait_for" and stacks.is_task(inner := stack[-1].f_locals.get("fut")):
        # Before Python 3.12, wait_for hands the waiting to a second task.
        names += map(stacks.name, stacks.of_task(inner))
    # anyio waits for a socket on an event.
    is_socket = any(each.startswith("anyio._backends") and each.endswith((".receive", ".send")) for each in names)
    is_on_event = names[-1].startswith("asyncio.locks.") and "asyncio.tasks.wait_for" not in names and not is_socket
    return is_on_event or names[-1] == "asyncio.queues.get"


def _home(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__module__", None))
