"""A stream of plain text, a piece in each event."""

import re

from ci_eval.formats import suspicions
from ci_eval.formats.base import StreamEvent
from ci_eval.formats.evidence import Evidence, only_text
from ci_eval.formats.framing import DONE, Stream, error_in, is_broken_json
from ci_eval.model.record import Gap
from ci_eval.text import jsontext

ONLY_TEXT = Gap("calls", "The response is only text, which shows no tool calls.", waivable=True)
# Servers commonly give these names to the events that carry the reply.
_NAMES = "token", "text", "delta", "chunk", "content"
# A dict as Python prints it, a line of the Vercel data stream, or an event inside an event.
_WRAPPED = r"""\{'\w+': |0:".*"\s*$|data: .*\n"""


def carries_reply(event: StreamEvent) -> bool:
    return (event.is_unnamed or event.name in _NAMES) and event.data not in ("", DONE) and not error_in(event)


def read(stream: Stream) -> Evidence | None:
    pieces = [event.data for event in stream if carries_reply(event)]
    if not pieces or not all(isinstance(piece, str) and not _is_framing(piece) for piece in pieces):
        return None
    return with_the_rest(stream, only_text("".join(_unquoted(pieces)), ONLY_TEXT))


def with_the_rest(stream: Stream, evidence: Evidence) -> Evidence:
    """What the events around the reply show, in a stream of the agent's own shape."""
    errors = [error for error in map(error_in, stream) if error]
    if stream.is_cut:
        errors.append("The stream ended in the middle of an event.")
    if errors:
        broke_off = Gap("calls", "The stream broke off, so it may not show every call.")
        evidence = evidence.failed(errors[0]).with_gaps(broke_off)
    named = (event for event in stream if not event.is_unnamed)
    return evidence.with_suspicions(found for event in named for found in suspicions.in_foreign_event(event))


def _is_framing(piece: str) -> bool:
    return bool(re.match(_WRAPPED, piece)) or (len(piece.strip()) > 1 and is_broken_json(piece))


def _unquoted(pieces: list[str]) -> list[str]:
    """Servers send each piece as a JSON string, so that it can hold a line break."""
    texts = [_json_string(piece) for piece in pieces]
    # The last piece may have been cut.
    if texts[0] is None or None in texts[:-1]:
        return pieces
    return [piece.removeprefix('"') if text is None else text for piece, text in zip(pieces, texts, strict=True)]


def _json_string(piece: str) -> str | None:
    try:
        return str(jsontext.parse(piece)) if piece.startswith('"') else None
    except ValueError:
        return None
