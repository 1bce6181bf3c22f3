"""{{ placeholders }} in a manifest value: found once, then filled in one pass."""

import re
from collections.abc import Callable
from typing import Any

from ci_eval.syntax.shapes import Bare, Invalid, Map, Seq, line_of, plain
from ci_eval.text import jsontext

PLACEHOLDER = re.compile(r"\{\{\s*([^{}\s\"][^{}]*?)\s*\}\}")

Fill = Callable[[Any], Any]
Escape = Callable[[str], str]


def as_typed(value: Any) -> str:
    if isinstance(value, Bare):
        return "" if value.value is None else value.text
    return "" if value is None else jsontext.as_text(plain(value))


def compile_template(
    node: Any,
    source: Callable[[str], Fill],
    escape: Callable[[tuple[str, ...]], Escape | None] = lambda keys: None,
    keys: tuple[str, ...] = (),
    pattern: re.Pattern[str] = PLACEHOLDER,
) -> Fill | None:
    """A function from the values to the filled node, or None if it has no placeholder.

    `source` gives the getter for a placeholder's name, and `escape` the escaping for text under some keys.
    """
    if isinstance(node, str):
        return _compile_text(node, source, escape(keys), pattern) if "{{" in node else None
    if not isinstance(node, dict | list):
        return None
    fills, names, problems = [], {}, []
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        try:
            if fill := compile_template(child, source, escape, (*keys, key) if isinstance(key, str) else keys, pattern):
                fills.append((key, fill))
            if isinstance(key, str) and (fill := compile_template(key, source, pattern=pattern)):
                names[key] = fill
        except Invalid as error:
            problems += error.at(line_of(node, key))
    if problems:
        raise Invalid(*problems)

    has_lines = isinstance(node, Map | Seq)

    def fill_container(values: Any) -> Any:
        filled: Any = type(node)(node)
        if has_lines:
            filled.lines = node.lines  # type: ignore[union-attr]
        for key, fill in fills:
            filled[key] = fill(values)
        return _renamed(filled, {key: as_typed(fill(values)) for key, fill in names.items()}) if names else filled

    return fill_container if fills or names else None


def _renamed(node: Any, names: dict[str, str]) -> Any:
    renamed = type(node)((names.get(key, key), value) for key, value in node.items())
    if len(renamed) < len(node):
        raise Invalid("two keys are the same once their placeholders are filled")
    if isinstance(node, Map):
        renamed.lines = {names.get(key, key): line for key, line in node.lines.items()}
    return renamed


def _compile_text(
    text: str, source: Callable[[str], Fill], escape: Escape | None, pattern: re.Pattern[str]
) -> Fill | None:
    pieces = pattern.split(text)
    getters = [source(name) for name in pieces[1::2]]
    if not getters:
        return None
    if len(getters) == 1 and not pieces[0] and not pieces[2]:
        return getters[0]

    def fill(values: Any) -> str:
        filled = pieces.copy()
        filled[1::2] = [(escape or str)(as_typed(get(values))) for get in getters]
        return "".join(filled)

    return fill
