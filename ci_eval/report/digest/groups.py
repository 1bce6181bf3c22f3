"""The cases, sorted by what happened to them."""

import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING, CaseResult
from ci_eval.report.digest.misses import findings

# Fewer than this are as quickly read one by one.
_LEAST_ALIKE = 3
# What differs from case to case in the same failure: what was received, and a call's arguments.
_PARTICULARS = re.compile(r"(?s)(, but |(?<=\w) \{).*")


class Groups(NamedTuple):
    """Each case is in one, and they are in the order in which a reviewer needs them."""

    # Blocking. With a baseline, these passed there.
    broken: list[CaseResult]
    # Blocking, and new or edited.
    unproven: list[CaseResult]
    # Failing, but other cases had settled the run before these had all their trials.
    unconfirmed: list[CaseResult]
    mended: list[CaseResult]
    still_failing: list[CaseResult]
    # Warned although a trial failed.
    tolerated: list[CaseResult]
    soft_misses: list[CaseResult]
    # The run stopped before these had a verdict.
    unfinished: list[CaseResult]
    passed: list[CaseResult]
    skipped: list[CaseResult]


def grouped(report: Report) -> Groups:
    return _grouped(report.cases)


def grouped_blocking(report: Report) -> Groups:
    return _grouped(case for case in report.cases if case.verdict in BLOCKING)


def _grouped(cases: Iterable[CaseResult]) -> Groups:
    groups = Groups(*([] for _ in Groups._fields))
    for case in cases:
        if case.verdict == "passed":
            (groups.mended if case.change == "mended" else groups.passed).append(case)
        elif case.verdict == "skipped":
            (groups.unfinished if case.unsettled else groups.skipped).append(case)
        elif case.unsettled and case.verdict in BLOCKING:
            groups.unconfirmed.append(case)
        elif case.change in ("mended", "still_failing"):
            getattr(groups, case.change).append(case)
        elif case.verdict == "warned":
            (groups.tolerated if case.passes < len(case.trials) else groups.soft_misses).append(case)
        else:
            (groups.unproven if case.change in ("new", "edited") else groups.broken).append(case)
    for found in groups.broken, groups.tolerated:
        found.sort(key=_rise)
    groups.still_failing.sort(key=lambda case: case.verdict not in BLOCKING)
    return groups


def _rise(case: CaseResult) -> float:
    if not case.before or not case.trials:
        return 0
    return case.passes / len(case.trials) - case.before.passes / case.before.trials


def alike(cases: list[CaseResult]) -> list[list[CaseResult]]:
    """Those that block in the same way share a list, which stands where the first of them did."""
    ways = [_way_of_failing(case) for case in cases]
    sharing: dict[Hashable, list[CaseResult]] = {}
    for way, case in zip(ways, cases, strict=True):
        sharing.setdefault(way, []).append(case)
    found = []
    for way, case in zip(ways, cases, strict=True):
        if not way or len(sharing[way]) < _LEAST_ALIKE:
            found.append([case])
        elif sharing[way][0] is case:
            found.append(sharing[way])
    return found


def _way_of_failing(case: CaseResult) -> Hashable:
    if case.verdict not in BLOCKING:
        return None
    found = (finding for finding in findings(case.telling_trial) if finding.blocks)
    # An error's text is the agent's own, and any part of it may be what matters.
    return tuple((f.title, f.message if case.verdict == "errored" else _PARTICULARS.sub("", f.message)) for f in found)


def broken_title(report: Report, otherwise: str) -> str:
    """After an outage, a case that failed is not said to have broken."""
    return "Newly broken" if any(case.change == "broken" for case in report.cases) else otherwise


def is_flaky(case: CaseResult) -> bool:
    return 0 < case.passes < len(case.trials)


def shows_baseline(case: CaseResult) -> bool:
    """Whether the baseline's trial helps to explain the verdict."""
    return case.before is not None and case.change != "same"


def suite_edits(report: Report) -> list[tuple[str, list[str]]]:
    """Deleting a test is the easy way to go green, so these are always shown."""
    if not (comparison := report.comparison):
        return []
    edits = [
        ("Removed", comparison.removed),
        ("Newly skipped", comparison.newly_skipped),
        ("Edited", [case.id for case in report.cases if case.change == "edited"]),
        ("Gates edited", [case.id for case in report.cases if case.regraded]),
        ("No longer selected", comparison.not_selected),
        ("Added", [case.id for case in report.cases if case.change == "new" and case.trials]),
    ]
    return [(title, ids) for title, ids in edits if ids]
