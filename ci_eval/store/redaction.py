"""Masking secrets throughout a Report, before any renderer sees it."""

from collections.abc import Container, Sequence
from itertools import compress
from typing import Any

import msgspec
from msgspec.structs import replace

from ci_eval.model.record import Gap
from ci_eval.model.results import CaseResult, CheckResult, Report, Trial
from ci_eval.store import shelf
from ci_eval.text import jsontext, masking

_ENCODER = msgspec.json.Encoder()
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


def redact(report: Report, encoder: "TrialEncoder | None" = None) -> Report:
    """In place. Walking a case is slow, so only those whose JSON holds a clue are walked."""
    clues = _Clues()
    cases, report.cases = report.cases, []
    is_suspect = clues.are_in(msgspec.json.encode(report))
    suspects = _suspects(cases, clues, encoder.done if encoder else ())
    if is_suspect or suspects:
        masking.keep(case.id for case in cases)
        masking.keep({check.label for case in cases for t in case.trials for check in t.checks if check.label})
        _masked(report)
    for case in suspects:
        _mask_case(case)
    report.cases = cases
    return report


def _suspects(cases: list[CaseResult], clues: "_Clues", done: Container[int]) -> list[CaseResult]:
    rests = [replace(case, trials=[trial for trial in case.trials if id(trial) not in done]) for case in cases]
    at_hand = list(map(shelf.is_at_hand, rests))
    are_those_clean = not clues.are_in(msgspec.json.encode(list(compress(rests, at_hand))))
    return [
        case
        for case, rest, is_at_hand in zip(cases, rests, at_hand, strict=True)
        if not (is_at_hand and are_those_clean) and clues.are_in(shelf.encode_case(rest))
    ]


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
    """Gives a line of JSON for each case id, number and trial, and masks the trial in place."""

    def __init__(self) -> None:
        # One value, since another thread may replace it.
        self._state: tuple[_Clues, dict[int, Trial]] = _Clues(), {}

    @property
    def done(self) -> Container[int]:
        """The ids of the trials that hold none of the secrets that are known now."""
        clues, done = self._state
        return () if clues.are_stale else done

    def __call__(self, entries: Sequence[tuple[str, int, Trial]]) -> bytes:
        if self._state[0].are_stale:
            self._state = _Clues(), {}
        (clues, done), lines = self._state, _ENCODER.encode_lines(entries)
        if clues.are_in(lines):
            for _, _, trial in entries:
                if len(entries) == 1 or clues.are_in(_ENCODER.encode(trial)):
                    _masked(trial)
            lines = _ENCODER.encode_lines(entries)
        for _, _, trial in entries:
            done[id(trial)] = trial
        return lines


class _Clues:
    """What JSON that holds a secret must hold."""

    def __init__(self) -> None:
        self._known = masking.known()
        self._clues = [msgspec.json.encode(text)[1:-1] for text in masking.clues()]

    @property
    def are_stale(self) -> bool:
        return self._known != masking.known()

    def are_in(self, data: bytes) -> bool:
        return any(clue in data for clue in self._clues)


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
