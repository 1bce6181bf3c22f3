"""What stays in memory of a trial's record and answers, so that memory does not grow with their size."""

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
    # Its `read()` gives the record's JSON.
    text: Any

    @classmethod
    def of(cls, record: TrialRecord, text: Any) -> "RecordSummary":
        spent = record.usage, record.cost, record.seconds, len(record.each_turn)
        return cls(record.status, record.error, record.crashed, *spent, record.sources or (), record.models or (), text)

    def load(self) -> TrialRecord:
        return msgspec.json.decode(self.text.read(), type=TrialRecord)


class AnswerSummary(Struct, frozen=True):
    role: str
    text: Any

    def load(self) -> Answer:
        return msgspec.json.decode(self.text.read(), type=Answer)
