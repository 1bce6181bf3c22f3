"""Token counts for a stream of Chat Completions, which has them only if they are asked for.

LangChain asks only while no base URL is set, so `observe` would cost it the counts. We ask in any client's place.
"""

import re
from collections.abc import Iterable, Iterator

from ci_eval.evidence.exchange import Exchange
from ci_eval.text import jsontext

_FINISHED = re.compile(rb'"finish_reason":\s*"\w')


def lacks_usage(exchange: Exchange) -> bool:
    request = exchange.request
    is_stream = exchange.path.endswith("/chat/completions") and request.get("stream") is True
    return is_stream and "stream_options" not in request and not exchange.header("content-encoding")


def asking_for_usage(body: bytes) -> bytes:
    """The agent's own bytes are kept."""
    return body.rstrip().removesuffix(b"}") + b',"stream_options":{"include_usage":true}}'


def with_usage_moved(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The counts come in a chunk with no choice, which breaks a client that did not ask. They join the one before."""
    held = b""
    for piece in pieces:
        held += piece
        finished = _FINISHED.search(held)
        cut = held.rfind(b"\n", 0, finished.start() if finished else len(held)) + 1
        yield held[:cut]
        held = held[cut:]
        if held.rstrip().endswith(b"[DONE]") and held.endswith(b"\n\n"):
            yield _moved(held.splitlines(keepends=True))
            held = b""
    yield _moved(held.splitlines(keepends=True))


def _moved(lines: list[bytes]) -> bytes:
    chunks = {place: chunk for place, line in enumerate(lines) if isinstance(chunk := _chunk_in(line), dict)}
    last = max((place for place, chunk in chunks.items() if chunk.get("choices")), default=None)
    counts = [place for place, chunk in chunks.items() if chunk.get("usage") and not chunk.get("choices")]
    if last is None or not counts:
        return b"".join(lines)
    lines[last] = b"data: %s\n" % jsontext.dump(chunks[last] | {"usage": chunks[counts[-1]]["usage"]}).encode()
    # An event is its line and the blank one after it.
    return b"".join(line for place, line in enumerate(lines) if place not in counts and place - 1 not in counts)


def _chunk_in(line: bytes) -> object:
    return jsontext.opened(line.removeprefix(b"data:").decode(errors="replace").strip())
