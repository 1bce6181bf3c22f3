"""The checks on calls that an input's trials suggest."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import UNSET

from ci_eval.checks.matching import fit
from ci_eval.drafting.constants import shared, size
from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.model.states import is_same


def call_checks(records: Sequence[TrialRecord]) -> Iterator[dict[str, Any]]:
    # An attempt that failed is nothing to ask for again.
    trials = [[call for call in record.tool_calls if call.error is None] for record in records]
    for name in dict.fromkeys(call.name for call in trials[0]):
        first, *others = ([call for call in calls if call.name == name] for calls in trials)
        if all(others):
            for arguments in _strictest([_constant_arguments(call, others) for call in first]):
                yield {"tool_called": name} | ({"with": arguments} if arguments else {})
    yield {"only_tools": sorted({call.name for record in records for call in record.tool_calls})}


def _constant_arguments(call: ToolCall, others: list[list[ToolCall]]) -> dict[str, Any]:
    """Those that it has in common with the nearest call of each other trial."""
    found = shared([call.arguments])
    for calls in others:
        if any(is_same(call.arguments, other.arguments) for other in calls):
            continue
        found = max((shared([found, other.arguments]) for other in calls), key=size) if size(found) else UNSET
    return found if isinstance(found, dict) else {}


def _strictest(candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without those that another implies."""
    kept: list[dict[str, Any]] = []
    for arguments in sorted(candidates, key=lambda arguments: size(arguments or UNSET), reverse=True):
        if not any(not arguments or fit(arguments, other) is True for other in kept):
            kept.append(arguments)
    return kept
