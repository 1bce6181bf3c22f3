"""Which loaded modules hold something of another."""

from __future__ import annotations

import sys
from types import FunctionType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def namespace_of(module: Any) -> dict[str, Any]:
    # A lazy module would load at any ordinary look-up.
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def namespaces() -> dict[str, dict[str, Any]]:
    """Of each module that has a file."""
    found = {name: namespace_of(module) for name, module in list(sys.modules.items())}
    return {name: namespace for name, namespace in found.items() if isinstance(namespace.get("__file__"), str)}


def holders_of(changed: list[str], modules: dict[str, dict[str, Any]]) -> dict[str, str]:
    """From each of these, and each module that holds one at any remove, to the one that it holds."""
    found, waiting = {name: name for name in changed}, list(changed)
    while waiting:
        held = waiting.pop()
        for name in modules.keys() - found.keys():
            if any(_is_from(held, modules[held], *item) for item in list(modules[name].items())):
                found[name] = found[held]
                waiting.append(name)
    return found


def _is_from(module: str, namespace: dict[str, Any], name: str, value: Any) -> bool:
    if name.startswith("__"):
        return False
    if own := namespace_of(value):
        return own is namespace or f"{module}.".startswith(f"{own.get('__name__')}.")
    if issubclass(type(value), (type, FunctionType)):
        return bool(value.__module__ == module)
    # A constant does not say where it is from.
    is_constant = type(value) in (int, float, str, tuple, list, dict, set, frozenset)
    return type(value).__module__ == module or (is_constant and namespace.get(name) is value)
