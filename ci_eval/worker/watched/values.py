"""A tool's arguments and results as JSON. Nothing here raises, uses up an iterator, or does unbounded work."""

from __future__ import annotations

import math
import sys
from contextlib import suppress
from typing import Any

from ci_eval.worker.own_code import is_own
from ci_eval.worker.serialise import convert
from ci_eval.worker.watched import TOO_LARGE

_MOST_CHARACTERS = 2**20
# What each item counts as, so that a value has at most some 50,000.
_ITEM = 20
_DEEPEST = 60
# What a framework passes to a tool beside the model's arguments. It may hold the whole conversation, and keys.
_CONTEXTS = "Context", "ContextWrapper", "ToolRuntime", "CallbackManagerForToolRun"


class _TooLarge(Exception):
    pass


def is_context(value: Any) -> bool:
    kind = type(value)
    return kind.__name__.endswith(_CONTEXTS) and not is_own_class(kind)


def recorded(value: Any) -> Any:
    """A copy, since the tool may go on to change it."""
    try:
        return _Copier().copy(value)
    except Exception:  # Also if another thread is changing it, or the stack is nearly full.
        return TOO_LARGE


class _Copier:
    def __init__(self) -> None:
        self._room = _MOST_CHARACTERS
        self._around: list[int] = []

    def copy(self, value: Any) -> Any:
        kind = type(value)
        self._room -= _ITEM + (len(value) if issubclass(kind, (str, bytes, bytearray)) else 0)
        if self._room < 0 or len(self._around) > _DEEPEST or (issubclass(kind, int) and value.bit_length() > 10_000):
            raise _TooLarge
        if issubclass(kind, float):
            return value if math.isfinite(value) else str(value)
        if value is None or issubclass(kind, (str, int)):
            return value
        if id(value) in self._around:
            return "(itself)"
        self._around.append(id(value))
        copied = self._copy_parts(value, kind)
        self._around.pop()
        return copied

    def _copy_parts(self, value: Any, kind: type) -> Any:
        if issubclass(kind, dict):
            return {
                str(self.copy(key)) if type(key) is not str else key: self.copy(item) for key, item in value.items()
            }
        if issubclass(kind, (list, tuple)):
            return [self.copy(item) for item in value]
        if hasattr(kind, "tolist") and getattr(value, "size", 0) * _ITEM > self._room:
            raise _TooLarge
        return self.copy(_opened(value, kind))


def _opened(value: Any, kind: type) -> Any:
    with suppress(Exception):
        return convert(value)
    with suppress(Exception):
        if kind.__str__ is not object.__str__:  # type: ignore[comparison-overlap]
            return str(value)
        if is_own_class(kind):
            return {name: item for name, item in vars(value).items() if not name.startswith("_")}
    return f"<{kind.__name__}>"


def is_own_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return bool(file and is_own(file))
