"""Small pieces of messages."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import UNSET

from ci_eval.text import jsontext, masking, secret_keys


def clip(text: str, length: int = 300) -> str:
    if len(text) <= length:
        return text
    # Masked first: the start of a secret cannot be recognised afterwards.
    text = masking.mask(text)
    return text if len(text) <= length else f"{text[:length]}… ({len(text):,} characters)"


def tail(text: str, length: int = 2000) -> str:
    text = masking.mask(text).strip()
    return text if len(text) <= length else "…" + text[-length:]


def quote(value: Any, length: int = 300) -> str:
    if isinstance(value, str):
        return jsontext.dump(clip(value, length))
    return clip(jsontext.dump(value), length)


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    """How many characters, or lines, the two begin with alike."""
    low, high = 0, min(len(first), len(second))
    # By halving, since comparing slices is far quicker than comparing characters.
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


def contrast(first: Any, second: Any, length: int, path: str = "") -> list[str]:
    """Two values as JSON, cut to about this length so that where they first differ still shows."""
    if secret_keys.is_sure(path):
        return ["(absent)" if value is UNSET else masking.MASK for value in (first, second)]
    values = (masking.mask(value) if isinstance(value, str) else value for value in (first, second))
    texts = ["(absent)" if value is UNSET else masking.mask(jsontext.dump(value)) for value in values]
    shared = shared_start(*texts)
    start = shared - length // 3 if shared > length // 2 else 0
    end = start + length
    return [("…" if start else "") + text[start:end] + ("…" if text[end:] else "") for text in texts]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], most: int = 10) -> str:
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def closest(name: str, valid: Iterable[str]) -> str | None:
    """What a mistyped name most likely means."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(name.lower(), list(valid), n=1)), None)


def suggest(name: str, valid: Iterable[str]) -> str:
    valid = list(valid)
    close = closest(name, valid)
    return f'Did you mean "{close}"?' if close else f"Expected one of: {listed(valid, 40)}."
