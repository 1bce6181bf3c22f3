"""Token counts, under the names that providers and frameworks give them."""

from typing import Any

from ci_eval.formats.base import Json, snake_fields
from ci_eval.model.record import Usage
from ci_eval.text.jsontext import is_amount

# For each style, the keys that add up to the input and those that add up to the output. The first of each is needed.
_STYLES = (
    (("prompt_tokens",), ("completion_tokens",)),
    (
        ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "cache_write_input_tokens"),
        ("output_tokens",),
    ),
    (("prompt_eval_count",), ("eval_count",)),
    (("prompt_token_count", "tool_use_prompt_token_count"), ("candidates_token_count", "thoughts_token_count")),
)
_CACHED = "cached_tokens", "cached_input_tokens", "cache_read_input_tokens", "cache_read_tokens", "cache_read"
_REASONING = "reasoning_tokens", "reasoning"


def read_usage(usage: Any) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    fields = snake_fields(usage)
    if "prompt_token_count" in fields:
        # Gemini leaves out a count of 0.
        fields.setdefault("candidates_token_count", 0)
    for inputs, outputs in _STYLES:
        if is_amount(fields.get(inputs[0])) and is_amount(fields.get(outputs[0])):
            read = _including(_sum(fields, inputs), _detail(fields, _CACHED))
            written = _including(_sum(fields, outputs), _detail(fields, _REASONING))
            total = _sum(fields, ("total_tokens", "total_token_count"))
            return Usage(read, max(written, total - read))
    return None


def _sum(fields: Json, keys: tuple[str, ...]) -> int:
    return int(sum(fields[key] for key in keys if is_amount(fields.get(key))))


def _detail(fields: Json, keys: tuple[str, ...]) -> int:
    holders = [fields, *(snake_fields(value) for value in fields.values() if isinstance(value, dict))]
    return max(_sum(holder, (key,)) for holder in holders for key in keys)


def _including(count: int, part: int) -> int:
    """Most providers include cached or reasoning tokens. A part that is larger than the count was counted apart."""
    return count + part if part > count else count
