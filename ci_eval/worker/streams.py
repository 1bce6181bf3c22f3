"""Reading what a generator yields, so that it is kept however the generator ends."""

from __future__ import annotations

import codecs

from ci_eval import limits
from ci_eval.worker.recorder import observe
from ci_eval.worker.serialise import nested_to_json, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

# About the least that an event takes as JSON.
_EVENT_BYTES = 50


class Spool:
    """A file with a line for each chunk, which the parent reads only if this process hangs or dies.

    Batches would lose the last words, and the parent would be slow to read a line for each chunk from the pipe.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.file: IO[bytes] | None = None

    def add(self, chunk: Any) -> None:
        if self.file is None:
            self.file = open(self.path, "wb", buffering=0)  # noqa: SIM115
        self.file.write(f"{nested_to_json(chunk)}\n".encode())

    def clear(self) -> None:
        if self.file:
            self.file.truncate(0)
            self.file.close()
            self.file = None


class SizeLimit:
    """Stops an endless stream before it has filled the memory."""

    size = 0

    def count(self, chunk: Any) -> None:
        self.size += len(chunk) + 1 if isinstance(chunk, str) else _EVENT_BYTES
        if self.size > limits.RESPONSE_BYTES:
            raise OverflowError(f"it streamed more than the limit of {limits.RESPONSE_BYTES // limits.MIB} MiB")


class Stream:
    def __init__(self, spool: Spool | None) -> None:
        self.spool, self.size_limit = spool, SizeLimit()
        self.chunks: list[Any] = []
        # A character's bytes may be split between two chunks.
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self, chunks: Any) -> tuple[str, str]:
        try:
            for chunk in chunks:
                self._add(chunk)
        except BaseException:
            self._keep()
            raise
        return self._answer()

    async def read_async(self, chunks: Any) -> tuple[str, str]:
        try:
            async for chunk in chunks:
                self._add(chunk)
        except BaseException:
            self._keep()
            raise
        return self._answer()

    def _add(self, chunk: Any) -> None:
        if isinstance(chunk, (bytes, bytearray)):
            chunk = self.decoder.decode(chunk)
        self.size_limit.count(chunk)
        self.chunks.append(chunk)
        if self.spool:
            # Only LangChain can add its chunks up, and its hooks have the calls.
            self.spool.add(chunk.text if type(chunk).__name__ == "AIMessageChunk" else chunk)

    def _keep(self) -> None:
        if self.spool:
            self.spool.clear()
        # All of an endless stream would be refused as too large.
        if self.size_limit.size > limits.RESPONSE_BYTES:
            del self.chunks[len(self.chunks) // 100 :]
        if self.chunks:
            whole = self._joined()
            observe("chunks", value=self.chunks if whole is None else [whole])

    def _answer(self) -> tuple[str, str]:
        if rest := self.decoder.decode(b"", final=True):
            self.chunks.append(rest)
        whole = self._joined()
        return ("stream", to_json(self.chunks)) if whole is None else ("value", to_json(whole))

    def _joined(self) -> Any:
        chunks = self.chunks
        if all(isinstance(chunk, str) for chunk in chunks):
            return "".join(chunks)
        if all(type(chunk).__name__ == "AIMessageChunk" for chunk in chunks):
            return chunks[0] + chunks[1:] if chunks[1:] else chunks[0]
        return None
