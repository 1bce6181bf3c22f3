"""A provider's response as it is stored, and as it is given again."""

import base64
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ci_eval.model.answers import MARK, Answer, without_marks
from ci_eval.reuse.rewriting import rewritten
from ci_eval.reuse.values import Finder, Span, digest, mark, with_spans_replaced
from ci_eval.text import masking

if TYPE_CHECKING:
    from ci_eval.evidence.exchange import Exchange

# No other header is stored, or served from a file: it could hold a cookie or an account's name, or redirect the agent.
_HARMLESS = (
    r"[a-z-]*(ratelimit[a-z0-9-]*|request-id)|openai-(model|version|processing-ms)|x-ms-(region|deployment-name)"
    r"|x-goog-upload-(status|url|chunk-granularity)|x-litellm-(response-cost|model-id|call-id)|x-generation-id"
)
_PRINTABLE = r"[ -~]{0,2000}"
_SHORTEST_IGNORED = 4


def to_store(asked: Answer, exchange: "Exchange", finder: Finder, own_names: Collection[str]) -> Answer | None:
    """None if it holds a secret that could not be put back. `own_names` are those that the trial's requests held."""
    try:
        body, is_base64 = (exchange.content or b"").decode(), False
    except UnicodeError:
        body, is_base64 = base64.b64encode(exchange.content or b"").decode(), True
    has_secret = is_base64 and masking.holds_known(exchange.text or "")

    def find(text: str) -> list[tuple[Span, str]]:
        nonlocal has_secret
        spans = [span for span in finder.own_spans(text) if span.shape.split()[0] in own_names]
        spans = sorted([*spans, *(new for new in _secret_spans(text) if not _overlaps(new, spans))])
        has_secret |= holds_secret(with_spans_replaced(text, [(span, "") for span in spans]))
        return [(span, mark(span.shape)) for span in spans]

    if not is_base64:
        body = rewritten(body, find)
    if has_secret or (not is_base64 and holds_secret(body)):
        return None
    headers = _harmless(exchange.answer_headers, exchange.url)
    return replace(
        asked,
        status=exchange.status,
        media_type=exchange.media_type,
        headers={name: text for name, text in headers.items() if not holds_secret(text)},
        body=body,
        is_base64=is_base64,
        seconds=round(exchange.seconds, 3),
        silence=round(exchange.silence, 3) if "stream" in exchange.media_type and exchange.silence else None,
    )


def to_give(stored: Answer, url: str, finder: Finder, replacements: Mapping[str, str]) -> Answer:
    """With this trial's values. Raises LookupError if it holds one that this run does not have."""

    def find(text: str) -> list[tuple[Span, str]]:
        marks = [(Span(*match.span(), "", ""), _value_of(match[1], finder)) for match in MARK.finditer(text)]
        found = [
            (span, replacement)
            for span in (finder.spans(text) if replacements else ())
            if (replacement := replacements.get(digest(text[span.start : span.end])))
            and span.end - span.start >= _SHORTEST_IGNORED
            and not _overlaps(span, [span for span, _ in marks])
        ]
        return sorted(marks + found)

    is_changed = not stored.is_base64 and (replacements or "⟦" in stored.body)
    return replace(
        stored,
        body=rewritten(stored.body, find) if is_changed else stored.body,
        media_type=stored.media_type if re.fullmatch(_PRINTABLE, stored.media_type) else "application/json",
        headers=_harmless(stored.headers, url),
    )


def holds_secret(text: str) -> bool:
    """Other than as a mark."""
    text = without_marks(text)
    return masking.mask(text) != text


def _harmless(headers: Mapping[str, str], url: str) -> dict[str, str]:
    provider = "/".join(url.split("/")[:3]) + "/"
    return {
        name: value
        for name, value in sorted(headers.items())
        if re.fullmatch(_HARMLESS, name) and re.fullmatch(_PRINTABLE, value)
        if not name.endswith("-url") or value.startswith(provider)
    }


def _secret_spans(text: str) -> list[Span]:
    """A test password such as "postgres" turns up as a word. A mark lets a run that knows it put it back."""
    if not masking.holds_known(text):
        return []
    present = sorted((secret for secret in masking.values() if secret in text), key=len, reverse=True)
    matches = re.finditer("|".join(map(re.escape, present)), text) if present else ()
    return [Span(*match.span(), "secret", _name_of(match[0])) for match in matches]


def _name_of(secret: str) -> str:
    # Enough to tell a run's secrets apart, and too little to confirm a guess.
    return f"secret {len(secret)} {digest(secret, 2)}"


def _value_of(name: str, finder: Finder) -> str:
    if name in finder.own:
        return finder.own[name]
    if len(known := [secret for secret in masking.values() if _name_of(secret) == name]) != 1:
        raise LookupError(name)
    return known[0]


def _overlaps(span: Span, others: Collection[Span]) -> bool:
    return any(other.start < span.end and span.start < other.end for other in others)
