"""Noting each thread, task, timer and pool job on the turn that started it."""

from __future__ import annotations

import os
import sys
from _thread import _count, get_ident

from ci_eval.worker import attribution
from ci_eval.worker.leftovers import loops
from ci_eval.worker.leftovers.job import Job
from ci_eval.worker.patching import after_import, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_POOLS = "concurrent.futures", "multiprocessing.", "joblib."
_installed: list[bool] = []
_in_pool_job: set[int] = set()
# The processes that a housekeeper has started, such as an MCP client's servers.
housekeepers_processes: set[int] = set()


def install() -> None:
    if not _installed:
        _installed.append(True)
        after_import("threading", lambda module: wrap(module.Thread, "start", _start_thread))
        after_import("concurrent.futures.thread", lambda module: wrap(module.ThreadPoolExecutor, "submit", _submit))
        after_import("concurrent.futures.process", lambda module: wrap(module.ProcessPoolExecutor, "submit", _send))
        after_import("concurrent.futures._base", lambda module: wrap(module.Future, "_invoke_callbacks", _call_back))
        after_import("multiprocessing.pool", _follow_results)
        after_import("asyncio.base_events", _follow_loops)
        after_import("subprocess", lambda module: wrap(module.Popen, "__init__", _start_process))
        after_import("multiprocessing.process", lambda module: wrap(module.BaseProcess, "start", _start_python))
        wrap(sys.modules["_thread"], "start_new_thread", _start_bare_thread)


def begin(turn: attribution.Turn) -> None:
    """Notes the threads and tasks that wait for work, since this turn may hand them some."""
    install()
    # Beside another turn, there is no telling who woke it.
    for other in attribution.active:
        other.older = {}
    if (loops.tasks() or _count()) and not attribution.active:
        from ci_eval.worker.leftovers.older import waiting

        turn.older = waiting()


def is_calm(turn: attribution.Turn) -> bool:
    """The quick answer for most turns, which leave nothing but finished tasks."""
    for work in turn.work:
        if not (hasattr(work, "get_coro") and work.done()) or getattr(work.get_loop(), "_ready", None):
            return False
    return not turn.older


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
    return (asyncio.current_task(loop) if asyncio and loop else attribution.this_thread()) in turn.older


def _start_thread(start: Any, thread: Any) -> None:
    # A pool's threads serve every turn, so its jobs are followed instead.
    is_for_pool = sys._getframe(2).f_globals.get("__name__", "").startswith("concurrent.futures")
    if is_for_pool or not (attribution.active or attribution.aside):
        start(thread)
        return
    thread.ci_eval_origin = attribution.current()
    start(thread)
    note(thread)


def _start_bare_thread(start: Any, function: Any, arguments: Any, named: Any = None) -> Any:
    if not attribution.active or sys._getframe(2).f_globals.get("__name__") == "threading":
        return start(function, arguments, named or {})
    ended: list[bool] = []

    def run() -> None:
        try:
            function(*arguments, **(named or {}))
        finally:
            ended.append(True)

    note(Job(lambda: ended, "a thread"))
    return start(run, ())


def _start_process(start: Any, process: Any, /, *arguments: Any, **named: Any) -> None:
    start(process, *arguments, **named)
    if attribution.active:
        from ci_eval.worker.leftovers import stacks

        if is_relay(process.args) or stacks.is_called_by_housekeeper(stacks.of_thread(sys._getframe())):
            housekeepers_processes.add(process.pid)
        else:
            _note_process(Job(lambda: process.poll() is not None, "a process"))


def is_relay(command: Any) -> bool:
    """The program that `{{ mcp.NAME }}` names, which `mcp.stdio_route` writes. The relay sees its calls."""
    program = command[0] if isinstance(command, (list, tuple)) and command else command
    folder, name = os.path.split(str(program))
    return name in ("mcp-server", "mcp-server.cmd") and os.path.isfile(os.path.join(folder, "address"))


def _start_python(start: Any, process: Any) -> None:
    start(process)
    if not sys._getframe(2).f_globals.get("__name__", "").startswith(_POOLS):
        _note_process(Job(lambda: process._closed or process.exitcode is not None, f"the process {process.name}"))


def _note_process(job: Job) -> None:
    if not any(turn.sees_every_process for turn in attribution.active):
        note(job)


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
            note(Job(lambda: _has_called_back(future)))
    return future


def _has_called_back(future: Any) -> bool:
    return bool(future.done() and (not future._done_callbacks or hasattr(future, "ci_eval_called_back")))


def _call_back(invoke: Any, future: Any) -> None:
    try:
        invoke(future)
    finally:
        future.ci_eval_called_back = True


def _follow_results(module: Any) -> None:
    def follow(original: Any, result: Any, pool: Any, /, *arguments: Any, **named: Any) -> None:
        original(result, pool, *arguments, **named)
        note(Job(lambda: result._job not in pool._cache or pool._state == module.TERMINATE))

    wrap(module.ApplyResult, "__init__", follow)
    wrap(module.IMapIterator, "__init__", follow)


def _follow_loops(module: Any) -> None:
    def follow(original: Any, loop: Any, /, *arguments: Any, **named: Any) -> Any:
        loops.note(loop)
        return note(original(loop, *arguments, **named))

    wrap(module.BaseEventLoop, "create_task", follow)
    wrap(module.BaseEventLoop, "call_at", follow)
