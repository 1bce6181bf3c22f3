"""JSON that others wrote, made safe to walk and to store."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ci_eval import limits


class Unsafe(ValueError):
    """It is JSON, but reading it would cost too much or lose part of it."""


class TooDeep(Unsafe):
    def __init__(self) -> None:
        super().__init__(f"nested more than {limits.NESTING} levels deep")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON value")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if value and value != found[key]:
                raise Unsafe(f"the key {json.dumps(key[:80])} is repeated, with another value")
    return found


# For responses, in which a repeated key could hide a message or a call.
UNAMBIGUOUS = json.JSONDecoder(object_pairs_hook=_without_repeats)
LENIENT = json.JSONDecoder()
STRICT = json.JSONDecoder(parse_constant=_refuse)
# For a world's state, in which a repeated key could hide a change, and NaN would differ from itself.
EXACT = json.JSONDecoder(parse_constant=_refuse, object_pairs_hook=_without_repeats)
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_SORTED = json.JSONEncoder(ensure_ascii=False, sort_keys=True)
_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


def parse(text: str, decoder: json.JSONDecoder = LENIENT) -> Any:
    """Raises ValueError with the cause."""
    if "\\" in text and ("\\ud" in text or "\\uD" in text):
        # Half an emoji is legal JSON, but no UTF-8 file can hold it.
        text = _SURROGATE.sub(lambda match: match[1] or "\\ufffd", text)
    try:
        value = decoder.decode(text)
    except RecursionError:
        raise TooDeep from None
    if text.count("[") + text.count("{") > limits.NESTING:
        _check_depth(value)
    return value


def members(value: Any) -> Iterable[Any]:
    """The values of an object, or the items of a list. Anything else has none."""
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        if not (holders := [item for item in level if isinstance(item, dict | list)]):
            return
        level = [item for holder in holders for item in members(holder)]
    raise TooDeep


def opened(value: Any, decoder: json.JSONDecoder = LENIENT) -> Any:
    """Text that holds a JSON object or list becomes it. Anything else stays as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError):
            return parse(value, decoder)
    return value


def dump(value: Any) -> str:
    return _ENCODER.encode(value)


def canonical(value: Any) -> str:
    """The same text for equal values, whatever the order of their keys."""
    return _SORTED.encode(value)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else dump(value)


def on_one_line(value: Any) -> str:
    """As a quoted string, which no line break of any kind can end."""
    return re.sub("[\x85\u2028\u2029]", r"\\n", dump(as_text(value)))


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    """Those that stand among the last of a model's prose."""
    for start in [match.start() for match in re.finditer(r'\{\s*"', text)][-100:]:
        with suppress(ValueError, RecursionError):
            yield parse(text[start : LENIENT.raw_decode(text, start)[1]])


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for item in members(value):
        yield from strings(item)


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and value == value


def is_amount(value: Any) -> bool:
    """Whether it could be a count of tokens, a cost or a time."""
    return is_number(value) and 0 <= value < 1e12
