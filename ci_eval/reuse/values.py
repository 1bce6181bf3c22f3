"""The parts of a request's text that may differ between runs: what ci-eval made, ignored text, times and ids."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ci_eval import limits
from ci_eval.reuse import times
from ci_eval.syntax.patterns import Pattern
from ci_eval.text import jsontext, masking

IDS = "id", "hex", "number"
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# A random one may happen to have no digit.
_ID = r"(?=[A-Za-z]*+\d|[a-f]++(?![A-Za-z])|(?=[A-Za-z]{8})[A-Za-z]*[a-z][A-Z])[A-Za-z0-9]{6,64}+"
# In JSON that a string holds, a word may follow an escape.
_START = r"(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt])|(?<=\\)(?![nrtu]))"
_END = r"(?![A-Za-z0-9])"
_TOKEN = (
    rf"{_START}(?=[A-Za-z0-9])(?:(?P<attachment>[A-Za-z0-9+/_-]{{256,}}+)|(?P<uuid>{_UUID}){_END}"
    rf"|(?<!\d\.)(?:(?=[0-9A-Z])(?P<time>{times.PATTERN}){_END}|(?P<id>{_ID}){_END}))"
)
_WORD = re.compile(r"[A-Za-z]+")
_AROUND = 30


class Span(NamedTuple):
    start: int
    end: int
    # "own", "ignored", "time", or one of IDS.
    kind: str
    # What another value must share to take its place. For "own", its name.
    shape: str


class Value(NamedTuple):
    """One span of a request, as it is stored."""

    # As a span's, or "now" for a time that was the present.
    kind: str
    # A digest, since it may be a secret. For "now", the text itself.
    text: str
    # For an id that the agent brought in, a digest of the words around it.
    place: str = ""
    # The header that held it, if one did.
    header: str = ""
    # For "now", as times.order_of gives it.
    order: str = ""


class Finder:
    """`own` has a name for each path or id that is this trial's or this machine's."""

    def __init__(self, own: Mapping[str, str], ignore: Sequence[Pattern] = ()) -> None:
        self.own, self._ignore = own, ignore
        self._names = {value: name for name, value in reversed(list(own.items()))}

    def also_ignoring(self, patterns: Sequence[Pattern]) -> "Finder":
        return Finder(self.own, [*self._ignore, *patterns])

    def spans(self, text: str) -> list[Span]:
        """In order. Where two overlap, the one that is known for certain wins."""
        found: list[Span] = []
        for span in (*self.own_spans(text), *self._ignored_spans(text)):
            covered = [other for other in found if other.start < span.end and span.start < other.end]
            if all(span.start <= other.start and other.end <= span.end for other in covered):
                found = [other for other in found if other not in covered] + [span]
        edges = [0, *(edge for span in sorted(found) for edge in span[:2]), len(text)]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            found += filter(None, map(_span_of, re.compile(_TOKEN).finditer(text, start, end)))
        return sorted(found)

    def own_spans(self, text: str) -> list[Span]:
        if not (present := sorted((value for value in self._names if value in text), key=len, reverse=True)):
            return []
        forms = (re.escape(value) + ("(?=[A-Za-z])" if value.endswith(".") else _END) for value in present)
        matches = re.finditer(rf"{_START}(?:{'|'.join(forms)})", text)
        return [Span(*match.span(), "own", self._names[match[0]]) for match in matches]

    def _ignored_spans(self, text: str) -> Iterator[Span]:
        for pattern in self._ignore:
            # What a pattern that runs away did not reach stays fixed.
            with suppress(TimeoutError, MemoryError):
                for match in pattern.compiled.finditer(text, timeout=limits.PATTERN_SECONDS):
                    if match[0]:
                        yield Span(match.start(), match.end(), "ignored", "ignored")


def _span_of(match: re.Match[str]) -> Span | None:
    text = match[0]
    if match["attachment"]:
        return None
    # Seconds since 1970 are known for a time only while they are the present, so they have the shape of an id.
    if match["time"] and (not text.isdigit() or times.is_now(text)):
        return Span(*match.span(), "time", f"id {len(text)}" if text.isdigit() else "time " + times.shape_of(text))
    if not (match["uuid"] or text.isalnum()) or (len(text) < 16 and masking.holds_known(text)):
        # A digest of a short secret would give it away.
        return None
    before = match.string[max(match.start() - _AROUND, 0) : match.start()]
    is_amount = text.isdigit() and len(text) < 12 and not re.search(r"(?i)([a-z][-_]|#|id\W{1,8})$", before)
    kind = "number" if is_amount else "hex" if re.fullmatch(r"[0-9a-fA-F-]+", text) else "id"
    return Span(*match.span(), kind, "uuid" if match["uuid"] else f"id {len(text)}")


def place_of(spans: Sequence[Span], index: int, text: str, key: str) -> str:
    """By this, ids in two trials are known for the same one, though the trials went different ways."""
    span = spans[index]
    start = max(spans[index - 1].end if index else 0, span.start - _AROUND)
    end = min(spans[index + 1].start if index + 1 < len(spans) else len(text), span.end + _AROUND)
    words = _WORD.findall(text, start, span.start)[-1:], _WORD.findall(text, span.end, end)[:1]
    return digest(repr([key, words, span.shape]), 3)


def with_spans_replaced(text: str, replacements: Sequence[tuple[Span, str]]) -> str:
    pieces, done = [], 0
    for span, replacement in replacements:
        pieces += [text[done : span.start], replacement]
        done = span.end
    return "".join([*pieces, text[done:]])


def changed(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """`change` is given each text or number, and the key that it stands under."""
    if isinstance(value, str):
        return change(value, key)
    if isinstance(value, list):
        return [changed(item, change, key) for item in value]
    if isinstance(value, dict):
        return {name: changed(item, change, name) for name, item in value.items()}
    if jsontext.is_number(value) and (text := change(repr(value), key)) != repr(value):
        return {mark("number"): text}
    return value


def mark(name: str) -> str:
    return f"⟦{name}⟧"


def digest(text: str, size: int = 8) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()


def written(values: Sequence[Value]) -> str:
    return " ".join(",".join(quote(field, safe=":") for field in value).rstrip(",") for value in values)


def read(text: str) -> list[Value]:
    return [Value(*map(unquote, [*value.split(","), ""][:5])) for value in text.split()]
