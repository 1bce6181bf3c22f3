"""Why a request did not match the baseline's, in a few lines that many cases can share."""

import difflib
from collections.abc import Sequence
from typing import Any

from ci_eval.model.answers import Answer
from ci_eval.text import jsontext
from ci_eval.text.credentials import masked_body
from ci_eval.text.wording import shared_start

_MOST_LINES, _WIDTH, _LEAD = 4, 160, 40
_ABSENT: Any = object()


def describe(unused: Sequence[Answer], asked: Answer) -> str:
    whose = "The request" if asked.role == "target" else f"The {asked.role}'s request"
    if not unused:
        return f"{whose} to {asked.url} is one more than the baseline has."
    text = masked_body(asked.request)
    # Requests that are made at once may arrive in any order.
    old = max(unused[:20], key=lambda answer: shared_start(answer.request, text))
    if old.url != asked.url:
        return f"{whose} goes to another address:\n- {old.url}\n+ {asked.url}"
    # An earlier release may have stored a credential.
    old_text = masked_body(old.request)
    if old_text == text:
        return f"{whose} differs in a header, its query or a secret."
    found = _first_difference(jsontext.opened(old_text), jsontext.opened(text), [])
    if not found:
        return f"{whose} differs in the order of its keys, or in its spacing."
    path, before, after = found
    return "\n".join([f"{whose} differs in {'.'.join(path) or 'its body'}:", *_changed_lines(before, after)])


def _first_difference(old: Any, new: Any, path: list[str]) -> tuple[list[str], Any, Any] | None:
    if isinstance(old, dict) and isinstance(new, dict):
        keys = list(dict.fromkeys([*old, *new]))
    elif isinstance(old, list) and isinstance(new, list):
        keys, old, new = list(range(max(len(old), len(new)))), dict(enumerate(old)), dict(enumerate(new))
    else:
        return None if old == new and type(old) is type(new) else (path, old, new)
    found = (_first_difference(old.get(key, _ABSENT), new.get(key, _ABSENT), [*path, str(key)]) for key in keys)
    return next(filter(None, found), None)


def _changed_lines(before: Any, after: Any) -> list[str]:
    old, new = ([] if value is _ABSENT else jsontext.as_text(value).split("\n")[:5000] for value in (before, after))
    changes = (change for change in difflib.SequenceMatcher(None, old, new).get_opcodes() if change[0] != "equal")
    _, old_start, old_end, new_start, new_end = next(changes, ("", 0, len(old), 0, len(new)))
    old, new = old[old_start:old_end][:_MOST_LINES], new[new_start:new_end][:_MOST_LINES]
    # A long line is shown from just before the place where it changes.
    skip = max(shared_start(old[0], new[0]) - _LEAD, 0) if old and new else 0
    return [
        f"{sign} {_window(line, 0 if index else skip)}"
        for sign, lines in (("-", old), ("+", new))
        for index, line in enumerate(lines)
    ]


def _window(line: str, start: int) -> str:
    if len(line) <= _WIDTH:
        return line
    return ("…" if start else "") + line[start : start + _WIDTH] + ("…" if start + _WIDTH < len(line) else "")
