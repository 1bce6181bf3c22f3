"""The reasoning that some models write at the start of their text."""

import re
from typing import Any

_THOUGHT_KEYS = "thinking", "reasoning", "reasoning_content", "reasoningText", "summary", "content", "text"
_THINK = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


def split_thought(text: str) -> tuple[str, str]:
    """A leading <think> block, and the rest."""
    match = _THINK.match(text)
    return (match[1].strip(), text[match.end() :]) if match else ("", text)


def thought_in(value: Any) -> str:
    """The text of a reasoning block, in any provider's shape."""
    if isinstance(value, dict):
        return "".join(thought_in(value.get(key)) for key in _THOUGHT_KEYS)
    if isinstance(value, list):
        return "\n".join(map(thought_in, value))
    return value if isinstance(value, str) else ""
