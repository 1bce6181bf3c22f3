"""Whose answers were reused, and why the model was asked again or will be."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from ci_eval.model.report import TIME_FORMAT, Report
from ci_eval.text.wording import count, listed

_MOST_CAUSES = 3


class Cause(NamedTuple):
    # Both are untrusted.
    sentence: str
    diff: str
    ids: list[str]


def asked_again(report: Report) -> tuple[list[Cause], int]:
    """The causes that most cases share, and how many cases had another."""
    ranked = _commonest_first((case.asked_again, case.id) for case in report.cases)
    causes = [_cause(text, ids) for text, ids in ranked[:_MOST_CAUSES]]
    return causes, sum(len(ids) for _, ids in ranked[_MOST_CAUSES:])


def _commonest_first(reasons: Iterable[tuple[str | None, str]]) -> list[tuple[str, list[str]]]:
    """Each reason, with the ids of the cases that have it."""
    sharing: dict[str, list[str]] = {}
    for reason, id in reasons:
        if reason:
            sharing.setdefault(reason, []).append(id)
    return sorted(sharing.items(), key=lambda item: -len(item[1]))


def _cause(text: str, ids: list[str]) -> Cause:
    sentence, _, diff = text.partition("\n")
    return Cause(sentence, diff.strip("\n"), ids)


def reuse_notes(report: Report) -> list[str]:
    """They hold text of the user's and the agent's."""
    notes = []
    if dates := _dates(report, "file"):
        notes.append(f"The author recorded the model's answers {_when(dates, report)}. The code and checks ran here.")
    if dates := _dates(report, "baseline"):
        notes.append(f"The baseline's answers were given {_when(dates, report)}.")
    for cause, ids in _commonest_first((case.not_reusable, case.id) for case in report.cases)[:_MOST_CAUSES]:
        notes.append(f"{count(len(ids), 'case')} ({listed(ids, 3)}) will not be reused. {' '.join(cause.split())}")
    if set_aside := sum(case.replays_set_aside for case in report.cases):
        notes.append(f"Beside the trials, {count(set_aside, 'replay')} confirmed a failure or had to be set aside.")
    return notes


def _dates(report: Report, source: str) -> list[str]:
    return sorted({t.answered for case in report.cases for t in case.trials if t.reused == source and t.answered})


def _when(dates: list[str], report: Report) -> str:
    first, last = dates[0][:10], dates[-1][:10]
    text = f"on {first}" if first == last else f"between {first} and {last}"
    with suppress(ValueError):
        age = datetime.strptime(report.created or "", TIME_FORMAT) - datetime.strptime(dates[0], TIME_FORMAT)
        if age.days > 0:
            return f"{text}, {'' if first == last else 'up to '}{count(age.days, 'day')} ago"
    return text
