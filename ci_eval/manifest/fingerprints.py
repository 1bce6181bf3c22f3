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
    scopes = []
    for checks in case.checks, *case.turn_checks:
        gates = [_signature(check, judge) for check in checks if check.severity == "gate"]
        scopes.append(b"[%s]" % b"]\n[".join(sorted(gates)) if gates else b"")
    return _digest(b"\n\n".join(scopes))


def check_hash(check: Check, judge: Endpoint | None) -> str:
    return _digest(b"[%s]" % _signature(check, judge))


def digest_of(value: Any) -> str:
    return _digest(encode(value))


def _signature(check: Check, judge: Endpoint | None) -> bytes:
    return check.signature + b"," + encode(judge and judge.identity) if check.asks_judge else check.signature


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=10).hexdigest()
