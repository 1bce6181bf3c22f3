"""From an input's trials to the checks that held in all of them."""

from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple

from msgspec import UNSET

from ci_eval.checks.known import DEFINITION
from ci_eval.drafting.calls import call_checks, call_notes
from ci_eval.drafting.changes import changes_check
from ci_eval.drafting.spelling import flow
from ci_eval.errors import CannotTell
from ci_eval.model.record import TrialRecord
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import Invalid
from ci_eval.text.wording import listed


class Draft(NamedTuple):
    checks: list[dict[str, Any]]
    # Why others were left out, and what these let pass.
    notes: list[str]


def fault_in(records: Sequence[TrialRecord]) -> str | None:
    """Why these trials are nothing to draft from."""
    for number, record in enumerate(records, 1):
        if record.fault:
            return f"In trial {number}, `{record.fault[0]}` failed: {record.fault[1]}"
        if record.crashed or record.status in ("error", "truncated"):
            return f"Trial {number} ended as {record.status}. {record.error or ''}".strip()
    return None


def draft(records: Sequence[TrialRecord], lookups: Set[str] = frozenset()) -> Draft:
    """`lookups` are tools to allow even if these trials did without them."""
    doubts = [(check, _doubt_about(check, records)) for check in _candidates(records, lookups)]
    notes = [f"No {next(iter(check))}: {doubt}" for check, doubt in doubts if doubt]
    checks = [check for check, doubt in doubts if not doubt]
    for check in checks:
        if "only_tools" in check:
            notes += call_notes(records, lookups)
        if "ignore" in check:
            notes.append(f"These vary, so they may be anything: {listed(check['ignore'])}.")
    return Draft(checks, list(dict.fromkeys(notes)))


def _candidates(records: Sequence[TrialRecord], lookups: Set[str]) -> Iterator[dict[str, Any]]:
    # Any other ending fails a case that does not expect it.
    if (statuses := sorted({record.status for record in records})) != ["completed"]:
        yield {"status": statuses if statuses[1:] else statuses[0]}
    yield from call_checks(records, lookups)
    if any(record.changes is not UNSET for record in records):
        yield changes_check(records)


def _doubt_about(written: dict[str, Any], records: Sequence[TrialRecord]) -> str | None:
    """The check is read back as it will be printed, and has to pass every trial."""
    no_graders: Any = None
    try:
        check = DEFINITION.read(documents.parse(flow(written), []))
        outcomes = [check.evaluate(record, no_graders) for record in records]
    except Invalid as error:
        return f"it {error.problems[0].message}"
    except CannotTell as doubt:
        return str(doubt).removeprefix("Cannot tell. ")
    return next((outcome.message for outcome in outcomes if not outcome.passed), None)
