"""Agent frameworks. Each module has `is_agent`, `install_hooks` and a `Conversation`.

A module is loaded only once the agent has imported its framework.
"""

from __future__ import annotations

import importlib
import sys
from _thread import allocate_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MODULES = {"langchain_core": "langgraph", "pydantic_ai": "pydantic_ai", "agents.lifecycle": "openai_agents"}
_loaded: dict[str, Any] = {}
_hooked: list[Any] = []
_lock = allocate_lock()


def install_hooks() -> list[Any]:
    """Hook every framework that is in use, and give the modules whose hooks are in place."""
    for theirs, ours in _MODULES.items():
        if theirs in sys.modules and ours not in _loaded:
            with _lock:
                if ours not in _loaded:
                    _load(ours)
    return _hooked


def _load(name: str) -> None:
    module = importlib.import_module(f"{__name__}.{name}")
    try:
        module.install_hooks()
        _hooked.append(module)
    except (ImportError, AttributeError):
        pass  # A release without these hooks: only its responses are read.
    _loaded[name] = module


def owner_of(target: Any) -> Any:
    install_hooks()
    return next((module for module in _loaded.values() if module.is_agent(target)), None)


def class_names(value: Any) -> set[str]:
    """Each base class, as its top-level package and its name."""
    return {f"{cls.__module__.split('.')[0]}.{cls.__name__}" for cls in type(value).__mro__}
