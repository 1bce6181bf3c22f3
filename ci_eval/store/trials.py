"""The file of trials. Each is masked, encoded and appended once, and only its summary stays in memory."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from ci_eval import limits
from ci_eval.model.large_values import LargeValues
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import CaseResult, Trial, TrialSummary, as_type
from ci_eval.model.summaries import AnswerSummary, RecordSummary
from ci_eval.store import redaction
from ci_eval.system.process import scratch_file
from ci_eval.text import masking


class Text:
    """A piece of JSON in a store's file, or in memory if the disk had no room."""

    def __init__(self, source: "TrialStore | bytes", offset: int, size: int, secrets: int | None) -> None:
        self._source, self._offset, self._size = source, offset, size
        # How many secrets were known when it was masked, if it was.
        self.secrets = secrets

    def read(self) -> bytes:
        if isinstance(self._source, bytes):
            return self._source[self._offset : self._offset + self._size]
        return self._source.read(self._offset, self._size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and self.read() == other.read()


class TrialStore:
    """Each line is [entry, trial]. Only a journal has entries."""

    def __init__(self, file: IO[bytes] | None) -> None:
        self._file, self._lock = file, threading.Lock()
        # What the disk has had no room for, in order. The first may be the rest of a line that was cut.
        self._unwritten: deque[bytes] = deque()

    @property
    def is_full(self) -> bool:
        return bool(self._unwritten)

    def add(self, trial: Trial, entry: Struct | None = None) -> TrialSummary:
        secrets, trial = masking.known(), redaction.with_masked_answers(trial)
        parts = _encoded(trial)
        if redaction.may_hold_secret(_line(entry, trial, parts[:1])):
            parts = _encoded(trial := redaction.masked_trial(trial))
        return self._summary(trial, _line(entry, trial, parts), parts, secrets)

    def add_unmasked(self, trial: Trial) -> TrialSummary:
        """One of a report that was read. It is masked only if it gets into an output."""
        parts = _encoded(trial)
        return self._summary(trial, _line(None, trial, parts), parts, None)

    def add_record(self, record: TrialRecord) -> RecordSummary:
        return self.add_unmasked(Trial("passed", record, [])).run

    def keep_line(self, line: str) -> Callable[[], str]:
        """Gives a way to read it back."""
        data = line.encode()
        start = self.append(data + b"\n")
        text = Text(data if start is None else self, start or 0, len(data), None)
        return lambda: text.read().decode()

    def _summary(self, trial: Trial, line: bytes, parts: list[bytes], secrets: int | None) -> TrialSummary:
        start, end, texts = self.append(line), 0, []
        for part in parts:
            offset = line.index(part, end)
            texts.append(Text(line if start is None else self, (start or 0) + offset, len(part), secrets))
            end = offset + len(part)
        answers = [AnswerSummary(a.role, text, a.credentials) for a, text in zip(trial.answers, texts[1:], strict=True)]
        return as_type(TrialSummary, trial, run=RecordSummary.of(trial.run, texts[0]), answers=answers)

    def append(self, line: bytes) -> int | None:
        """Gives where it starts. On a full disk the run goes on, and the line is written once there is room again."""
        with self._lock, suppress(OSError):
            self._unwritten.append(line)
            while self._file:
                start = self._file.seek(0, os.SEEK_END)
                written = self._file.write(self._unwritten[0])
                if rest := self._unwritten.popleft()[written:]:
                    self._unwritten.appendleft(rest)
                    break
                if not self._unwritten:
                    return start
        return None

    def lines(self) -> Iterator[bytes]:
        offset, rest = 0, b""
        while piece := self.read(offset, max(limits.MIB, len(rest))):
            offset += len(piece)
            *whole, rest = (rest + piece).split(b"\n")
            yield from whole
        yield from b"".join([rest, *self._unwritten]).split(b"\n")[:-1]

    def read(self, offset: int, size: int) -> bytes:
        assert self._file
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


@functools.cache
def temporary() -> TrialStore:
    """For the trials that no later run will look for."""
    try:
        return TrialStore(scratch_file())
    except OSError:
        return TrialStore(None)


def _encoded(trial: Trial) -> list[bytes]:
    return [msgspec.json.encode(part) for part in (trial.run, *trial.answers)]


def _line(entry: Struct | None, trial: Trial, parts: list[bytes]) -> bytes:
    return msgspec.json.encode([entry, replace(trial, run=Raw(parts[0]), answers=list(map(Raw, parts[1:])))]) + b"\n"


def encode_case(case: CaseResult, large: LargeValues) -> bytes:
    trials = [
        replace(
            trial, run=Raw(trial.run.text.read()), answers=[large.stored(answer.load()) for answer in trial.answers]
        )
        for trial in case.trials
    ]
    before = case.before and replace(case.before, run=Raw(case.before.run.text.read()))
    return msgspec.json.encode(replace(case, trials=trials, before=before))
