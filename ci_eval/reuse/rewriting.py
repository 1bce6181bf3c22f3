"""Replacing text in an answer, also where JSON escapes it or a stream splits it into pieces."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ci_eval.reuse.values import Span
from ci_eval.text import jsontext

# The keys under which a stream sends one text in pieces.
_IN_PIECES = {"content", "text", "arguments", "partial_json", "delta", "refusal", "thinking", "transcript"}
_IN_PIECES |= {"reasoning", "reasoning_content", "stringValue"}
# These tell apart the texts that a stream sends at once.
_WHICH = "index", "output_index", "content_index", "summary_index", "item_id"
_EVENT = re.compile(r"^(data: ?)?(\{.*\})(?=\r?$)", re.MULTILINE)

# Gives the parts of a text to replace, in order, each with its replacement.
Find = Callable[[str], Sequence[tuple[Span, str]]]


class _Piece(NamedTuple):
    event: int
    holder: Any
    key: Any


def rewritten(body: str, find: Find) -> str:
    """Only an event that changes is written anew."""
    whole = jsontext.opened(body)
    if isinstance(whole, str):
        places = [match.span(2) for match in _EVENT.finditer(body)] or [(0, len(body))]
        events = [jsontext.opened(body[start:end]) for start, end in places]
    else:
        places, events = [(0, len(body))], [whole]
    is_stream = len(events) > 1 or isinstance(whole, list)
    # Each event repeats the response's id and model.
    find = functools.cache(find)
    texts: dict[Any, list[_Piece]] = defaultdict(list)
    for number in range(len(events)):
        for path, piece in _pieces(_Piece(number, events, number), ()):
            texts[path if piece.key in _IN_PIECES and is_stream else len(texts)].append(piece)
    changed = {number for pieces in texts.values() for number in _replace_in(pieces, find)}
    parts, done = [], 0
    for number in sorted(changed):
        parts += [body[done : places[number][0]], jsontext.as_text(events[number])]
        done = places[number][1]
    return "".join([*parts, body[done:]])


def _pieces(piece: _Piece, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], _Piece]]:
    value = piece.holder[piece.key]
    if isinstance(value, str):
        yield path, piece
    elif isinstance(value, dict):
        which = repr([value.get(key) for key in _WHICH])
        for key in value:
            yield from _pieces(_Piece(piece.event, value, key), (*path, which, key))
    elif isinstance(value, list):
        for index in range(len(value)):
            yield from _pieces(_Piece(piece.event, value, index), path)


def _replace_in(pieces: list[_Piece], find: Find) -> Iterator[int]:
    """A replacement goes whole into the piece in which its text starts. Yields the events that changed."""
    text = "".join(piece.holder[piece.key] for piece in pieces)
    found, end = find(text), 0
    for piece in pieces if found else ():
        start, end = end, end + len(piece.holder[piece.key])
        parts, done = [], start
        for span, replacement in found:
            if span.start < end and start < span.end:
                parts += [text[done : span.start], replacement] if span.start >= start else []
                done = span.end
        if done > start:
            piece.holder[piece.key] = "".join([*parts, text[done:end]])
            yield piece.event
