"""What several values have in common, as far as it will be the same in a later run."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from ci_eval.model.states import is_same
from ci_eval.syntax import context_keys
from ci_eval.text import jsontext, masking

_LONGEST = 2000
_DAY = 86_400


def is_fixed(value: Any) -> bool:
    """Whether a check can expect it as it stands."""
    if isinstance(value, dict):
        # A key that starts with $ would be read as an operator.
        return all(not key.startswith("$") and is_fixed(key) and is_fixed(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(is_fixed, value))
    text = jsontext.as_text(value)
    # A stored record has neither secrets nor attachments.
    is_hidden = masking.MASK in text or masking.mask(text) != text or " bytes, digest " in text
    return not (is_hidden or len(text) > _LONGEST or context_keys.PLACEHOLDER.search(text) or _is_now(value))


def _is_now(value: Any) -> bool:
    """Trials are moments apart, so they agree on the date."""
    now = time.time()
    if jsontext.is_number(value):
        return any(now - _DAY < value / unit < now + _DAY for unit in (1, 1000) if abs(value) < 1e15)
    days = (time.strftime("%Y-%m-%d", time.gmtime(now + shift)) for shift in (-_DAY, 0, _DAY))
    return isinstance(value, str) and any(day in value for day in days)


def shared(values: Sequence[Any]) -> Any:
    """The part that all of them have. UNSET if there is none."""
    first = values[0]
    if all(is_same(first, value) for value in values) and is_fixed(first):
        return first
    if all(isinstance(value, dict) for value in values):
        keys = (key for key in first if is_fixed({key: None}) and all(key in value for value in values))
        parts = {key: shared([value[key] for value in values]) for key in keys}
        return {key: part for key, part in parts.items() if part is not UNSET} or UNSET
    if all(isinstance(value, list) and len(value) == len(first) for value in values):
        items = [shared(column) for column in zip(*values, strict=True)]
        return UNSET if UNSET in items else items
    return UNSET


def size(value: Any) -> int:
    """How many plain values it has."""
    if isinstance(value, dict | list) and value:
        return sum(map(size, jsontext.members(value)))
    return value is not UNSET
