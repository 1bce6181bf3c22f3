"""Changing a library as soon as the agent imports it, since importing it ourselves would slow every start."""

from __future__ import annotations

import sys
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_waiting: dict[str, Callable[[Any], object]] = {}


def after_import(name: str, change: Callable[[Any], object]) -> None:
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


def wrap_everywhere(base: type, wrappers: dict[str, Callable[..., Any]]) -> None:
    """Wrap these methods in the class and in each subclass that has its own, also in those still to be defined."""
    import inspect

    done: set[type] = set()

    def change(cls: type) -> None:
        for name, wrapper in wrappers.items():
            home = next(each for each in cls.__mro__ if name in vars(each))
            # A mixin's method counts as the class's own.
            if (home is cls or base not in home.__mro__) and inspect.isfunction(vars(home)[name]):
                wrap(cls, name, wrapper)

    def on_subclass(cls: type, /, **options: Any) -> None:
        (former.__get__(None, cls) if former else super(base, cls).__init_subclass__)(**options)  # type: ignore[arg-type]
        change(cls)

    former, classes = vars(base).get("__init_subclass__"), [base]
    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment,method-assign]
    for cls in classes:
        if cls not in done:
            done.add(cls)
            change(cls)
            classes += type.__subclasses__(cls)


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
    def __init__(self, loader: Any, change: Callable[[Any], object]) -> None:
        self._loader, self._change = loader, change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._change(module)
