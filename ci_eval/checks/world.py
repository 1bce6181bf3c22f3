"""Checks on what the agent left behind."""

import re
from collections.abc import Callable, Container, Iterator
from functools import cached_property
from typing import Annotated, Any

from msgspec import UNSET

from ci_eval.checks.base import PASS, Check, Graders, Outcome, fail, require_no_gap
from ci_eval.checks.matching import MATCHER, Operators, fit, written
from ci_eval.errors import CannotTell
from ci_eval.model.change_index import ChangeIndex
from ci_eval.model.record import Placed, TrialRecord
from ci_eval.model.states import Change, Keys, changes_of, member, values_at
from ci_eval.syntax.shapes import NAME, Invalid, map_of, one_or_more, plain
from ci_eval.text.wording import clip, contrast, count, quote

_REMOVED = Operators({"$absent": True})
_MOST_LISTED = 10
# A key may hold dots, so keys are joined with this for `ignore` to match.
_JOINT = "\0"
_WILDCARDS = {"**.": f"(?:.*[.{_JOINT}])?", "**": ".*", "*": f"[^{_JOINT}]*", ".": f"[.{_JOINT}]"}


def _read_value(node: Any) -> Any:
    if isinstance(node, dict) and "$absent" in node:
        if plain(node) != {"$absent": True}:
            raise Invalid("write {$absent: true} alone, to expect a removal")
        return _REMOVED
    return MATCHER.read(node)


class Changes(Check):
    """Each path of the state has changed to this value, and nothing else differs from the start."""

    kind = "changes"
    value: Annotated[dict[str, Any], map_of(MATCHER._replace(read=_read_value))]
    ignore: Annotated[list[str], one_or_more(NAME), "Paths that may change. * stands for a key, or part of one."] = []

    @property
    def needs_state(self) -> bool:
        return True

    @property
    def forbids(self) -> bool:
        return not self.value

    def validate(self) -> None:
        if not self.value and {"*", "**"}.intersection(self.ignore):
            raise Invalid("cannot fail, since it ignores everything")

    @cached_property
    def _ignored(self) -> re.Pattern[str]:
        globs = (
            "".join(_WILDCARDS.get(part) or re.escape(part) for part in re.split(r"(\*\*\.?|[*.])", glob))
            for glob in self.ignore
        )
        return re.compile(f"(?s)(?:{'|'.join(globs) or '(?!)'})(?:{_JOINT}|\\Z)")

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if record.changes is UNSET:
            raise CannotTell("The world's state was not read in this trial.")
        changes = ChangeIndex(changes_of(record))
        is_partial = bool(record.state_notes and record.state_notes.left_out)
        missing, unknown, unchanged = [], [], []
        for path, wanted in self.value.items():
            found = _afterwards(record, changes, path)
            if found is None or (is_partial and wanted is _REMOVED and not found):
                unknown.append(path)
            elif lines := self._missing(path, wanted, found):
                missing += lines
            elif not self._has_changed(path, wanted, found, changes):
                unchanged.append(path)
        if failure := self._failure(record, missing):
            return failure
        if unknown or is_partial:
            raise CannotTell(
                f"Cannot tell. The stored record leaves out {quote(unknown[0]) if unknown else 'changes'}."
            )
        require_no_gap(record, "changes")
        if unchanged:
            raise CannotTell(_no_evidence(unchanged, self.value[unchanged[0]]))
        return PASS

    def harm_in(self, record: TrialRecord) -> Outcome | None:
        """The failure that a trial has earned even if it was cut short: a change that is neither listed nor ignored."""
        return self._failure(record, [])

    def kinds_of(self, record: TrialRecord) -> list[str]:
        """Whether each of the record's changes is "wrong", "wanted" or "ignored"."""
        changes = changes_of(record)
        index = ChangeIndex(changes)
        wanted: set[Keys] = set()
        wrong = {change.keys for change in self._apart(changes) if self._unexpected(change, self.value)}
        for path, value in self.value.items():
            found = _afterwards(record, index, path)
            has_missed = found is not None and bool(self._missing(path, value, found))
            for change, _ in index.reaching(path):
                (wrong if has_missed else wanted).add(change.keys)
            for keys, _ in found or ():
                for change in index.within(keys):
                    if has_missed and self._is_mismatch(change, keys, value):
                        wrong.add(change.keys)
                    elif self._is_evidence(change, keys, value):
                        wanted.add(change.keys)
        return ["wrong" if c.keys in wrong else "wanted" if c.keys in wanted else "ignored" for c in changes]

    def _is_mismatch(self, change: Change, keys: Keys, wanted: Any) -> bool:
        """Of a change within the value at `keys`, which is not as wanted."""
        for key in change.keys[len(keys) :]:
            if not isinstance(wanted, dict | list):
                return not self._is_ignored(change.keys)
            wanted = member(wanted, key)
        if wanted is UNSET:
            return change.after is not UNSET and not self._is_ignored(change.keys)
        return any(self._mismatches(change.keys, wanted, change.after))

    def _failure(self, record: TrialRecord, missing: list[str]) -> Outcome | None:
        changes = self._apart(changes_of(record))
        unexpected = [found for change in changes for found in self._unexpected(change, self.value)]
        lines = _listed("Missing", missing, str) + _listed("Unexpected", unexpected, _shown)
        return fail("\n".join(["The state did not change as expected.", *lines])) if lines else None

    def _has_changed(self, path: str, wanted: Any, found: list[Placed], changes: ChangeIndex) -> bool:
        if wanted is _REMOVED:
            return any(values_at(change.before, rest) for change, rest in changes.reaching(path))
        return any(self._is_evidence(change, keys, wanted) for keys, _ in found for change in changes.within(keys))

    def _is_evidence(self, change: Change, keys: Keys, wanted: Any) -> bool:
        """Of a change within the value at `keys`. A new timestamp that is ignored shows nothing of the rest."""
        if not isinstance(wanted, dict | list):
            return (wanted is not UNSET and self._is_ignored(keys)) or bool(self._unexpected(change, ()))
        if len(change.keys) > len(keys):
            key = change.keys[len(keys)]
            return self._is_evidence(change, (*keys, key), member(wanted, key))
        is_new = type(change.before) is not type(change.after)
        return is_new or any(self._is_evidence(part, keys, wanted) for part in change.parts())

    def _is_ignored(self, keys: Keys) -> bool:
        return bool(self._ignored.match(_JOINT.join(keys)))

    def _apart(self, changes: list[Change]) -> list[Change]:
        """Without the executable bit of a file that came, went or is ignored, and the staging of one that changed."""
        whole = {change.keys for change in changes if change.before is UNSET or change.after is UNSET}
        changed = {change.keys for change in changes}

        def goes_with_file(keys: Keys) -> bool:
            if keys[:2] == ("git", "staged"):
                return ("files", *keys[2:]) in changed or self._is_ignored(("files", *keys[2:]))
            file = ("files", *keys[1:])
            return len(keys) == 2 and keys[0] == "executable" and (file in whole or self._is_ignored(file))

        return [change for change in changes if not goes_with_file(change.keys)]

    def _unexpected(self, change: Change, named: Container[str]) -> list[Change]:
        keys = change.keys
        if self._is_ignored(keys) or any(".".join(keys[: end + 1]) in named for end in range(len(keys))):
            return []
        parts = change.parts()
        if change.after is UNSET:
            # To expect the removal of a row is not to expect that of its table.
            return [] if parts and not any(self._unexpected(part, ()) for part in parts) else [change]
        found = [unexpected for part in parts for unexpected in self._unexpected(part, named)]
        # A record that was added whole reads better as one change.
        return [change] if not parts or (found == parts and change.before is UNSET) else found

    def _missing(self, path: str, wanted: Any, found: list[Placed]) -> list[str]:
        if wanted is _REMOVED:
            return [f"{path} should be removed, but is {contrast(UNSET, found[0][1], 200, path)[1]}"] if found else []
        if not found:
            return [f"{path} should be {quote(written(wanted), 200)}, but is not there"]
        return [line for keys, actual in found for line in self._mismatches(keys, wanted, actual)]

    def _mismatches(self, keys: Keys, wanted: Any, actual: Any) -> Iterator[str]:
        """Each named by its own path, since one field of a record is easily overlooked."""
        if isinstance(wanted, dict) and isinstance(actual, dict):
            for key in wanted | actual:
                if key in wanted or not self._is_ignored((*keys, key)):
                    yield from self._mismatches((*keys, key), wanted.get(key, UNSET), actual.get(key, UNSET))
        elif isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
            for index, pair in enumerate(zip(wanted, actual, strict=True)):
                yield from self._mismatches((*keys, str(index)), *pair)
        elif wanted is UNSET or actual is UNSET or not _fits(wanted, actual):
            should, does = contrast(written(wanted), actual, 200, ".".join(keys))
            yield f"{'.'.join(keys)} should be {should}, but is {does}"


def _fits(wanted: Any, actual: Any) -> bool:
    """Whole. But a record that `$not` rules out must not get through by having more keys."""
    return all(fit(wanted, actual, extra_keys=extra_keys) is True for extra_keys in (False, True))


def _no_evidence(paths: list[str], wanted: Any) -> str:
    was = "was not there at the start" if wanted is _REMOVED else "had that value at the start"
    others = f" Nor did {count(len(paths) - 1, 'other path')} change." if paths[1:] else ""
    return (
        f"Cannot tell. {clip(paths[0], 200)} {was}, so it shows nothing that the agent did.{others} "
        "Reset it in the world's `setup`. To check a value that need not change, use `json_path` with `of: state`."
    )


def _afterwards(record: TrialRecord, changes: ChangeIndex, path: str) -> list[Placed] | None:
    """The value at the path, if there is one. None if a stored record no longer shows it."""
    if record.state is not UNSET:
        return values_at(record.state, path.split("."))
    if record.state_notes and path in record.state_notes.values:
        return record.state_notes.values[path]
    if reaching := list(changes.reaching(path)):
        return [found for change, rest in reaching for found in values_at(change.after, rest, change.keys)]
    return None


def _shown(change: Change) -> str:
    sides = contrast(change.before, change.after, 200, change.path)
    turn = f" (turn {change.turn})" if change.turn else ""
    return f"{clip(change.path, 200) or 'the state'}: {' → '.join(sides)}{turn}"


def _listed(title: str, items: list[Any], show: Callable[[Any], str]) -> list[str]:
    more = [f"and {len(items) - _MOST_LISTED:,} more"] if items[_MOST_LISTED:] else []
    return [f"{title}: {item}" for item in [*map(show, items[:_MOST_LISTED]), *more]]
