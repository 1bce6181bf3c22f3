"""Telling work from rest. To rest is to wait for somebody else's next request, so a sleep or an HTTP call is work."""

from __future__ import annotations

import linecache
import re
import sys
import threading
from typing import Any

from ci_eval.worker.leftovers import stacks
from ci_eval.worker.leftovers.tracking import Job

# Any other library on the stack may be waiting for the answer to a request of its own.
# Those of the last line only wrap the user's code.
_WAITING_ROOMS = """
    anyio asyncio concurrent.futures contextlib http.server logging multiprocessing queue selectors socket socketserver
    ssl threading websockets
    ddtrace langsmith opentelemetry sentry_sdk wrapt
"""
_PREFIXES = tuple(f"{name}." for name in _WAITING_ROOMS.split())
# A built-in has no frame, so only the line shows that a thread is blocked in one.
_TAKES = re.compile(r"\bget(\(\)|\(True|\(block|\(timeout|, None\))")
_BLOCKS = re.compile(r"\b_?(recv\w*|accept|select|poll|control|acquire|readline|_sslobj\.read|_handle\.join)\(")
# These only wake a task, which is judged by its own stack.
_WAKERS = "_set_result_unless_cancelled", "_release_waiter", "_on_timeout", "_timeout"


def resting(tasks: list[Any]) -> list[Any]:
    frames = sys._current_frames()
    found = []
    for thread in threading.enumerate():
        stack = stacks.of_thread(frames.get(thread.ident or 0))
        is_ours = thread in (threading.current_thread(), threading.main_thread())
        is_pool = any(stacks.module(frame).startswith("concurrent.futures") for frame in stack[:4])
        if not (is_ours or is_pool or stacks.is_housekeeping(stack) or _thread_works(thread, stack)):
            found.append(thread)
    return found + [task for task in tasks if not _task_works(task) or _is_unstarted(task)]


def _is_unstarted(task: Any) -> bool:
    """One that was made at import may not have reached its queue yet."""
    return task._fut_waiter is None and not task.get_loop().is_running()


def is_over(work: Any) -> bool:
    """Whether it has ended, or is of a kind that never calls a tool."""
    if isinstance(work, threading.Thread):
        return not work.is_alive()
    if isinstance(work, Job):
        return work.is_over()
    if hasattr(work, "get_coro"):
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


def doing(work: Any) -> str | None:
    """What to call this work in a message, or None while it rests."""
    if isinstance(work, threading.Thread):
        stack = stacks.of_thread(sys._current_frames().get(work.ident or 0))
        return f"the thread {work.name}" if not stacks.is_housekeeping(stack) and _thread_works(work, stack) else None
    if isinstance(work, Job):
        return "a job in a pool"
    if hasattr(work, "get_coro"):
        return f"the task {getattr(work.get_coro(), '__name__', work.get_name())}" if _task_works(work) else None
    return "a timer"


def _home(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__module__", None))


def _only_waits(stack: list[Any]) -> bool:
    return all(stacks.is_users(frame) or f"{stacks.module(frame)}.".startswith(_PREFIXES) for frame in stack)


def _thread_works(thread: threading.Thread, stack: list[Any]) -> bool:
    if not stack or stack[-1].f_code.co_name == "_do_waitpid":  # asyncio's watch on a process, which is judged apart
        return False
    if isinstance(thread, threading.Timer):
        return not thread.finished.is_set() and not stacks.is_housekeeper(_home(thread.function))
    top = stack[-1]
    if jobs := [frame.f_locals["cache"] for frame in stack if _collects_pool_results(frame)]:
        return bool(jobs[0])
    if stacks.module(top) == "threading" and top.f_code.co_name == "wait":
        return _wait_is_work(stack)
    line = linecache.getline(top.f_code.co_filename, top.f_lineno or 0)
    if not _TAKES.search(line):
        return not (_only_waits(stack) and _BLOCKS.search(line))
    # It may have been handed something, and not have woken yet.
    values = [*top.f_locals.values(), *map(top.f_globals.get, top.f_code.co_names)]
    return any(type(value).__name__ == "SimpleQueue" and not value.empty() for value in values)


def _collects_pool_results(frame: Any) -> bool:
    return (stacks.module(frame), frame.f_code.co_name) == ("multiprocessing.pool", "_handle_results")


def _wait_is_work(stack: list[Any]) -> bool:
    names = stack[-1].f_locals
    if "waiter" not in names or names["waiter"] not in names["self"]._waiters:
        return True  # It has been woken.
    if not any(map(stacks.is_users, stack)):
        return False
    is_sleep = names["timeout"] is not None and stacks.module(stack[-2]) != "queue"
    return is_sleep or not _only_waits(stack)


def _waits_for_a_task(names: list[tuple[str, str]]) -> bool:
    """A library's task on a queue or an event. anyio also waits for a socket on an event."""
    is_socket = any(name.startswith("anyio._backends") and action in ("receive", "send") for name, action in names)
    return names[-1][0] in ("asyncio.queues", "asyncio.locks") and not is_socket


def _task_works(task: Any) -> bool:
    stack, awaited = stacks.of_task(task), task._fut_waiter
    if stacks.is_housekeeping(stack):
        return False
    if awaited is None or awaited.done() or not stack:
        return True
    names = [(stacks.module(frame), frame.f_code.co_name) for frame in stack]
    if names[-1] == ("asyncio.tasks", "wait_for") and hasattr(inner := stack[-1].f_locals.get("fut"), "get_coro"):
        # Before Python 3.12, wait_for hands the waiting to a second task.
        names += [(stacks.module(frame), frame.f_code.co_name) for frame in stacks.of_task(inner)]
    is_timed_wait = ("asyncio.tasks", "wait_for") in names and names[-1][0] == "asyncio.locks"
    if not is_timed_wait and not any(map(stacks.is_users, stack)) and _waits_for_a_task(names):
        return False
    is_request = names[-1][0] in ("asyncio.base_subprocess", "asyncio.base_events") and names[-1][1] != "serve_forever"
    return names[-1] == ("asyncio.tasks", "sleep") or is_timed_wait or is_request or not _only_waits(stack)
