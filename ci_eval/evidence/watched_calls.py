"""The calls to the functions in `tools`, among a turn's other observations."""

from collections.abc import Sequence

from msgspec import UNSET

from ci_eval.evidence.observations import Called, Returned
from ci_eval.evidence.pairing import agree, pairs
from ci_eval.formats.evidence import Event
from ci_eval.model.record import ToolCall


class WatchedCalls:
    def __init__(self) -> None:
        self._running: dict[str, tuple[ToolCall, str]] = {}
        # Each call that began while a framework was running calls, and those.
        self._within: list[tuple[ToolCall, Sequence[ToolCall]]] = []

    @property
    def running(self) -> list[ToolCall]:
        return [call for call, _ in self._running.values()]

    def begin(self, seen: Called, hooked: Sequence[ToolCall]) -> ToolCall | None:
        """A wrapper and the function inside it may share a name, and are then one call."""
        name, *others = seen.names
        call = ToolCall(name, seen.arguments, source="function", alias=others[0] if others else UNSET)
        if any(o.name == name and place != seen.place and agree(call, o) for o, place in self._running.values()):
            return None
        call.unproved, call.during = "success", tuple(other.name for other in self.running) or UNSET
        self._running[seen.key] = call, seen.place
        self._within += [(call, hooked)] if hooked else []
        return call

    def end(self, seen: Returned) -> None:
        if seen.key in self._running:
            call, _ = self._running.pop(seen.key)
            call.result, call.error = (None, str(seen.value)) if seen.failed else (seen.value, None)
            call.unproved = "success" if seen.failed is None else UNSET

    def each_once(self, events: Sequence[Event]) -> list[Event]:
        """A hook knows more of a call than its function does, and the function more than a record made by hand."""
        taken: set[int] = set()
        dropped: set[int] = set()
        for call, hooked in self._within:
            # A framework pauses a call by an exception, which is no failure.
            paused = [(call, other) for other in hooked if other.pending and other.name in call.names]
            for _, twin in pairs([call], [other for other in hooked if id(other) not in taken]) or paused[:1]:
                twin.alias = next((name for name in call.names if name != twin.name), twin.alias)
                twin.faked = twin.faked or call.faked
                taken.add(id(twin))
                dropped.add(id(call))
        calls = [event for event in events if isinstance(event, ToolCall) and id(event) not in dropped]
        by_hand = [call for call in calls if call.source == "manual"]
        for record, call in pairs(by_hand, [call for call in calls if call.source == "function"]):
            call.alias = record.name if record.name not in call.names else call.alias
            call.error = record.error if call.error is None else call.error
            dropped.add(id(record))
        return [event for event in events if id(event) not in dropped]
