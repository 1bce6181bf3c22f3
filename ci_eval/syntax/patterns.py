"""Regular expressions that cannot run away."""

import functools
import importlib
import re
from types import SimpleNamespace
from typing import Any
from unicodedata import normalize

from ci_eval import limits
from ci_eval.errors import CannotTell
from ci_eval.syntax.shapes import NAME, Invalid

_DELIMITED = re.compile(r"/(.+)/(?:([imsxu]*)|g[imsu]*|ig)", re.DOTALL)


class Pattern:
    def __init__(self, text: str, source: str, flags: str = "") -> None:
        import regex

        self.text, self.source, self.flags = text, source, flags
        # The engine unrolls counted repeats, so a short pattern can ask for gigabytes.
        if "{" in source and _unrolled(source) > limits.PATTERN_REPEATS:
            raise Invalid(f'"{text}" repeats more than the limit of {limits.PATTERN_REPEATS:,} times')
        try:
            self.compiled = regex.compile(source, sum({getattr(regex, flag.upper()) for flag in flags}))
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise Invalid(f'"{text}" is not a valid pattern: {error}') from None

    def search(self, text: str) -> Any:
        try:
            return self.compiled.search(text, timeout=limits.PATTERN_SECONDS, concurrent=False)
        except (TimeoutError, MemoryError):
            raise CannotTell(
                f'The pattern "{self.text}" was stopped at the limit of {limits.PATTERN_SECONDS} s. '
                "Nested repeats such as (a+)+ can take forever."
            ) from None

    @functools.cached_property
    def ignoring_case(self) -> "Pattern":
        return Pattern(self.text, self.source, self.flags + "i")

    @property
    def matches_anything(self) -> bool:
        return not re.search(r"[$^]|\\[AZzbB]|\(\?[=!<(]", self.source) and bool(self.search(""))


def _unrolled(source: str) -> int:
    """How many items the pattern has once its counted repeats are written out."""
    groups, last = [0], 0
    for token in re.findall(r"\\.|\[(?:\\.|[^\]\\])+\]|\{\d+(?:,\d*)?\}|.", source, re.DOTALL):
        if token == "(":
            groups.append(0)
        elif token[0] == "{" and len(token) > 1:
            times = max(int(token[1:-1].split(",")[0][:12]), 1)
            groups[-1] += last * (times - 1)
            last *= times
        else:
            last = groups.pop() if token == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


@functools.lru_cache(maxsize=1024)
def plain_pattern(source: str) -> Pattern:
    return Pattern(source, source)


@functools.cache
def limit_searches_in(*modules: str) -> None:
    """These libraries call `re.search` with our users' patterns and offer no hook, so they get a timed one."""
    timed = SimpleNamespace(**vars(re) | {"search": lambda source, text: plain_pattern(source).search(text)})
    for name in modules:
        vars(importlib.import_module(name))["re"] = timed


def _read(text: str) -> Pattern:
    delimited = _DELIMITED.fullmatch(text)
    if delimited and delimited[2] is None:
        raise Invalid(f'"{text}" has the flag g, which is not needed. The flags are i, m, s, x and u.')
    source, flags = delimited.groups() if delimited else (text, "")
    return Pattern(text, normalize("NFC", source), flags)


PATTERN = NAME.then(_read)
