"""Masking secrets throughout a Report, before any renderer sees it."""

import re
from itertools import repeat
from typing import Any

import msgspec

from ci_eval.model.results import CaseResult, CheckResult, Report, Trial
from ci_eval.model.run import Gap
from ci_eval.report import shelf
from ci_eval.text import jsontext, masking

# Our own words, which must stay readable whatever someone's secret happens to be.
_FIXED = frozenset(
    {
        "verdict",
        "status",
        "severity",
        "source",
        "change",
        "role",
        "input_hash",
        "gates_hash",
        "signature",
        "cut_from",
        "edits",
        "key",
    }
)


def redact(report: Report) -> Report:
    """In place. Walking a case is slow, so only those whose JSON holds a clue are walked."""
    clues = _Clues()
    cases, report.cases = report.cases, []
    is_suspect = clues.are_in(msgspec.json.encode(report))
    suspects = _suspects(cases, clues)
    if is_suspect or suspects:
        masking.keep(case.id for case in cases)
        masking.keep({check.label for case in cases for t in case.trials for check in t.checks if check.label})
        _masked(report)
    for case in suspects:
        _mask_case(case)
    report.cases = cases
    return report


def _suspects(cases: list[CaseResult], clues: "_Clues") -> list[CaseResult]:
    small = list(filter(shelf.is_at_hand, cases))
    are_small_clean = not clues.are_in(msgspec.json.encode(small))
    if are_small_clean and len(small) == len(cases):
        return []
    return [c for c in cases if not (are_small_clean and shelf.is_at_hand(c)) and clues.are_in(shelf.encode_case(c))]


def _mask_case(case: CaseResult) -> None:
    case.trials = [trial.whole for trial in case.trials]
    if case.before:
        case.before.run = case.before.full
    _masked(case)
    for trial in case.trials:
        shelf.put(trial)
    if case.before:
        shelf.put_before(case.before)


class TrialEncoder:
    """Gives a trial's JSON, and masks the trial in place."""

    def __init__(self) -> None:
        self._clues = _Clues()

    def __call__(self, trial: Trial) -> bytes:
        if self._clues.are_stale:
            self._clues = _Clues()
        data = msgspec.json.encode(trial)
        return msgspec.json.encode(_masked(trial)) if self._clues.are_in(data) else data


class _Clues:
    """What JSON that holds a secret must hold."""

    def __init__(self) -> None:
        self._known = masking.known()
        clues = [msgspec.json.encode(text)[1:-1] for text in masking.clues()]
        # Most clues end in _ - or =, and one pass that stops at that character rules them all out.
        groups = {mark: [clue for clue in clues if clue[-1] == mark] for mark in b"_-="}
        self._patterns = [
            re.compile(b"%c(?:%s)" % (mark, b"|".join(b"(?<=%s)" % re.escape(clue) for clue in group)))
            for mark, group in groups.items()
        ]
        self._others = [clue for clue in clues if clue[-1] not in groups]

    @property
    def are_stale(self) -> bool:
        return self._known != masking.known()

    def are_in(self, data: bytes) -> bool:
        return any(map(data.__contains__, self._others)) or any(map(re.Pattern.search, self._patterns, repeat(data)))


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
        if isinstance(value, Trial) and any(masking.mask(answer.body) != answer.body for answer in value.answers):
            value.answers, value.answered = [], None
        for name in value.__struct_fields__:
            # A check's name is ours too.
            if name not in _FIXED and not (name == "name" and isinstance(value, CheckResult)):
                setattr(value, name, _masked(getattr(value, name)))
        if isinstance(value, Trial) and msgspec.json.encode(value.run) != before:
            value.masked = True
    return value


def _masked_data(value: Any) -> Any:
    """In an agent's own data, a secret made of digits may have become a number."""
    if type(value) is int and masking.mask(text := jsontext.dump(value)) != text:
        return masking.MASK
    return [_masked_data(item) for item in value] if isinstance(value, list) else _masked(value)
