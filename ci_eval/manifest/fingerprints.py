"""How a later run knows a case. Stored baselines hold these, so what goes into them must never change."""

from hashlib import blake2b
from typing import Any

from ci_eval.checks.base import Check
from ci_eval.checks.signatures import encode
from ci_eval.manifest.suite import Case, Endpoint


def input_hash(case: Case, simulator: Endpoint | None = None) -> str:
    parts = [case.inputs, case.context]
    if case.world or case.fakes or case.user:
        user = case.user and [case.user.instructions, case.user.max_turns, simulator and simulator.identity]
        parts += [case.world and case.world.identity, case.fakes, user]
    return _digest(encode(parts))


def gates_hash(case: Case, judge: Endpoint | None) -> str:
    scopes = case.checks, *case.turn_checks
    gates = [b"\n".join(sorted([_signature(c, judge) for c in checks if c.severity == "gate"])) for checks in scopes]
    return _digest(b"\n\n".join(gates))


def check_hash(check: Check, judge: Endpoint | None) -> str:
    return _digest(_signature(check, judge))


def digest_of(value: Any) -> str:
    return _digest(encode(value))


def _signature(check: Check, judge: Endpoint | None) -> bytes:
    if check.calls_out and check.asks_judge:
        return b"[%s,%s]" % (check.signature, encode(judge and judge.identity))
    return b"[%s]" % check.signature


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=10).hexdigest()
