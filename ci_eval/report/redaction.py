"""Masking secrets throughout a Report, before any renderer sees it."""

import re
from typing import Any

import msgspec

from ci_eval.model.results import Report, Trial
from ci_eval.model.run import Gap
from ci_eval.text import jsontext, masking

# Our own words, which must stay readable whatever someone's secret happens to be.
_FIXED = frozenset({"verdict", "status", "severity", "source", "change", "role", "input_hash", "gates_hash"})


def redact(report: Report) -> Report:
    """In place. Walking a case is slow, so only those whose JSON holds a clue are walked."""
    clues = _present([msgspec.json.encode(text)[1:-1] for text in masking.clues()], msgspec.json.encode(report))
    if clues:
        cases, report.cases = report.cases, []
        _masked(report)
        report.cases = cases
        for case in cases:
            encoded = msgspec.json.encode(case)
            if any(clue in encoded for clue in clues):
                _masked(case)
    return report


def _present(clues: list[bytes], data: bytes) -> list[bytes]:
    """Most clues end in _ or -, and one pass that stops at that character rules them all out."""
    for mark in b"_-":
        group = [clue for clue in clues if clue[-1] == mark]
        if not re.search(b"%c(?:%s)" % (mark, b"|".join(b"(?<=%s)" % re.escape(clue) for clue in group)), data):
            clues = [clue for clue in clues if clue not in group]
    return [clue for clue in clues if clue in data]


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        return masking.mask(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_masked, value))
    if isinstance(value, dict):
        return {masking.mask(key): _masked_data(item) for key, item in value.items()}
    if isinstance(value, Gap):
        return msgspec.structs.replace(value, reason=_masked(value.reason), part=_masked(value.part))
    if isinstance(value, msgspec.Struct):
        before = msgspec.json.encode(value.run) if isinstance(value, Trial) else None
        for name in value.__struct_fields__:
            if name not in _FIXED:
                setattr(value, name, _masked(getattr(value, name)))
        if isinstance(value, Trial) and msgspec.json.encode(value.run) != before:
            value.masked = True
    return value


def _masked_data(value: Any) -> Any:
    """In an agent's own data, a secret made of digits may have become a number."""
    if type(value) is int and masking.mask(text := jsontext.dump(value)) != text:
        return masking.MASK
    return [_masked_data(item) for item in value] if isinstance(value, list) else _masked(value)
