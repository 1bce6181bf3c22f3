"""The tool log of `evaluate`, for the processes that an agent starts. This process has one environment, so one log."""

import atexit
import os
import threading
from functools import cache

from ci_eval.formats.evidence import Evidence
from ci_eval.model.record import Gap
from ci_eval.targets.context import TrialContext
from ci_eval.targets.observers.base import Observer
from ci_eval.targets.observers.tool_log import ToolLog
from ci_eval.worker.recorder import LOG_VARIABLE, stop_recording

_SHARED = Gap("calls", "A process called a tool while several trials ran, so whose is not known. Run one at a time.")
_lock = threading.Lock()
_open: list["SharedLog"] = []
_former: dict[str, str] = {}


@cache
def _log(pid: int) -> ToolLog:
    log = ToolLog()
    atexit.register(lambda: log.close() if os.getpid() == pid else None)
    if hasattr(os, "register_at_fork"):
        # What a forked child recorded in its own memory would be lost.
        os.register_at_fork(after_in_child=stop_recording)
    return log


class SharedLog(Observer):
    _gaps: tuple[Gap, ...] = ()

    def begin(self, trial: TrialContext) -> None:
        self._gaps = ()
        with _lock:
            if not _open:
                log = _log(os.getpid())
                log.forget()
                if LOG_VARIABLE in os.environ:
                    _former[LOG_VARIABLE] = os.environ[LOG_VARIABLE]
                os.environ.update(log.variables({}))
            _open.append(self)

    def end(self) -> Evidence:
        with _lock:
            seen = _log(os.getpid()).end()
            if len(_open) > 1 and (seen.events or seen.gaps or seen.function_runs):
                seen = Evidence(source=seen.source)
                for each in _open:
                    each._gaps = (_SHARED,)
        self.close()
        return seen.with_gaps(*self._gaps)

    def close(self) -> None:
        with _lock:
            if self in _open:
                _open.remove(self)
                if not _open:
                    os.environ.pop(LOG_VARIABLE, None)
                    os.environ.update(_former)
                    _former.clear()
