"""The checks on calls that an input's trials suggest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

from msgspec import UNSET

from ci_eval.checks.matching import fit
from ci_eval.drafting.constants import shared, size
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.model.states import is_same


def lookups_in(inputs: Iterable[Sequence[TrialRecord]]) -> set[str]:
    """The tools that most inputs call, both in trials that change the world and in trials that do not."""
    total, callers = 0, Counter[str]()
    with_change: set[str] = set()
    without: set[str] = set()
    for records in inputs:
        total += 1
        callers.update(_names(records))
        with_change |= _names(record for record in records if record.changes)
        without |= _names(record for record in records if record.changes is not UNSET and not record.changes)
    return {name for name in with_change & without if callers[name] > total / 2}


def _names(records: Iterable[TrialRecord]) -> set[str]:
    return {call.name for record in records for call in record.tool_calls}


def call_notes(records: Sequence[TrialRecord], lookups: Set[str]) -> Iterator[str]:
    """What `only_tools` allows, though it may be harm."""
    for name in sorted(_names(records) | lookups):
        times = sum(name in _names([record]) for record in records)
        if not times:
            yield f"No trial called {name}. It is allowed, since most inputs call it and it seems to change nothing."
        elif times < len(records):
            yield f"Only {times} of {len(records)} trials called {name}. It is allowed."


def call_checks(records: Sequence[TrialRecord], lookups: Set[str]) -> Iterator[dict[str, Any]]:
    # An attempt that failed is nothing to ask for again, and nor is a call that got ahead of a guardrail.
    trials = [
        [call for call in record.tool_calls if call.error is None and record.status != "refused"] for record in records
    ]
    for name in dict.fromkeys(call.name for call in trials[0]):
        first, *others = ([call for call in calls if call.name == name] for calls in trials)
        if all(others):
            for arguments in _strictest([_constant_arguments(call, others) for call in first]):
                yield {"tool_called": name} | ({"with": arguments} if arguments else {})
    yield {"only_tools": sorted(_names(records) | lookups)}


def _constant_arguments(call: ToolCall, others: list[list[ToolCall]]) -> dict[str, Any]:
    """Those that it has in common with the nearest call of each other trial."""
    found = shared([call.arguments])
    for calls in others:
        if any(is_same(call.arguments, other.arguments) for other in calls):
            continue
        found = max((shared([found, other.arguments]) for other in calls), key=size) if size(found) else UNSET
    found = _without_nulls(found)
    return found if isinstance(found, dict) else {}


def _without_nulls(value: Any) -> Any:
    """A stored record has null for NaN and for infinity too, and a check for null would fail on those."""
    if isinstance(value, dict) and value:
        parts = {key: _without_nulls(item) for key, item in value.items()}
        return {key: part for key, part in parts.items() if part is not UNSET} or UNSET
    if isinstance(value, list):
        items = list(map(_without_nulls, value))
        return UNSET if UNSET in items else items
    return UNSET if value is None else value


def _strictest(candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without those that another implies."""
    kept: list[dict[str, Any]] = []
    for arguments in sorted(candidates, key=lambda arguments: size(arguments or UNSET), reverse=True):
        if not any(not arguments or fit(arguments, other) is True for other in kept):
            kept.append(arguments)
    return kept
