"""Agent frameworks. Each has `is_agent`, `context_type`, `install_hooks`, `on_each_run` and a `Conversation`.

A module is loaded only when the agent imports its framework, and its `fakes` only when a trial has fakes.
"""

from __future__ import annotations

import importlib
import sys
from _thread import RLock

from ci_eval.worker import attribution
from ci_eval.worker.patching import after_import
from ci_eval.worker.recorder import gap, observe
from ci_eval.worker.refusal import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any


class _Framework:
    def __init__(self, ours: str, trigger: str, package: str, oldest: tuple[int, ...]) -> None:
        self.ours, self.trigger, self.package, self.oldest = ours, trigger, package, oldest
        self.is_tried = False
        # Why its hooks cannot be trusted.
        self.fault: str | None = None
        self.reports_each_run = True
        # LangChain's tools may be imported after its trigger.
        self.has_tools, self.has_fakes = ours != "langgraph", False
        self.why_no_fakes: str | None = None

    @property
    def module(self) -> Any:
        return importlib.import_module(f"{__name__}.{self.ours}")

    def is_imported(self) -> bool:
        # Many projects have a module of their own named `agents`.
        return self.trigger in sys.modules and (self.trigger != "agents" or _is_agents_sdk())

    def hook(self, imported: object = None) -> None:
        self._watch()
        if _wanting_fakes and self.is_tried and (reason := self.install_fakes()):
            try:
                _refuse_fakes(reason)
            except Refused:
                # The import fails, and the next one makes a new module that has no hooks.
                self.fault, self.reports_each_run = self.fault or self.why_no_fakes, False
                raise

    def install_fakes(self) -> str | None:
        """Gives the reason, if its tools cannot be faked."""
        with _lock:
            if self.has_tools and not (self.has_fakes or self.why_no_fakes or self.fault):
                self.has_fakes = True
                try:
                    importlib.import_module(f"{__name__}.{self.ours}.fakes").install()
                except Exception as error:
                    cause = f"{type(error).__name__}: {error}"
                    self.why_no_fakes = f"This release of {self.package} is not as expected ({cause}). Upgrade ci-eval"
        reason = self.fault or self.why_no_fakes
        return reason and f"its tools cannot be faked. {reason}."

    def _watch(self) -> None:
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
        if any(turn.trusts_hooks for turn in attribution.active):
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
_LANGCHAIN_TOOLS = "langchain_core.tools.base"
_lock = RLock()
_watching: list[bool] = []
_wanting_fakes: list[bool] = []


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
                if _wanting_fakes:
                    _refuse_fakes(f"{framework.package} was loaded unseen, so its real tools may have run.")
        if is_late and not framework.reports_each_run:
            framework.report_fault()


def owner_of(target: Any) -> Any:
    """The module for this agent object, if it is one. From now on, each framework is hooked as it is imported."""
    if not _watching:
        _watching.append(True)
        for framework in _FRAMEWORKS:
            after_import(framework.trigger, framework.hook)
        after_import("mcp.client.session", _watch_mcp)
    if any(name.startswith("langgraph.") for name in class_names(target)):
        importlib.import_module(_FRAMEWORKS[0].trigger)
    catch_up()
    modules = [framework.module for framework in _FRAMEWORKS if framework.is_tried]
    return next((module for module in modules if module.is_agent(target)), None)


def _watch_mcp(module: Any) -> None:
    from ci_eval.worker.frameworks import mcp

    mcp.watch(module.ClientSession)


def want_fakes() -> None:
    """From now on, each framework gets its stand-ins as soon as it is imported."""
    if not _wanting_fakes:
        _wanting_fakes.append(True)
        after_import(_LANGCHAIN_TOOLS, _on_langchain_tools)
    for framework in _FRAMEWORKS:
        if framework.is_tried:
            framework.install_fakes()


def _on_langchain_tools(module: Any) -> None:
    """Either this module or the trigger may import the other. If neither does, a tool's run may be the first to."""
    langchain = _FRAMEWORKS[0]
    langchain.has_tools = True
    if langchain.is_tried:
        langchain.hook()
    else:
        importlib.import_module(langchain.trigger)


def require_fakes(unfronted: Collection[str]) -> None:
    """Only a framework could answer for the names that are `unfronted`."""
    if "langchain_core" in sys.modules:
        importlib.import_module(_LANGCHAIN_TOOLS)
    catch_up()
    imported = [framework for framework in _FRAMEWORKS if framework.is_tried]
    if unfronted and not imported:
        raise Refused(
            f"{min(unfronted)} cannot be faked, since nothing stands in front of it. Name its function in `tools`. If "
            "LangChain, pydantic-ai or the OpenAI Agents SDK runs it, import that at the top of the agent's module."
        )
    for framework in imported:
        if reason := framework.install_fakes():
            raise Refused(reason)


def standing_tools(names: Collection[str]) -> list[str]:
    """Those of LangChain, whose fakes answer wherever the tool is invoked."""
    if not _FRAMEWORKS[0].has_fakes:
        return []
    from ci_eval.worker.frameworks.langgraph.fakes import was_made_at_import

    return list(filter(was_made_at_import, names))


def _refuse_fakes(reason: str) -> None:
    from ci_eval.worker.faking.fakes import refuse

    refuse(reason)


def is_hooked(module: Any) -> bool:
    return any(framework.is_tried and framework.module is module and not framework.fault for framework in _FRAMEWORKS)


def class_names(value: Any) -> set[str]:
    """Each base class, as its top-level package and its name."""
    return {f"{cls.__module__.split('.')[0]}.{cls.__name__}" for cls in type(value).__mro__}
