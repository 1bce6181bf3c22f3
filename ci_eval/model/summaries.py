"""What stays in memory of a trial's record and answers, so that memory does not grow with their size."""

import functools
from typing import Any

import msgspec
from msgspec import Struct

from ci_eval.model.answers import Answer
from ci_eval.model.record import Status, TrialRecord, Usage


class RecordSummary(Struct, frozen=True):
    status: Status
    error: str | None
    crashed: bool
    usage: Usage | None
    cost: float | None
    seconds: float
    turns: int
    sources: tuple[str, ...]
    models: tuple[str, ...]
    # The names of the tools that were on offer, and of those that were called.
    offered: frozenset[str]
    called: frozenset[str]
    # Its `read()` gives the record's JSON.
    text: Any

    @classmethod
    def of(cls, record: TrialRecord, text: Any) -> "RecordSummary":
        spent = record.usage, record.cost, record.seconds, len(record.each_turn)
        called = frozenset(name for call in record.tool_calls for name in call.names)
        seen = record.sources or (), record.models or (), _shared(frozenset(record.offered or ())), _shared(called)
        return cls(record.status, record.error, record.crashed, *spent, *seen, text)

    def load(self) -> TrialRecord:
        return msgspec.json.decode(self.text.read(), type=TrialRecord)


@functools.lru_cache(maxsize=1024)
def _shared(names: frozenset[str]) -> frozenset[str]:
    """Most trials have the same names, and so hold one set between them."""
    return names


class AnswerSummary(Struct, frozen=True):
    role: str
    text: Any
    credentials: tuple[str, ...] = ()

    def load(self) -> Answer:
        return msgspec.json.decode(self.text.read(), type=Answer)
