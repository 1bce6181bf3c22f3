"""Knowing again, in a response, what the assistant says and does in the inputs themselves."""

from collections.abc import Sequence
from typing import Any

from ci_eval.formats.evidence import Event, is_from_user
from ci_eval.model.record import Entry, ToolCall
from ci_eval.text import jsontext


class History:
    def __init__(self, events: Sequence[Event]) -> None:
        self._marks = list(filter(None, map(_mark, events)))
        self._known = set(self._marks)

    def __bool__(self) -> bool:
        return bool(self._marks)

    def among(self, events: Sequence[Event]) -> list[Event]:
        return [event for event in events if _mark(event) in self._known]

    def at_start_of(self, events: Sequence[Event]) -> list[Event]:
        """Those that repeat the history's end, from a call to the answer after it, before something new.

        Anything less may well be the agent's own doing, done again.
        """
        marks = [_mark(event) for event in events[:-1][: len(self._marks)]]
        for size in range(len(marks), 1, -1):
            if marks[0] == self._marks[-size] and marks[:size] == self._marks[-size:]:
                has_call = any(isinstance(event, ToolCall) for event in events[:size])
                return list(events[:size]) if has_call and isinstance(events[size - 1], Entry) else []
        return []


def _mark(event: Event) -> tuple[Any, ...] | None:
    if isinstance(event, ToolCall):
        return event.name, event.id, jsontext.canonical(event.arguments)
    return None if is_from_user(event) else (event.role, event.text.strip())
