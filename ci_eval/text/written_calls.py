"""Tool calls that a model wrote in its text, and that no server parsed."""

import re
from collections.abc import Collection, Iterator

_NAME = r"([\w.\-]{1,200})"
# How chat templates mark a call. These are calls whatever they name.
_MARKED = (
    rf"""(?:<function=|<invoke name=["']|\[TOOL_CALLS\]\s*(?=\w)|\bto=(?=functions\.)|tool▁sep｜>){_NAME}"""
    rf"""|(?:<\|?(?:tool_calls?|function_call|python_tag)\|?>|\[TOOL_CALLS\])\s*[\[{{][^<]{{0,2000}}?"name":\s*"{_NAME}"""
    rf"""|(?:<tool_call>|<\|tool_call_begin\|>)\s*{_NAME}\s*[<(:{{]"""
)
_CODE = rf"""(?<![\w.\-]){_NAME}\((?=\s*(?:\w+\s*=|[{{"'\d]))"""
_NAMED = rf"""["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["']{_NAME}["']"""
# These are calls only if they name a tool.
_UNMARKED = rf"""{_NAMED}|^\s*Action:\s*{_NAME}|{_CODE}|^\W{{0,3}}{_NAME}(?=\(\)\W*$|\s*\{{")|<{_NAME}[\s>]"""
# What agents that prompt for their calls ask the model to write. An answer seldom looks like this.
_PROMPTED = (
    rf"""^\s*Action:\s*{_NAME}\s*^\s*Action Input:"""
    rf"""|{_NAMED}\s*,\s*["'](?:arguments|args|parameters|action_input|tool_input)["']\s*:"""
)
# With any arguments, or none. "order(s)" is prose.
_ANY_CODE = rf"(?<![\w.\-]){_NAME}\((?!s\))"
# These end an agent's loop.
_ANSWERS = "final_answer", "final_result", "print"


def marked_calls(text: str) -> list[str]:
    """The tools that this text calls in a chat template's own markup."""
    return list(_names(_MARKED, text)) if "<" in text or "[TOOL_CALLS]" in text or "to=functions" in text else []


def unmarked_calls(text: str, offered: Collection[str]) -> list[str]:
    """The tools on offer that this text seems to call. Merely mentioning one is no call."""
    if not any(name in text for name in offered):
        return []
    names = (name if name in offered else name.rpartition(".")[2] for name in possible_calls(text))
    return [name for name in names if name in offered]


def possible_calls(text: str) -> Iterator[str]:
    """Each name that stands where that of a tool would."""
    return _names(_UNMARKED, text)


def likely_calls(text: str, *, may_be_run: bool) -> list[str]:
    """For when the tools' names are not known. Code counts only if the text `may_be_run`."""
    names = _names(f"{_PROMPTED}|{_ANY_CODE}" if may_be_run or "final_answer(" in text else _PROMPTED, text)
    return [name for name in names if name not in _ANSWERS]


def _names(pattern: str, text: str) -> Iterator[str]:
    for match in re.finditer(pattern, text, re.MULTILINE):
        yield match[match.lastindex or 0].removeprefix("functions.")
