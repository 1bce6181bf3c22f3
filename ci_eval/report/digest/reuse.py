"""Whose answers were reused, and why the model was asked again or will be."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from ci_eval.model.results import TIME_FORMAT, Report
from ci_eval.text.wording import count, listed

_MOST_CAUSES = 3


class Cause(NamedTuple):
    # Both are untrusted.
    sentence: str
    diff: str
    ids: list[str]


def asked_again(report: Report) -> tuple[list[Cause], int]:
    """The causes that most cases share, and how many cases had another."""
    sharing: dict[str, list[str]] = {}
    for case in report.cases:
        if case.asked_again:
            sharing.setdefault(case.asked_again, []).append(case.id)
    ranked = sorted(sharing.items(), key=lambda item: -len(item[1]))
    causes = [_cause(text, ids) for text, ids in ranked[:_MOST_CAUSES]]
    return causes, sum(len(ids) for _, ids in ranked[_MOST_CAUSES:])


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
    sharing: dict[str, list[str]] = {}
    for case in report.cases:
        if case.not_reusable:
            sharing.setdefault(case.not_reusable, []).append(case.id)
    for cause, ids in sorted(sharing.items(), key=lambda item: -len(item[1]))[:_MOST_CAUSES]:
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
