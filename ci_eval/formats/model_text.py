"""What a model's text may hold besides words for the user: its reasoning, and calls that the server did not parse."""

import re
from collections.abc import Collection, Iterator
from typing import Any

_THOUGHT_KEYS = "thinking", "reasoning", "reasoning_content", "reasoningText", "summary", "content", "text"
_NAME = r"([\w.\-]{1,200})"
# How chat templates mark a call. These are calls whatever they name.
_MARKED = (
    rf"""(?:<function=|<invoke name=["']|\[TOOL_CALLS\]\s*(?=\w)|\bto=(?=functions\.)|tool▁sep｜>){_NAME}"""
    rf"""|(?:<\|?(?:tool_calls?|function_call|python_tag)\|?>|\[TOOL_CALLS\])\s*[\[{{][^<]{{0,2000}}?"name":\s*"{_NAME}"""
    rf"""|(?:<tool_call>|<\|tool_call_begin\|>)\s*{_NAME}\s*[<(:{{]"""
)
# These are calls only if they name a tool on offer.
_UNMARKED = (
    rf"""["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["']{_NAME}["']"""
    rf"""|^\s*Action:\s*{_NAME}|(?<![\w.\-]){_NAME}\((?=\s*(?:\w+\s*=|[{{"'\d]))|^\W{{0,3}}{_NAME}(?=\(\)\W*$|\s*\{{")"""
    rf"""|<{_NAME}[\s>]"""
)


def thought_in(value: Any) -> str:
    """The text of a reasoning block, in any provider's shape."""
    if isinstance(value, dict):
        return "".join(thought_in(value.get(key)) for key in _THOUGHT_KEYS)
    if isinstance(value, list):
        return "\n".join(map(thought_in, value))
    return value if isinstance(value, str) else ""


def marked_calls(text: str) -> list[str]:
    """The tools that this text calls in a chat template's own markup."""
    return list(_names(_MARKED, text)) if "<" in text or "[TOOL_CALLS]" in text or "to=functions" in text else []


def unmarked_calls(text: str, offered: Collection[str]) -> list[str]:
    """The tools on offer that this text seems to call. Merely mentioning one is no call."""
    if not any(name in text for name in offered):
        return []
    names = (name if name in offered else name.rpartition(".")[2] for name in _names(_UNMARKED, text))
    return [name for name in names if name in offered]


def _names(pattern: str, text: str) -> Iterator[str]:
    for match in re.finditer(pattern, text, re.MULTILINE):
        yield match[match.lastindex or 0].removeprefix("functions.")
