"""Masking secrets throughout a record, a trial or a report."""

import functools
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from ci_eval.model.results import CheckResult, Trial
from ci_eval.text import jsontext, masking

T = TypeVar("T")

# Our own words, which must stay readable whatever someone's secret happens to be.
_FIXED = {"verdict", "status", "severity", "source", "change", "role", "kind", "key"}
_FIXED |= {"input_hash", "gates_hash", "signature", "cut_from", "edits"}


def may_hold_secret(json: bytes) -> bool:
    """Walking a value is slow, so it is done only if its JSON has a clue."""
    return any(clue in json for clue in _as_json(tuple(masking.clues())))


@functools.lru_cache(maxsize=1)
def _as_json(clues: tuple[str, ...]) -> list[bytes]:
    return [msgspec.json.encode(text)[1:-1] for text in clues]


def masked_trial(trial: Trial) -> Trial:
    if any(masking.mask(answer.body) != answer.body for answer in trial.answers):
        trial = replace(trial, answers=[], answered=None)
    clean = masked(trial)
    return replace(clean, masked=trial.masked or msgspec.json.encode(clean.run) != msgspec.json.encode(trial.run))


def masked(value: T) -> T:
    clean: Any = value
    if isinstance(value, str):
        clean = masking.mask(value)
    elif isinstance(value, list | tuple):
        clean = type(value)(map(masked, value))
    elif isinstance(value, dict):
        clean = {masking.mask(key): _masked_data(item) for key, item in value.items()}
    elif isinstance(value, msgspec.Struct):
        # A check's name is ours too.
        fixed = _FIXED | {"name"} if isinstance(value, CheckResult) else _FIXED
        clean = replace(value, **{n: masked(getattr(value, n)) for n in value.__struct_fields__ if n not in fixed})
    return clean  # type: ignore[no-any-return]


def _masked_data(value: Any) -> Any:
    """In an agent's own data, a secret made of digits may have become a number."""
    if type(value) is int and masking.mask(text := jsontext.dump(value)) != text:
        return masking.MASK
    return [_masked_data(item) for item in value] if isinstance(value, list) else masked(value)
