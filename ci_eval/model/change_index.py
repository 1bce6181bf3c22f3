"""Finding the changes at a path without going through them all, since a check may name thousands of paths."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import UNSET

from ci_eval.model.states import Change, Keys, is_same, member


class ChangeIndex:
    def __init__(self, changes: Sequence[Change]) -> None:
        self._by_keys = {change.keys: change for change in changes}
        self._by_path: dict[str | None, list[Change]] = defaultdict(list)
        self._beneath: dict[Keys, list[Change]] = defaultdict(list)
        for change in changes:
            self._by_path[change.path if change.keys else None].append(change)
            for end in range(len(change.keys)):
                self._beneath[change.keys[:end]].append(change)

    def reaching(self, path: str) -> Iterator[tuple[Change, list[str]]]:
        """The changes at this path or above it, each with the rest of the path."""
        words = path.split(".")
        for end in range(len(words) + 1):
            for change in self._by_path.get(".".join(words[:end]) if end else None, ()):
                # A change to the text of a.py says nothing of a.py.bak.
                holds_more = isinstance(change.before, dict | list) or isinstance(change.after, dict | list)
                if holds_more or end in (0, len(words)):
                    yield change, words[end:]

    def within(self, keys: Keys) -> list[Change]:
        """How the value at these keys changed."""
        for end in range(len(keys) + 1):
            if change := self._by_keys.get(keys[:end]):
                before, after = change.before, change.after
                for key in keys[end:]:
                    before, after = member(before, key), member(after, key)
                return [] if before is not UNSET and is_same(before, after) else [Change(keys, before, after)]
        return self._beneath.get(keys, [])
