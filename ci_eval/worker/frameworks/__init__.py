"""Agent frameworks. Each module has `is_agent`, `install_hooks`, `on_each_run` and a `Conversation`.

A module is loaded only when the agent imports its framework.
"""

from __future__ import annotations

import importlib
import sys
from _thread import RLock

from ci_eval.worker import origins
from ci_eval.worker.patching import after_import
from ci_eval.worker.recorder import gap, observe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Framework:
    def __init__(self, ours: str, trigger: str, package: str, oldest: tuple[int, ...]) -> None:
        self.ours, self.trigger, self.package, self.oldest = ours, trigger, package, oldest
        self.is_tried = False
        # Why its hooks cannot be trusted.
        self.fault: str | None = None
        self.reports_each_run = True

    @property
    def module(self) -> Any:
        return importlib.import_module(f"{__name__}.{self.ours}")

    def is_imported(self) -> bool:
        # Many projects have a module of their own named `agents`.
        return self.trigger in sys.modules and (self.trigger != "agents" or _is_agents_sdk())

    def hook(self, imported: object = None) -> None:
        with _lock:
            if self.is_tried or not self.is_imported():
                return
            self.is_tried = True
        try:
            self.fault = self._too_old()
            self.module.install_hooks()
        except Exception as error:
            self.fault = self.fault or (
                f"ci-eval could not watch this release of {self.package} ({type(error).__name__}: {error}), so "
                f"sub-agents may go unseen. Upgrade ci-eval"
            )
        if self.fault:
            try:
                self.module.on_each_run(self.report_fault)
            except Exception:
                self.reports_each_run = False

    def report_fault(self) -> None:
        # Another framework's hooks would waive it too, though they cannot see into this one.
        if any(turn.trusts_hooks for turn in origins.active):
            observe(**gap(f"{self.fault}."))
        else:
            by_hand = "or record calls with record_tool_call and set calls_complete: true."
            observe(**gap(f"{self.fault}, {by_hand}", waivable=True))

    def _too_old(self) -> str | None:
        version = str(getattr(sys.modules[self.trigger.partition(".")[0]], "__version__", ""))
        numbers = tuple(int(part) for part in version.split(".")[:3] if part.isdigit())
        if not any(numbers) or numbers >= self.oldest:
            return None
        oldest = ".".join(map(str, self.oldest))
        return f"{self.package} {version} is too old for ci-eval to see every call. Upgrade to {oldest}"


_FRAMEWORKS = [
    # LangChain imports this module before its first run, and importing it any sooner would be slow.
    _Framework("langgraph", "langchain_core.tracers.context", "langchain-core", (1, 0)),
    _Framework("pydantic_ai", "pydantic_ai", "pydantic-ai", (1, 39)),
    _Framework("openai_agents", "agents", "openai-agents", (0, 6, 4)),
]
_lock = RLock()
_watching: list[bool] = []


def _is_agents_sdk() -> bool:
    return hasattr(sys.modules.get("agents.run_context"), "RunContextWrapper")


def catch_up(*, is_late: bool = False) -> None:
    """Hook any framework whose import escaped us. After the agent has run, that leaves a gap."""
    for framework in _FRAMEWORKS:
        if framework.trigger not in sys.modules:
            continue
        if not framework.is_tried and framework.is_imported():
            framework.hook()
            if is_late:
                reason = f"{framework.package} was loaded before ci-eval could watch it, so sub-agents may go unseen."
                observe(**gap(f"{reason} Import it at the top of the agent's module."))
        if is_late and not framework.reports_each_run:
            framework.report_fault()


def owner_of(target: Any) -> Any:
    """The module for this agent object, if it is one. From now on, each framework is hooked as it is imported."""
    if not _watching:
        _watching.append(True)
        for framework in _FRAMEWORKS:
            after_import(framework.trigger, framework.hook)
    if any(name.startswith("langgraph.") for name in class_names(target)):
        importlib.import_module(_FRAMEWORKS[0].trigger)
    catch_up()
    modules = [framework.module for framework in _FRAMEWORKS if framework.is_tried]
    return next((module for module in modules if module.is_agent(target)), None)


def is_hooked(module: Any) -> bool:
    return any(framework.is_tried and framework.module is module and not framework.fault for framework in _FRAMEWORKS)


def class_names(value: Any) -> set[str]:
    """Each base class, as its top-level package and its name."""
    return {f"{cls.__module__.split('.')[0]}.{cls.__name__}" for cls in type(value).__mro__}
