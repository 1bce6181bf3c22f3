"""A hook's result as JSON. Nothing in it is skipped or described, since that would hide a change or invent one."""

from __future__ import annotations

import json
from collections.abc import Set
from typing import Any

from ci_eval.worker.refusal import Refused
from ci_eval.worker.serialise import convert

_NATIVE = str, int, float, type(None)


def to_exact_json(value: Any) -> str:
    try:
        try:
            return _encode(value)
        except TypeError:  # A key that the quick encoder does not take.
            return _encode(_with_text_keys(value))
    except (ValueError, RecursionError) as error:
        raise Refused(f"its result has no JSON form: {error}.") from None


def _convert(value: Any) -> Any:
    if isinstance(value, Set):
        is_plain = {type(item) for item in value} in ({str}, {int}, {float}, {int, float})
        return sorted(value) if is_plain else sorted(value, key=to_exact_json)
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="backslashreplace")
    try:
        return convert(value)
    except TypeError:
        raise Refused(f"its result holds a {type(value).__name__}, which has no JSON form.") from None


_encode = json.JSONEncoder(default=_convert, allow_nan=False, check_circular=False, separators=(",", ":")).encode


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, _NATIVE):
        return value
    if isinstance(value, (list, tuple)):
        return [_with_text_keys(item) for item in value]
    if not isinstance(value, dict):
        return _with_text_keys(_convert(value))
    plain = {_as_key(key): _with_text_keys(item) for key, item in value.items()}
    if len(plain) < len(value):
        raise ValueError("two keys of one dict are the same as text")
    return plain


def _as_key(key: Any) -> str:
    plain = _with_text_keys(key)
    return plain if isinstance(plain, str) else _encode(plain)
