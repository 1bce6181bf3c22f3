"""Server-sent events, one at a time as they arrive, with the bytes that they came in."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_END = re.compile(rb"\n\r?\n|\r\r")


class Event(NamedTuple):
    raw: bytes

    def field(self, name: bytes) -> bytes:
        lines = (line.partition(b":") for line in self.raw.removeprefix(b"\xef\xbb\xbf").splitlines())
        return b"\n".join(value.removeprefix(b" ") for key, _, value in lines if key == name)

    def with_data(self, data: bytes) -> "Event":
        kept = [line for line in self.raw.splitlines() if line and not line.startswith(b"data")]
        return Event(b"\n".join([*kept, b"data: " + data, b"", b""]))


def events_in(pieces: Iterable[bytes], limit: int) -> Iterator[Event]:
    """Raises ValueError at one that is longer than the limit. One that is cut short is dropped, as clients do."""
    buffer = bytearray()
    for piece in pieces:
        searched = max(len(buffer) - 2, 0)
        buffer += piece
        while end := _END.search(buffer, searched):
            yield Event(bytes(buffer[: end.end()]))
            del buffer[: end.end()]
            searched = 0
        if len(buffer) > limit:
            raise ValueError("an event is larger than the limit")
