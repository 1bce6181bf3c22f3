"""Which call a result belongs to."""

from collections import deque
from typing import Any

from ci_eval.model.record import ToolCall


class OpenCalls:
    def __init__(self) -> None:
        # By id and by name, the calls of each step that may still lack a result.
        self._steps: dict[tuple[str, str], list[deque[ToolCall]]] = {}
        self._answered: dict[int, ToolCall] = {}

    def add(self, call: ToolCall) -> None:
        for key in ("id", call.id or ""), ("name", call.name):
            steps = self._steps.setdefault(key, [])
            if not steps or not steps[-1] or steps[-1][0].step != call.step:
                steps.append(deque())
            steps[-1].append(call)

    def find(self, call_id: Any, name: str | None = None) -> ToolCall | None:
        """Ids repeat, so this is the first such call without a result, in the latest step that has one."""
        if not call_id:
            return self._first(("name", name) if name else ("id", ""))
        if call := self._first(("id", str(call_id))):
            return call
        by_name = self._first(("name", name)) if name else None
        return by_name if by_name and not by_name.id else None

    def _first(self, key: tuple[str, str]) -> ToolCall | None:
        steps = self._steps.get(key, [])
        while steps:
            calls = steps[-1]
            while calls and self.is_answered(calls[0]):
                calls.popleft()
            if calls:
                return calls[0]
            steps.pop()
        return None

    def is_answered(self, call: ToolCall) -> bool:
        return id(call) in self._answered

    def close(self, call: ToolCall) -> None:
        self._answered[id(call)] = call

    def reopen(self, call: ToolCall) -> None:
        """The tool paused instead of answering."""
        self._answered.pop(id(call), None)
        self.add(call)
