"""The `changes` check that an input's trials suggest."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import UNSET

from ci_eval.drafting.constants import is_fixed
from ci_eval.model.record import TrialRecord
from ci_eval.model.states import Change, Keys, changes_of, is_same


def changes_check(records: Sequence[TrialRecord]) -> dict[str, Any]:
    """What changed alike in every trial is expected, and what changed otherwise is ignored."""
    found = list(_compared([changes_of(record) for record in records]))
    expected = {".".join(keys): value for keys, value in found if value is not UNSET}
    ignored = sorted({".".join(keys) for keys, value in found if value is UNSET})
    state = records[0].state
    if not expected and isinstance(state, dict) and state and all({key, f"{key}.*"} & {*ignored} for key in state):
        ignored = ["*"]
    return {"changes": expected} | ({"ignore": ignored} if ignored else {})


def _compared(trials: list[list[Change]]) -> Iterator[tuple[Keys, Any]]:
    """Each path with its new value, which is UNSET if that varies."""
    by_keys: dict[Keys, list[Change]] = {}
    for changes in trials:
        for change in changes:
            by_keys.setdefault(change.keys, []).append(change)
    lone = {keys for keys, same in by_keys.items() if len(same) < len(trials) and _is_added_once(same)}
    # Every trial added something there under a name of its own, such as a new order's id.
    fresh = set.intersection(*({c.keys[:-1] for c in changes if c.keys in lone} for changes in trials))
    for keys, same in by_keys.items():
        first = same[0]
        if (keys in lone and keys[:-1] in fresh) or not is_fixed(list(keys)):
            yield (*keys[:-1], "*"), UNSET
        elif len(same) < len(trials):
            yield keys, UNSET
        elif all(change.after is UNSET for change in same):
            yield keys, {"$absent": True}
        elif all(is_same(first.after, change.after) for change in same) and is_fixed(first.after):
            yield keys, first.after
        elif all(parts := [change.parts() for change in same]):
            yield from _compared(parts)
        else:
            yield keys, UNSET


def _is_added_once(changes: list[Change]) -> bool:
    return len(changes) == 1 and changes[0].before is UNSET
