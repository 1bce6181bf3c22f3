"""Why a request did not match the baseline's, in a few lines that many cases can share."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from ci_eval.model.answers import Answer
from ci_eval.reuse import values
from ci_eval.reuse.values import Finder, Span, Value, digest, mark
from ci_eval.text import jsontext
from ci_eval.text.differing import differing
from ci_eval.text.masking import mask
from ci_eval.text.wording import shared_start

if TYPE_CHECKING:
    from ci_eval.reuse.requests import Request

_MOST_LINES, _WIDTH, _LEAD = 4, 160, 40
_ABSENT: Any = object()


def describe(unused: Sequence[Answer], asked: Answer) -> str:
    """For a request whose key no stored one has."""
    if not unused and asked.role == "judge":
        return "The judge has no stored answer for this check, or for its examples."
    if not unused:
        return f"{_whose(asked)} to {asked.url} is one more than the stored trial made."
    if not unused[0].is_current:
        return "The request differs from the baseline's, which an earlier release of ci-eval stored."
    # Requests that are made at once may arrive in any order.
    old = max(unused[:20], key=lambda answer: (answer.url == asked.url, shared_start(answer.request, asked.request)))
    # A fresh id would otherwise be shown as the cause.
    before, after = with_common_ids(old.request, asked.request)
    if before == after and old.sent == asked.sent:
        before, after = old.request, asked.request
    return between(old, asked, before, after)


def of_value(old: Answer, asked: Answer, before: Value, after: Value) -> str:
    """For a request that differs only in this value."""
    if before.kind == "credential":
        return f"{_whose(asked)} has another credential in {_header(before.header)}:\n- {before.text}\n+ {after.text}"
    if before.header:
        return f"{_whose(asked)} differs in {_header(before.header)}."
    if before.kind == after.kind == "now":
        return f"{_whose(asked)} writes the date in another order:\n- {before.text}\n+ {after.text}"
    return between(old, asked, *with_common_ids(old.request, asked.request, {before.text, after.text}))


def of_timeout(old: Answer, asked: "Request") -> str | None:
    seconds = old.seconds if old.silence is None else old.silence
    if asked.timeout is None or seconds <= asked.timeout:
        return None
    return f"{_whose(old)} has a timeout of {asked.timeout:g} s, and the stored answer took longer."


def between(old: Answer, asked: Answer, before: str, after: str) -> str:
    """`before` and `after` are their bodies, as they are to be shown."""
    whose = _whose(asked)
    if (old.method, without_ids(old.url)) != (asked.method, without_ids(asked.url)):
        return f"{whose} goes to another address:\n- {old.url}\n+ {asked.url}"
    if found := _first_difference(jsontext.opened(mask(before)), jsontext.opened(mask(after)), []):
        path, old_value, new_value = found
        return "\n".join([f"{whose} differs in {'.'.join(path) or 'its body'}:", *_changed_lines(old_value, new_value)])
    if name := next((name for name in old.sent | asked.sent if old.sent.get(name) != asked.sent.get(name)), None):
        return f"{whose} differs in {_header(name)}."
    if old.url != asked.url:
        return f"{whose} goes to another address:\n- {old.url}\n+ {asked.url}"
    return f"{whose} differs in the order of its keys, or a secret."


def with_common_ids(old: str, new: str, also: Collection[str] = ()) -> tuple[str, str]:
    """With a mark for each id that only one of them has. `also` has the digests of more ids to leave."""
    old_ids, new_ids = ({digest(text[span.start : span.end]) for span in _ids_in(text)} for text in (old, new))
    shown = old_ids & new_ids | set(also)
    return without_ids(old, shown), without_ids(new, shown)


def without_ids(body: str, but: Collection[str] = ()) -> str:
    """`but` has the digests of those to leave."""

    def change(text: str, key: str) -> str:
        hidden = (span for span in _ids_in(text) if digest(text[span.start : span.end]) not in but)
        return values.with_spans_replaced(text, [(span, mark("id")) for span in hidden])

    return jsontext.as_text(values.changed(jsontext.opened(body), change))


def _ids_in(text: str) -> list[Span]:
    # An attachment is shown by its digest.
    spans = (span for span in Finder({}).spans(text) if not text.endswith("digest ", 0, span.start))
    return [span for span in spans if span.kind in ("id", "hex")]


def _whose(asked: Answer) -> str:
    return "The request" if asked.role == "target" else f"The {asked.role}'s request"


def _header(name: str) -> str:
    return f"the option {name[1:]} of its query" if name.startswith("?") else f"the header {name}"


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
    removed, added = next(differing(old, new), (slice(None), slice(None)))
    old, new = old[removed][:_MOST_LINES], new[added][:_MOST_LINES]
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
