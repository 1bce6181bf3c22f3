"""How a world's state changed, and how much of that a report keeps."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import UNSET, UnsetType
from msgspec.json import encode
from msgspec.structs import replace

from ci_eval import limits
from ci_eval.model.record import Difference, Placed, StateNotes, TrialRecord

# A list this short changes as one value. In a longer one, such as a table, only the items that differ are listed.
_SHORT_LIST_BYTES = 4096
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
Keys = tuple[str, ...]


class Change(NamedTuple):
    keys: Keys
    before: Any
    after: Any
    turn: int | UnsetType = UNSET

    @property
    def path(self) -> str:
        return ".".join(self.keys)

    def parts(self) -> list["Change"]:
        """The changes one level down. There are none for a plain value, or for one that took another's place."""
        old, new = _members(self.before), _members(self.after)
        is_replaced = type(self.before) is not type(self.after) and self.after is not UNSET
        if is_replaced and (old or not new):
            return []
        keys = [key for key, value in old.items() if value == new.get(key, UNSET)]
        # Most of a table is unchanged, and one comparison of all those rows is much quicker than one of each.
        same = set(keys) if encode([old[key] for key in keys]) == encode([new[key] for key in keys]) else set()
        pairs = ((key, old.get(key, UNSET), new.get(key, UNSET)) for key in old | new if key not in same)
        return [Change((*self.keys, key), was, now, self.turn) for key, was, now in pairs if not is_same(was, now)]


def _members(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def is_same(first: Any, second: Any) -> bool:
    """To Python, true is 1."""
    if first != second or isinstance(first, bool) != isinstance(second, bool):
        return False
    if not isinstance(first, dict | list) or encode(first) == encode(second):
        return True
    return not Change((), first, second).parts()


def changes_between(before: Any, after: Any, *, by_item: bool = False) -> list[Change]:
    """With `by_item`, not even a short list changes as one value."""
    return [] if before is after or is_same(before, after) else list(_listed(Change((), before, after), by_item))


def _listed(change: Change, by_item: bool) -> Iterator[Change]:
    kinds = type(change.before), type(change.after)
    is_table = kinds == (list, list) and (by_item or not change.keys or len(encode(change[1:3])) > _SHORT_LIST_BYTES)
    if kinds == (dict, dict) or is_table:
        for part in change.parts():
            yield from _listed(part, by_item)
    else:
        yield change


def member(value: Any, key: str) -> Any:
    """UNSET if it has none."""
    if isinstance(value, list):
        return value[int(key)] if _INDEX.fullmatch(key) and int(key) < len(value) else UNSET
    return value.get(key, UNSET) if isinstance(value, dict) else UNSET


def values_at(value: Any, words: Sequence[str], above: Keys = ()) -> list[Placed]:
    """At a path that was cut at each dot. A key may hold dots itself, as a file's name does."""
    if value is UNSET or not words:
        return [] if value is UNSET else [(above, value)]
    keys = ((".".join(words[:end]), words[end:]) for end in range(1, len(words) + 1))
    return [found for key, rest in keys for found in values_at(member(value, key), rest, (*above, key))]


def with_states(
    record: TrialRecord, before: Any, after: Any, turn_of: Callable[[Keys], int] | None = None
) -> TrialRecord:
    changes = changes_between(before, after)
    is_ambiguous = any("." in key or not key for change in changes for key in change.keys)
    return replace(
        record,
        state=after,
        changes=[Difference(c.path, c.before, c.after, turn_of(c.keys) if turn_of else UNSET) for c in changes],
        state_notes=StateNotes(keys=[change.keys for change in changes]) if is_ambiguous else UNSET,
    )


def changes_of(record: TrialRecord) -> list[Change]:
    differences = record.changes or []
    keys = record.state_notes.keys if record.state_notes else []
    keys = keys or [tuple(difference.path.split(".")) if difference.path else () for difference in differences]
    return [Change(its_keys, d.before, d.after, d.turn) for its_keys, d in zip(keys, differences, strict=False)]


def as_stored(record: TrialRecord, paths: Iterable[str], *, is_whole: bool = True) -> TrialRecord:
    """Of a large state, only the values at the `paths` that checks name are kept, so they can be graded again."""
    if record.changes is UNSET:
        return record
    notes, state = replace(record.state_notes or StateNotes()), record.state
    if state is not UNSET and (not is_whole or len(encode(state)) > limits.STORED_STATE_BYTES):
        values = {path: values_at(state, path.split(".")) for path in paths}
        notes.values, state = values if len(encode(values)) <= limits.STORED_CHANGES_BYTES else {}, UNSET
    room, kept = limits.STORED_CHANGES_BYTES, []
    for index, change in enumerate(record.changes):
        if (size := len(encode(change))) <= room:
            room -= size
            kept.append(index)
    notes.keys, notes.left_out = notes.keys and [notes.keys[index] for index in kept], len(record.changes) - len(kept)
    notes.kinds = notes.kinds and [notes.kinds[index] for index in kept]
    changes = [record.changes[index] for index in kept]
    return replace(record, state=state, changes=changes, state_notes=UNSET if notes == StateNotes() else notes)
