"""Which call of one source is which of another, where one of them saw it at the tool itself.

On its way there, a call may gain defaults, lose nulls, have its values converted, and meet a function of another name.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from ci_eval.evidence.tool_names import name_fit
from ci_eval.model.record import ToolCall
from ci_eval.text import jsontext

AT_THE_TOOL = "function", "mcp"
# Among this many calls that are still unpaired, a call looks for its twin.
_REACH = 200
# How many letters of a result are compared.
_OPENING = 500
# What frameworks put before one.
_LABELS = "", "result", "output", "observation", "content", "text", "typetexttext"


def pairs(ours: Sequence[ToolCall], theirs: Sequence[ToolCall]) -> list[tuple[ToolCall, ToolCall]]:
    """The surest pairs are made first."""
    reached = {name for call in (*ours, *theirs) if call.source in AT_THE_TOOL for name in call.names}
    if not reached:
        return []

    def is_renamed(one: ToolCall, other: ToolCall) -> bool:
        is_stranger = reached.isdisjoint(one.names) or reached.isdisjoint(other.names)
        return is_stranger and agree(one, other, needs_a_sign=True) and _end_alike(one, other, wholly=True)

    tests: list[Callable[[ToolCall, ToolCall], bool]] = [
        lambda one, other: _is_same_tool(one, other) and agree(one, other) and _end_alike(one, other),
        lambda one, other: _is_same_tool(one, other) and agree(one, other),
        is_renamed,
        # The agent may have rewritten the arguments.
        lambda one, other: _is_same_tool(one, other) and _end_alike(one, other, wholly=True),
    ]
    # An id settles it.
    shared = set.intersection(*({(call.name, call.id) for call in calls if call.id} for calls in (ours, theirs)))
    left = [call for call in ours if (call.name, call.id) not in shared]
    right = {id(call): call for call in theirs if (call.name, call.id) not in shared}
    found: list[tuple[ToolCall, ToolCall]] = []
    for test in tests:
        unpaired = []
        for call in left:
            near = islice(right.values(), _REACH)
            if twin := next((other for other in near if _may_pair(call, other) and test(call, other)), None):
                found.append((call, right.pop(id(twin))))
            else:
                unpaired.append(call)
        left = unpaired
    return found


def _may_pair(one: ToolCall, other: ToolCall) -> bool:
    is_held = one.never_ran or other.never_ran or one.pending or other.pending
    return one.source != other.source and (one.source in AT_THE_TOOL or other.source in AT_THE_TOOL) and not is_held


def _is_same_tool(one: ToolCall, other: ToolCall) -> bool:
    return any(name_fit(ours, theirs) for ours in one.names for theirs in other.names)


def agree(one: ToolCall, other: ToolCall, *, needs_a_sign: bool = False) -> bool:
    """With `needs_a_sign`, it is not enough that they have no argument in common, unless one has none."""
    first, second = one.arguments, other.arguments
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return first is None or second is None
    if needs_a_sign and first and second and first.keys().isdisjoint(second):
        return False
    return _is_alike(first, second)


def _is_alike(first: Any, second: Any) -> bool:
    if first == second or first is None or second is None:
        return True
    first, second = jsontext.opened(first), jsontext.opened(second)
    if isinstance(first, dict) and isinstance(second, dict):
        return all(_is_alike(first[key], second[key]) for key in first.keys() & second.keys())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_is_alike, first, second))
    return bool(_as_number(first) == _as_number(second))


def _as_number(value: Any) -> Any:
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return {"true": True, "false": False}.get(value.lower(), value)


def _end_alike(one: ToolCall, other: ToolCall, *, wholly: bool = False) -> bool:
    """A framework may wrap the result or the error that it sends back, or print it as Python does."""
    if one.error is not None and other.error is not None and not wholly:
        return True
    ran, asked = (one, other) if one.source in AT_THE_TOOL else (other, one)
    if asked.result is None and asked.error is None:
        return False
    sent = _letters(asked.result if asked.error is None else asked.error)
    if ran.error is not None:
        return _letters(ran.error.partition(": ")[2] or ran.error)[:_OPENING] in sent
    if not sent:
        return not ran.result
    before, found, after = sent.partition(_letters(ran.result)[:_OPENING] or "null")
    # A short result, such as true, stands in many a longer one.
    is_whole = before in _LABELS and (not after or len(found) == _OPENING)
    return bool(found) and (is_whole or not wholly)


def _letters(value: Any) -> str:
    text = jsontext.as_text(jsontext.opened(value))[:2000].casefold().replace("none", "null")
    return "".join(filter(str.isalnum, text))
