"""The first thing that a report says. Apart from `notes`, none of it holds text of the user's or the agent's."""

from typing import Literal

from ci_eval.model.report import Report, Summary
from ci_eval.report.digest import rates
from ci_eval.report.digest.groups import Groups, grouped_blocking
from ci_eval.report.digest.reuse import reuse_notes
from ci_eval.text.wording import count, listed


def headline(report: Report) -> str:
    return ". ".join([verdict(report), *details(report)])


def tone(report: Report) -> Literal["passed", "warned", "failed"]:
    """A pass that had no gate or no baseline to meet gets no green tick."""
    if not report.passed:
        return "failed"
    return "passed" if report.has_gates and not report.lacks_baseline else "warned"


def verdict(report: Report) -> str:
    summary = report.summary
    ran, failed = len(report.cases) - summary.skipped, summary.failed + summary.errored
    if report.error:
        text = "Interrupted" if report.interrupted else "Incomplete" if report.cases else "Not evaluated"
        return f"{text}: {failed:,} of {count(ran, 'finished case')} failed" if ran else text
    if not failed and report.comparison and report.comparison.slide:
        origin = rates.slide_origin(report.comparison.slide)
        return f"Failed: the pass rate of {count(ran, 'case')} has declined since {origin}"
    if not report.passed:
        return f"Failed: {failed:,} of {count(ran, 'case')}{_kinds_of_failure(report, grouped_blocking(report))}"
    return f"Passed: {count(ran, 'case')}" if report.has_gates else f"Scored {count(ran, 'case')}, with no gates"


def _kinds_of_failure(report: Report, groups: Groups) -> str:
    """Each failed case is counted once, as the sections below count it."""
    if not report.comparison and not groups.unconfirmed:
        return ""
    kinds = {
        "newly broken" if report.comparison else "confirmed": groups.broken,
        "new or edited": groups.unproven,
        "failing on both sides": groups.still_failing,
        "not confirmed": groups.unconfirmed,
    }
    parts = [f"{len(cases):,} {kind}" for kind, cases in kinds.items() if cases]
    return f" ({', '.join(parts)})" if parts else ""


def details(report: Report) -> list[str]:
    """The sentences that follow the verdict, without their full stops."""
    return [*_other_counts(report), *_edits(report), *_kind_of_run(report)]


def _other_counts(report: Report) -> list[str]:
    summary = report.summary
    found = [sentence for sentence in (_errors(summary), _warnings(summary)) if sentence]
    unfinished = sum(case.unsettled and case.verdict == "skipped" for case in report.cases)
    noun = "more case" if len(report.cases) > summary.skipped else "case"
    if unfinished:
        found.append(f"{_were(unfinished, noun)} left unfinished")
    if skipped := summary.skipped - unfinished:
        found.append(f"{_were(skipped, noun)} skipped")
    if unchanged := sum(case.unchanged for case in report.cases):
        found.append(f"{_were(unchanged, 'case')} unchanged, so the model's answers were reused")
    return found


def _errors(summary: Summary) -> str | None:
    if not summary.errored:
        return None
    if not summary.failed:
        return "The failure is an error" if summary.errored == 1 else "The failures are all errors"
    return f"{summary.errored:,} of the failures {'is an error' if summary.errored == 1 else 'are errors'}"


def _warnings(summary: Summary) -> str | None:
    if not summary.warned:
        return None
    have = "has a warning" if summary.warned == 1 else "have warnings"
    rest, any_failed = summary.warned + summary.passed, summary.failed or summary.errored
    if rest == 1:
        return f"{'The other' if any_failed else 'It'} {have}"
    return f"{summary.warned:,} of {f'the other {rest:,}' if any_failed else 'them'} {have}"


def _edits(report: Report) -> list[str]:
    if not report.comparison:
        return []
    edits = {"removed": len(report.comparison.removed), "edited": sum(c.change == "edited" for c in report.cases)}
    return [f"{_were(number, 'case')} {what}" for what, number in edits.items() if number]


def _kind_of_run(report: Report) -> list[str]:
    found = []
    if report.replayed:
        found.append("This is a replay (agent not run)")
    if report.as_baseline and not report.error:
        found.append("This run is recorded as a baseline")
    if report.shard:
        found.append(f"This is shard {report.shard[0]} of {report.shard[1]}")
    if report.lacks_baseline and not report.error:
        found.append(
            "The baseline could not be read, so no failure is excused"
            if report.baseline_unreadable
            else "There is no baseline yet, so every case is new and must pass once in 4 trials"
        )
    return found


def _were(number: int, noun: str) -> str:
    return f"{count(number, noun)} {'was' if number == 1 else 'were'}"


def trend(report: Report) -> str | None:
    return " ".join(filter(None, [rates.trend(report), rates.decline(report)])) or None


def notes(report: Report) -> list[str]:
    found = [*reuse_notes(report), *rates.not_compared(report), *report.notes]
    if report.comparison and report.comparison.slide and report.comparison.slide.worst:
        found.insert(0, f"The cases that have fallen most: {listed(report.comparison.slide.worst)}")
    if rates.may_be_luck(report):
        found.append(
            "This result rests on statistics alone. If this change cannot have caused it, the baseline may have been "
            "lucky: run the workflow again on the base branch, by hand or on a schedule, to add trials to it."
        )
    return found
