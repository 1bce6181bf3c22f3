"""The reasoning that some models write at the start of their text."""

import re

_THINK = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


def split_thought(text: str) -> tuple[str, str]:
    """A leading <think> block, and the rest."""
    match = _THINK.match(text)
    return (match[1].strip(), text[match.end() :]) if match else ("", text)
