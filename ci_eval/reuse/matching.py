"""Whether a request's values may stand for a stored one's. A wrong match would be a false pass."""

import re
from collections.abc import Collection

from ci_eval.model.answers import Answer
from ci_eval.reuse import values
from ci_eval.reuse.requests import Request
from ci_eval.reuse.values import Value, digest


class Pairs:
    """Which of this trial's values stands for which of the stored trial's. `fresh` has the ids that may differ."""

    def __init__(self, fresh: Collection[str]) -> None:
        self._fresh = fresh
        # Ids are paired one to one, by their digests.
        self._new: dict[str, str] = {}
        self._old: dict[str, str] = {}
        # By the digest of a stored value, the text that a stored answer gives in its place.
        self.replacements: dict[str, str] = {}
        self.replaced_now = False

    def misfit(self, stored: Answer, asked: Request) -> tuple[Value, Value] | None:
        """For two requests with one key: the first stored value that the new one may not stand for, and that."""
        olds, new_of, old_of = values.read(stored.values), dict(self._new), dict(self._old)
        if stored.is_current and len(olds) != len(asked.values):
            return Value("", ""), Value("", "")
        for old, new in zip(olds, asked.values, strict=False):
            is_paired = old.kind not in values.IDS or (
                new_of.setdefault(old.text, new.text) == new.text and old_of.setdefault(new.text, old.text) == old.text
            )
            if not is_paired or not self._fits(old, new):
                return old, new
        return None

    def _fits(self, old: Value, new: Value) -> bool:
        if old.kind == "credential":
            return not set(old.text.split()).isdisjoint(new.text.split())
        if old.kind == new.kind and old.kind in ("now", "ignored"):
            return old.order == new.order or "" in (old.order, new.order)
        is_of_its_shape = new.kind in values.IDS and (old.kind == "id" or new.kind != "id")
        return _digest_of(old) == _digest_of(new) or (old.text in self._fresh and is_of_its_shape)

    def add(self, stored: Answer, asked: Request) -> None:
        """Once they have matched."""
        for old, new, text in zip(values.read(stored.values), asked.values, asked.texts, strict=False):
            if old.kind in values.IDS:
                self._new[old.text], self._old[new.text] = new.text, old.text
            if old.kind == "credential" or _digest_of(old) == _digest_of(new):
                continue
            self.replacements[_digest_of(old)] = text
            if old.kind == "now":
                self.replaced_now = True
                # An answer may repeat only the day.
                old_day, new_day = (re.match(r"\d{4}-\d\d-\d\d", each) for each in (old.text, text))
                self.replacements |= {digest(old_day[0]): new_day[0]} if old_day and new_day else {}


def _digest_of(value: Value) -> str:
    return digest(value.text) if value.kind == "now" else value.text
