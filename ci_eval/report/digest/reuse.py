"""Why the model was asked again, where its answers could have been reused."""

from typing import NamedTuple

from ci_eval.model.results import Report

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
