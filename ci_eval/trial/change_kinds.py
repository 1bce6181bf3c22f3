"""What a case's `changes` checks make of each change of state, so that a report can show the wrong ones first."""

from collections.abc import Sequence

from msgspec.structs import replace

from ci_eval.checks.base import Check
from ci_eval.checks.world import Changes
from ci_eval.model.record import StateNotes, TrialRecord

_WORST_FIRST = "wrong", "wanted", "ignored"


def with_change_kinds(record: TrialRecord, checks: Sequence[Check]) -> TrialRecord:
    if not record.changes:
        return record
    found = [kinds for check in checks if (kinds := _kinds(check, record))]
    kinds = [min(each, key=_WORST_FIRST.index) for each in zip(*found, strict=True)]
    if not kinds and not record.state_notes:
        return record
    return replace(record, state_notes=replace(record.state_notes or StateNotes(), kinds=kinds))


def _kinds(check: Check, record: TrialRecord) -> list[str]:
    """Of several that `any_of` allows, the one that came nearest."""
    found = [part.kinds_of(record) for part in check.parts() if isinstance(part, Changes)]
    return min(found, key=lambda kinds: kinds.count("wrong"), default=[])
