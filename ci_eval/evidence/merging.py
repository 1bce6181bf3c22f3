"""Putting the events of two sources in one order, so that each message and call stands once."""

from collections import deque
from copy import copy
from typing import Any

from msgspec import UNSET

from ci_eval.evidence.pairing import AT_THE_TOOL, pairs
from ci_eval.formats.evidence import Event, Evidence, is_from_user
from ci_eval.model.record import DENIED, Entry, ToolCall
from ci_eval.text import jsontext

# The speaker of a model's text that the agent kept to itself, such as a draft that it then filtered.
INNER = "model"


def merged(known: Evidence, seen: Evidence) -> tuple[Event, ...]:
    if not (seen.events or seen.denied):
        return known.events
    # Copies, since what one source knows of a call is added to the other's.
    events = _interleaved(list(map(copy, known.events)), list(map(copy, seen.events)), has_response=known.has_response)
    for name, call_id in seen.denied:
        events = _with_denial(events, name, call_id)
    return tuple(events)


def _with_denial(events: list[Event], name: str, call_id: str | None) -> list[Event]:
    named = [e for e in events if isinstance(e, ToolCall) and e.name == name and (not call_id or e.id == call_id)]
    if not named:
        return [ToolCall(name, id=call_id, error=DENIED, source="hook"), *events]
    if call := next((call for call in named if call_id or call.error != DENIED), None):
        call.result, call.error, call.pending = None, DENIED, False
    return events


def _interleaved(known: list[Event], seen: list[Event], *, has_response: bool) -> list[Event]:
    """In the order seen. What only the response shows goes before the next thing that both show."""
    twins = _Twins(known, seen)
    opening = 0
    while opening < len(known) and is_from_user(known[opening]):
        opening += 1
    slots: dict[int, list[Event]] = {}
    unplaced: list[Event] = []
    for event in known[opening:]:
        unplaced.append(event)
        if (place := twins.take(event)) is not None:
            slots[place], unplaced = unplaced, []
    hides_loop = not any(isinstance(event, ToolCall) for event in known)
    events = known[:opening]
    for place, event in enumerate(seen):
        if place not in slots and isinstance(event, Entry) and event.is_said and has_response:
            # What a model says as it calls a tool is meant for the user, unless the response shows otherwise.
            is_narration = place + 1 < len(seen) and _is_asked_by_model(seen[place + 1])
            event.agent = None if is_narration and hides_loop else INNER
        events += slots.get(place, [event])
    return events + unplaced


def _is_asked_by_model(event: Event) -> bool:
    return isinstance(event, ToolCall) and event.source != "manual" and not event.is_direct


class _Twins:
    """Finds where an event of the response was observed."""

    def __init__(self, known: list[Event], seen: list[Event]) -> None:
        self._seen = seen
        places = {id(event): place for place, event in enumerate(seen)}
        paired = pairs(*([event for event in events if isinstance(event, ToolCall)] for events in (known, seen)))
        self._paired = {id(call): places[id(twin)] for call, twin in paired}
        self._taken = set(self._paired.values())
        self._places: dict[tuple[Any, ...], deque[int]] = {}
        # The top agent's events first, since a sub-agent may use the same ids and words.
        for place, event in sorted(enumerate(seen), key=lambda pair: bool(pair[1].agent)):
            if isinstance(event, Entry):
                keys = [(event.role, event.text.strip())]
            else:
                keys = [] if event.source == "manual" else [*_by_id(event), _by_arguments(event), (event.name,)]
            for key in keys:
                self._places.setdefault(key, deque()).append(place)

    def take(self, event: Event) -> int | None:
        if isinstance(event, Entry):
            return self._first((event.role, event.text.strip()))
        if (place := self._paired.get(id(event))) is not None:
            _join_at_the_tool(event, self._call_at(place))
            return place
        keys = *_by_id(event), (event.name,) if event.arguments is None else _by_arguments(event)
        place = next((place for key in keys if (place := self._first(key)) is not None), None)
        if place is None:
            place = self._asked_for(event)
        if place is not None:
            _join(event, self._call_at(place))
        return place

    def _call_at(self, place: int) -> ToolCall:
        call = self._seen[place]
        assert isinstance(call, ToolCall)
        return call

    def _asked_for(self, call: ToolCall) -> int | None:
        """A tool that records itself may add its defaults to what the model asked for, or leave some of that out."""
        for place in self._places.get((call.name,), ()) if call.source == "manual" else ():
            twin = self._seen[place]
            if place not in self._taken and isinstance(twin, ToolCall) and _agree(call.arguments, twin.arguments):
                call.arguments = twin.arguments | call.arguments
                self._taken.add(place)
                return place
        return None

    def _first(self, key: tuple[Any, ...]) -> int | None:
        places = self._places.get(key)
        while places:
            if (place := places.popleft()) not in self._taken:
                self._taken.add(place)
                return place
        return None


def _agree(first: Any, second: Any) -> bool:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return False
    return first.items() <= second.items() or second.items() <= first.items()


def _join(call: ToolCall, twin: ToolCall) -> None:
    if twin.source == "observed":
        call.result = twin.result if call.result is None and call.error is None else call.result
        # Its place among the others is now known.
        call.source = "observed" if call.source == "manual" else call.source
    call.error = twin.error if call.error is None else call.error
    is_as_run = twin.source == "hook" and twin.unproved != "ran" and isinstance(twin.arguments, dict)
    call.arguments = twin.arguments if call.arguments is None or is_as_run else call.arguments
    call.step, call.faked, call.alias = twin.step, call.faked or twin.faked, call.alias or twin.alias
    # That a result was sent back is weighed later, against what hooks know.
    if twin.source != "observed" or not twin.unproved:
        call.unproved = min(call.unproved, twin.unproved, key=[UNSET, "success", "ran"].index)


def _join_at_the_tool(call: ToolCall, twin: ToolCall) -> None:
    """One saw how the tool ran and ended. The other knows what the model asked for, and when."""
    ran, asked = map(copy, (call, twin) if call.source in AT_THE_TOOL else (twin, call))
    call.name, call.alias = asked.name, next((n for n in (*ran.names, *asked.names) if n != asked.name), UNSET)
    call.id, call.agent, call.faked = asked.id or ran.id, asked.agent or ran.agent, ran.faked or asked.faked
    call.step = ran.step if asked.step is UNSET else asked.step
    call.source = ran.source
    are_objects = isinstance(asked.arguments, dict) and isinstance(ran.arguments, dict)
    call.arguments = asked.arguments | ran.arguments if are_objects else ran.arguments
    call.result = asked.result if ran.result is None and ran.unproved else ran.result
    # A framework may find fault with what the tool gave.
    call.error, call.unproved = asked.error if ran.error is None else ran.error, ran.unproved


def _by_id(call: ToolCall) -> list[tuple[Any, ...]]:
    return [(call.name, "id", call.id)] if call.id else []


def _by_arguments(call: ToolCall) -> tuple[Any, ...]:
    return call.name, "arguments", jsontext.canonical(call.arguments)
