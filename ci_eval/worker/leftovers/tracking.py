"""Noting each thread, task, timer and pool job on the turn that started it."""

from __future__ import annotations

import sys
from _thread import _count, get_ident
from _weakref import ref

from ci_eval.worker import attribution
from ci_eval.worker.patching import after_import, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_installed: list[bool] = []
# Each event loop that has had a task, by a weak reference, and the thread that it was on.
_loops: dict[Any, int] = {}
_in_pool_job: set[int] = set()


class Job:
    def __init__(self, future: Any) -> None:
        self.future = future

    def is_over(self) -> bool:
        has_called_back = not self.future._done_callbacks or hasattr(self.future, "ci_eval_called_back")
        return bool(self.future.done() and has_called_back)


def install() -> None:
    if not _installed:
        _installed.append(True)
        after_import("threading", lambda module: wrap(module.Thread, "start", _start_thread))
        after_import("concurrent.futures.thread", lambda module: wrap(module.ThreadPoolExecutor, "submit", _submit))
        after_import("concurrent.futures.process", lambda module: wrap(module.ProcessPoolExecutor, "submit", _send))
        after_import("concurrent.futures._base", lambda module: wrap(module.Future, "_invoke_callbacks", _call_back))
        after_import("asyncio.base_events", _follow_loops)


def begin(turn: attribution.Turn) -> None:
    """A thread or task that rests now may be handed work by this turn. One that is busy has business of its own."""
    install()
    # Beside another turn, there is no telling who woke it.
    for other in attribution.active:
        other.resting = []
    tasks = [task for loop, _ in loops() for task in sys.modules["asyncio"].all_tasks(loop)] if _loops else []
    if (tasks or _count()) and not attribution.active:
        from ci_eval.worker.leftovers.activity import resting

        turn.resting = resting(tasks)


def is_calm(turn: attribution.Turn) -> bool:
    """The quick answer for most turns, which leave nothing but finished tasks."""
    for work in turn.work:
        if not (hasattr(work, "get_coro") and work.done()) or getattr(work.get_loop(), "_ready", None):
            return False
    return not turn.resting


def loops() -> list[tuple[Any, int]]:
    found = [(reference(), thread) for reference, thread in _loops.copy().items()]
    return [(loop, thread) for loop, thread in found if loop and not loop.is_closed()]


def note_loop(loop: Any) -> None:
    _loops[ref(loop, _forget_loop)] = get_ident()


def _forget_loop(reference: Any) -> None:
    _loops.pop(reference, None)


def is_one_off() -> bool:
    """Whether this is a pool job or a timer, which cannot have been given work by a later turn."""
    if get_ident() in _in_pool_job:
        return True
    return "threading" in sys.modules and isinstance(attribution.this_thread(), sys.modules["threading"].Timer)


def note(work: Any) -> Any:
    origin, turns = attribution.current(), list(attribution.active)
    own = origin.turn if origin else None
    if own and own in turns:
        own.work.append(work)
    elif len(turns) == 1 and own not in attribution.aside and (not own.is_abandoned if own else _is_watched(turns[0])):
        turns[0].work.append(work)
    return work


def _is_watched(turn: attribution.Turn) -> bool:
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    return (asyncio.current_task(loop) if asyncio and loop else attribution.this_thread()) in turn.resting


def _start_thread(start: Any, thread: Any) -> None:
    # A pool's threads serve every turn, so its jobs are followed instead.
    is_for_pool = sys._getframe(2).f_globals.get("__name__", "").startswith("concurrent.futures")
    if is_for_pool or not (attribution.active or attribution.aside):
        start(thread)
        return
    thread.ci_eval_origin = attribution.current()
    start(thread)
    note(thread)


def _submit(submit: Any, pool: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
    origin = attribution.current()
    # A subclass may send the job to another interpreter, where our wrapper could not follow.
    if origin is None or type(pool).__name__ == "InterpreterPoolExecutor":
        return _send(submit, pool, function, *arguments, **named)

    def job(*arguments: Any, **named: Any) -> Any:
        _in_pool_job.add(get_ident())
        try:
            with attribution.Origin(origin.turn, origin.name):
                return function(*arguments, **named)
        finally:
            _in_pool_job.discard(get_ident())

    return _send(submit, pool, job, *arguments, **named)


def _send(submit: Any, pool: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
    future = submit(pool, function, *arguments, **named)
    if attribution.active:
        from ci_eval.worker.leftovers import stacks

        if not stacks.is_housekeeping(stacks.of_thread(sys._getframe())):
            note(Job(future))
    return future


def _call_back(invoke: Any, future: Any) -> None:
    try:
        invoke(future)
    finally:
        future.ci_eval_called_back = True


def _follow_loops(module: Any) -> None:
    def follow(original: Any, loop: Any, /, *arguments: Any, **named: Any) -> Any:
        note_loop(loop)
        return note(original(loop, *arguments, **named))

    wrap(module.BaseEventLoop, "create_task", follow)
    wrap(module.BaseEventLoop, "call_at", follow)
