"""A long line of a stored answer, such as a system prompt or an image, is written once in a file."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from ci_eval import limits
from ci_eval.model.answers import Answer

_FIELDS = "request", "values", "body"
_LARGE = 300

# Takes a line, and gives a way to get it back.
Keep = Callable[[str], Callable[[], str]]


class LargeValues:
    """For one writing or one reading of a file's answers, in their order. `keep` may hold lines outside memory."""

    def __init__(self, keep: Keep = lambda line: lambda: line) -> None:
        self._keep = keep
        self._written: set[str] = set()
        self._read: dict[str, Callable[[], str]] = {}
        self.begin_case()

    def begin_case(self) -> None:
        """A case's answers are unpacked together, so a small file must not make them fill the memory."""
        self._room, self._last_size = limits.REPORT_BYTES, 0

    def stored(self, answer: Answer) -> Answer:
        if not answer.is_current:
            return answer
        fields: dict[str, Any] = {field: getattr(answer, field).split("\n") for field in _FIELDS}
        repeats = []
        for field, number, digest in _large_lines(fields):
            if digest in self._written:
                fields[field][number] = ""
                repeats.append((field, number, digest))
            self._written.add(digest)
        return replace(answer, repeats=repeats, **_joined(fields))

    def restored(self, answer: Answer) -> Answer:
        """Raises ValueError if the file was damaged."""
        fields: dict[str, Any] = {field: getattr(answer, field).split("\n") for field in _FIELDS}
        for field, number, digest in _large_lines(fields):
            if digest not in self._read:
                self._read[digest] = self._keep(fields[field][number])
        size = min(sum(answer.shared) + sum(answer.shared_values), self._last_size)
        size += len(answer.request) + len(answer.values)
        for field, number, digest in answer.repeats:
            if digest not in self._read or number >= len(fields.get(field, ())):
                raise ValueError("an answer repeats a value that the file does not hold")
            fields[field][number] = line = self._read[digest]()
            if (size := size + len(line)) > self._room:
                break
        self._room, self._last_size = self._room - size, size
        if self._room < 0:
            raise ValueError(f"a case's answers are over the limit of {limits.REPORT_BYTES // limits.MIB:,} MiB")
        return replace(answer, repeats=[], **_joined(fields))


def _large_lines(fields: dict[str, list[str]]) -> list[tuple[str, int, str]]:
    return [
        (field, number, blake2b(line.encode(), digest_size=12).hexdigest())
        for field, lines in fields.items()
        for number, line in enumerate(lines)
        if len(line) >= _LARGE
    ]


def _joined(fields: dict[str, list[str]]) -> dict[str, Any]:
    return {field: "\n".join(lines) for field, lines in fields.items()}
