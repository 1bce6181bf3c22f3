"""Comparing JSON values, strictly and loosely."""

import re
from typing import Any
from unicodedata import normalize

from ci_eval.syntax.patterns import PATTERN, Pattern
from ci_eval.syntax.shapes import Shape, expected, map_of, plain
from ci_eval.text import jsontext

ABSENT: Any = object()


def matches(wanted: Any, actual: Any, *, extra_keys: bool, ignore_case: bool = False) -> bool:
    if isinstance(wanted, dict):
        return (
            isinstance(actual, dict)
            and (extra_keys or len(actual) == len(wanted))
            and all(
                key in actual and matches(value, actual[key], extra_keys=extra_keys, ignore_case=ignore_case)
                for key, value in wanted.items()
            )
        )
    if isinstance(wanted, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(wanted)
            and all(
                matches(*p, extra_keys=extra_keys, ignore_case=ignore_case) for p in zip(wanted, actual, strict=True)
            )
        )
    if isinstance(wanted, Pattern):
        return isinstance(actual, str) and bool(wanted.search(normalize("NFC", actual)))
    if isinstance(wanted, str) and isinstance(actual, str):
        if ignore_case:
            wanted, actual = wanted.casefold(), actual.casefold()
        return normalize("NFC", wanted) == normalize("NFC", actual)
    return bool(wanted == actual) and isinstance(wanted, bool) == isinstance(actual, bool)


def loose(scalar: Any) -> str | float:
    """A scalar without its type, letter case or separators."""
    text = normalize("NFC", jsontext.as_text(scalar)).strip().casefold()
    return float(text) if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text) else re.sub(r"[\s_.\-]", "", text)


def resembles(wanted: Any, actual: Any) -> bool:
    """Whether they would match but for letter case, separators or a scalar's type."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            any(loose(key) == loose(other) and resembles(value, actual[other]) for other in actual)
            for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(resembles, wanted, actual))
    if isinstance(actual, dict | list):
        return False
    if isinstance(wanted, Pattern):
        return bool(wanted.ignoring_case().search(jsontext.as_text(actual)))
    return loose(wanted) == loose(actual)


def _read(node: Any) -> Any:
    if isinstance(node, dict):
        if "$regex" in node and len(node) > 1:
            raise expected("$regex as the only key", node)
        return PATTERN.read(node["$regex"]) if "$regex" in node else ARGUMENTS.read(node)
    return [_read(item) for item in node] if isinstance(node, list | tuple) else plain(node)


def written(wanted: Any) -> Any:
    """A value to match, as the manifest spells it."""
    if isinstance(wanted, dict):
        return {key: written(value) for key, value in wanted.items()}
    if isinstance(wanted, list):
        return [written(item) for item in wanted]
    return {"$regex": wanted.text} if isinstance(wanted, Pattern) else wanted


MATCHER = Shape(_read, dict)
ARGUMENTS = map_of(MATCHER)
