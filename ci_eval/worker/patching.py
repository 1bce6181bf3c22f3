"""Changing a library as soon as the agent imports it, since importing it ourselves would slow every start."""

from __future__ import annotations

import sys
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_waiting: dict[str, Callable[[Any], None]] = {}


def after_import(name: str, change: Callable[[Any], None]) -> None:
    """Call `change` with the module: now if it is loaded, and otherwise before its importer gets it."""
    if not _waiting:
        sys.meta_path.insert(0, _Finder())
    _waiting[name] = change
    if sys.modules.get(name) is not None:
        change(sys.modules[name])


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a function or method. The wrapper gets the original, and then the caller's arguments."""
    import functools
    import inspect

    original = getattr(owner, name)

    def plain(*arguments: Any, **named: Any) -> Any:
        return wrapper(original, *arguments, **named)

    async def awaiting(*arguments: Any, **named: Any) -> Any:
        return await wrapper(original, *arguments, **named)

    replacement = functools.wraps(original)(awaiting if inspect.iscoroutinefunction(original) else plain)
    is_unbound = isinstance(inspect.getattr_static(owner, name), (staticmethod, classmethod))
    setattr(owner, name, staticmethod(replacement) if is_unbound else replacement)


class _Finder:
    def __init__(self) -> None:
        self.asking: set[tuple[int, str]] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Tracing libraries have such finders too, and theirs ask ours in turn.
        if name not in _waiting or (question := (get_ident(), name)) in self.asking:
            return None
        self.asking.add(question)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self.asking.discard(question)
        if spec and hasattr(spec.loader, "exec_module"):
            loader: Any = _Loader(spec.loader, _waiting[name])
            spec.loader = loader
        return spec


class _Loader:
    def __init__(self, loader: Any, change: Callable[[Any], None]) -> None:
        self._loader, self._change = loader, change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._change(module)
