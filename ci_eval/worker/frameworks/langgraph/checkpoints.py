"""What a server would give a graph that lacks it: a checkpointer, to resume after an interrupt, and a store."""

from __future__ import annotations

import copy
from typing import Any


def with_checkpointer(graph: Any) -> Any:
    from langgraph.checkpoint.memory import InMemorySaver

    ours = copy.copy(graph)
    ours.checkpointer = InMemorySaver(serde=_Unserialised())
    return ours


def with_store(graph: Any) -> Any:
    from langgraph.store.memory import InMemoryStore

    ours = copy.copy(graph)
    ours.store = InMemoryStore()
    return ours


class _Unserialised:
    """Keeps values instead of serialising them, since such a graph's state may hold anything, such as a connection."""

    def __init__(self) -> None:
        self._values: dict[bytes, Any] = {}

    def dumps_typed(self, value: Any) -> tuple[str, bytes]:
        kept = _copied(value)
        key = str(id(kept)).encode()
        self._values[key] = kept
        return "kept", key

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return _copied(self._values[data[1]])


def _copied(value: Any, depth: int = 3) -> Any:
    """Deep enough for a checkpoint's own tables, and for a reducer that changes its list in place."""
    if type(value) is dict and depth:
        return {key: _copied(item, depth - 1) for key, item in value.items()}
    return value.copy() if type(value) in (list, set) else value
