"""The calls that an agent made outside its turns, for as long as no trial shows them."""

import threading
from collections.abc import Callable, Iterable

from ci_eval.model.record import ToolCall


class UncheckedCalls:
    """Any thread may tell of one. By default, none matters."""

    def __init__(
        self,
        matters: Callable[[ToolCall], bool] = lambda call: False,
        on_change: Callable[[str, bool], None] = lambda name, is_shown: None,
    ) -> None:
        """`on_change` is given a call's name as it comes, and again if a trial shows it after all."""
        self._matters, self._on_change = matters, on_change
        self._lock = threading.Lock()
        # By identity, since two calls may be equal.
        self._calls: dict[int, ToolCall] = {}

    def add(self, calls: Iterable[ToolCall]) -> None:
        with self._lock:
            for call in calls:
                if id(call) not in self._calls and self._matters(call):
                    self._calls[id(call)] = call
                    self._on_change(call.name, False)

    def note_shown(self, calls: Iterable[ToolCall]) -> None:
        with self._lock:
            for call in calls:
                if self._calls.pop(id(call), None):
                    self._on_change(call.name, True)

    @property
    def names(self) -> set[str]:
        with self._lock:
            return {call.name for call in self._calls.values()}
