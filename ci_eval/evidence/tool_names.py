"""Whether a call's name is the one that a check gives, which may be a glob."""

import functools
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from ci_eval.model.record import ToolCall
from ci_eval.text import lookalikes
from ci_eval.text.wording import quote
from ci_eval.worker.faking.names import is_slip

_NAMESPACE = r"_{2,}|[./:|]"
# A chat template's token or a call's own arguments, leaked into its name.
_LEAK = r"<[^<>]*>?|\[[A-Z_]+\]|[\s(){}\"'=]|:\d+$"


class Near(NamedTuple):
    """Not a match, but it may be what the check meant. The advice says how to write the check."""

    advice: str


Fit = bool | Near


def is_named(pattern: str, name: str) -> bool:
    return name == pattern or (is_glob(pattern) and fnmatchcase(name, pattern))


def is_call_to(pattern: str, call: ToolCall) -> bool:
    return any(is_named(pattern, name) for name in call.names)


def call_fit(pattern: str, call: ToolCall) -> Fit:
    return is_call_to(pattern, call) or next(filter(None, (name_fit(pattern, name) for name in call.names)), False)


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


# Every trial compares the same few names, and a near miss takes many patterns to rule out.
@functools.lru_cache(maxsize=4096)
def name_fit(pattern: str, name: str) -> Fit:
    if is_named(pattern, name):
        return True
    if _is_spelled_like(pattern, name):
        return Near("only in letter case or separators. Spell the check as the agent does")
    is_wrapped = any(_is_spelled_like(pattern, bare) for bare in _unwrapped(name[:1000]))
    if is_wrapped or any(not is_glob(bare) and _is_spelled_like(bare, name) for bare in _unwrapped(pattern)):
        glob = f"*{_unwrapped(pattern)[-1].strip('*')}*"
        return Near(f"only by a namespace or a leaked token. To forbid every such name, write {quote(glob)}")
    return False


def _is_spelled_like(pattern: str, name: str) -> bool:
    if is_glob(pattern):
        return fnmatchcase(_words(name), _words(pattern)) or fnmatchcase(name.casefold(), pattern.casefold())
    return _letters(pattern) == _letters(name)


def _words(name: str) -> str:
    """In snake_case. A hyphen inside a glob's brackets is a range."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\s.\-](?![^\[]*\])", "_", lookalikes.plain(name)).casefold()


def _letters(name: str) -> str:
    return _words(name).replace("_", "")


def _unwrapped(name: str) -> list[str]:
    """The name without leaked tokens, and then without each of its namespaces in turn."""
    forms = []
    for piece in filter(None, re.split(_LEAK, name)):
        forms += [piece, *(piece[match.end() :] for match in re.finditer(_NAMESPACE, piece))]
    return list(filter(None, forms)) or [name]


def near_spelling(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one is most likely a slip for."""
    return next((other for other in known if is_slip(lookalikes.plain(name), lookalikes.plain(other))), None)
