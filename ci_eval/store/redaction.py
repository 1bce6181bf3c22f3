"""Masking secrets throughout a record, a trial or a report."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from ci_eval.model.answers import Answer, without_marks
from ci_eval.model.record import Difference, TrialRecord
from ci_eval.model.results import CheckResult, Trial
from ci_eval.text import attachments, jsontext, masking, secret_keys

T = TypeVar("T")

# Our own words, which must stay readable whatever someone's secret happens to be.
_FIXED = {"verdict", "status", "severity", "source", "change", "role", "kind", "key"}
_FIXED |= {"unproved", "input_hash", "gates_hash", "hook_hashes", "signature", "cut_from", "edits", "part_hashes"}


def may_hold_secret(json: bytes) -> bool:
    """Walking a value is slow, so it is done only if its JSON has a clue."""
    text = json.decode()
    return masking.has_clue(text) or attachments.has_any(text)


def with_masked_answers(trial: Trial) -> Trial:
    """They were masked as they were made, so only a secret that has become known since is looked for."""
    if any(masking.holds_known(without_marks(answer.body)) for answer in trial.answers):
        return replace(trial, answers=[], answered=None)
    return replace(trial, answers=list(map(_with_masked_request, trial.answers)))


def _with_masked_request(answer: Answer) -> Answer:
    # An earlier release may have stored a credential.
    is_clean = answer.is_current and not masking.holds_known(answer.request)
    return answer if is_clean else replace(answer, request=masking.mask(answer.request))


def masked_trial(trial: Trial) -> Trial:
    """But for its answers."""
    answers = trial.answers
    trial = replace(trial, run=_with_short_inputs(trial.run), answers=[])
    clean = masked(trial)
    is_masked = trial.masked or msgspec.json.encode(clean.run) != msgspec.json.encode(trial.run)
    return replace(clean, masked=is_masked, answers=answers)


def _with_short_inputs(record: TrialRecord) -> TrialRecord:
    """The case still has its attachments, so the record can be graded again without them."""
    transcript = (_changed(e, attachments.shortened) if e.role == "user" else e for e in record.transcript)
    input, turns = _changed(record.input, attachments.shortened), map(_with_short_inputs, record.turns)
    return replace(record, input=input, transcript=tuple(transcript), turns=tuple(turns))


def masked(value: T) -> T:
    # Most of a large record's texts are keys, which it repeats.
    return _changed(value, cache(_masked_text))


def _masked_text(text: str, key: str) -> str:
    return masking.MASK if secret_keys.is_secret(key, text) else masking.mask(attachments.shortened(text, key))


def _changed(value: T, change: Callable[[str, str], str], key: str = "") -> T:
    """`change` is given each text, and the key that it stands under if that is the agent's own."""
    clean: Any = value
    if isinstance(value, str):
        clean = change(value, key)
    elif type(value) is int and key:
        # In an agent's own data, a secret made of digits may have become a number.
        clean = value if change(text := jsontext.dump(value), key) == text else masking.MASK
    elif isinstance(value, list | tuple):
        clean = type(value)(_changed(item, change, key) for item in value)
    elif isinstance(value, dict):
        clean = {change(name, ""): _changed(item, change, name) for name, item in value.items()}
    elif isinstance(value, Difference):
        key = value.path.rpartition(".")[2]
        before, after = (_changed(side, change, key) for side in (value.before, value.after))
        clean = replace(value, path=change(value.path, ""), before=before, after=after)
    elif isinstance(value, msgspec.Struct):
        # A check's name is ours too.
        fixed = _FIXED | {"name"} if isinstance(value, CheckResult) else _FIXED
        fields = (name for name in value.__struct_fields__ if name not in fixed)
        clean = replace(value, **{name: _changed(getattr(value, name), change) for name in fields})
    return clean  # type: ignore[no-any-return]
