"""A manifest once it has been read: cases ready to run."""

from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from ci_eval.checks.base import Check
from ci_eval.checks.schemas import Schema
from ci_eval.syntax.options import Record
from ci_eval.syntax.paths import Lookup
from ci_eval.syntax.patterns import Pattern
from ci_eval.targets.base import Target


class Endpoint(Struct):
    """The target or the judge."""

    target: Target
    where: str
    # Why it cannot start: variables that are not set. That matters only once it is needed.
    unset: str | None
    # What makes this judge the same as another.
    identity: Any


class Suite(Struct, eq=False):
    name: str | None
    file: str
    folder: Path
    environment: dict[str, str]
    target: Endpoint
    judge: Endpoint | None
    concurrency: int
    cases: list["Case"]


class Rows(Struct, eq=False):
    """The cases of one dataset, which pass together if this share of them does."""

    pass_rate: float
    count: int


class Case(Struct, kw_only=True, eq=False, gc=False):
    id: str = ""
    inputs: tuple[Any, ...]
    checks: list[Check]
    # Empty unless the case is a conversation.
    turn_checks: tuple[list[Check], ...] = ()
    context: Any = None
    timeout: float = 120
    repeat: int = 1
    pass_rate: float | Literal["baseline"] = 1
    tags: tuple[str, ...] = ()
    description: str | None = None
    skip: str | None = None
    line: int = 0
    row: str | None = None
    rows: Rows | None = None

    def all_checks(self) -> Iterator[Check]:
        yield from self.checks
        for checks in self.turn_checks:
            yield from checks

    def input_hash(self) -> str:
        return _digest(_ENCODER.encode([self.inputs, self.context]))

    def gates_hash(self, judge: Endpoint | None) -> str:
        """Stored baselines hold this, so what goes into it must not change between releases."""
        scopes = [self.checks, *self.turn_checks]
        gates = [
            b"\n".join(sorted([_signature(c, judge) for c in checks if c.severity == "gate"])) for checks in scopes
        ]
        return _digest(b"\n\n".join(gates))


def _signature(check: Check, judge: Endpoint | None) -> bytes:
    if not check.signature:
        judged = [judge and judge.identity] if any(part.kind == "judge" for part in check.parts()) else []
        check.signature = _ENCODER.encode([check.meaning(), *judged])
    return check.signature


def _as_written(value: Any) -> Any:
    if isinstance(value, Pattern):
        return {"$regex": value.text}
    if isinstance(value, Lookup):
        return value.text
    if isinstance(value, Schema):
        return value.documents
    if isinstance(value, Record):
        return value.given
    raise NotImplementedError(type(value))


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=10).hexdigest()


_ENCODER = msgspec.json.Encoder(enc_hook=_as_written, order="sorted")
