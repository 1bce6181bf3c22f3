"""How each check did across the run."""

from collections import defaultdict
from typing import NamedTuple

from ci_eval.model.results import CaseResult, CheckResult, Report, mean
from ci_eval.report.digest.figures import with_change

# A check's severity and title.
_Key = tuple[str, str]


class Score(NamedTuple):
    title: str
    severity: str
    # Over every trial.
    passed: int
    total: int
    # For a scored check, each case's mean over its fair trials, and how far that moved where the baseline has one.
    values: list[float]
    changes: list[float]

    @property
    def mean(self) -> float | None:
        """Each case counts once, however many trials it had."""
        return mean(self.values)


def scores(report: Report) -> list[Score]:
    results: dict[_Key, list[CheckResult]] = defaultdict(list)
    for case in report.cases:
        for trial in case.trials:
            for check in trial.checks:
                results[check.severity, check.label or check.name].append(check)
    table = {
        key: Score(key[1], key[0], sum([check.passed for check in checks]), len(checks), [], [])
        for key, checks in results.items()
    }
    if scored := {key: table[key] for key, checks in results.items() if checks[0].is_scored}:
        for case in report.cases:
            _add_case(case, scored)
    return sorted(table.values(), key=lambda row: (row.severity, row.passed == row.total))


def _add_case(case: CaseResult, scored: dict[_Key, Score]) -> None:
    found: dict[_Key, list[float]] = {}
    for trial in case.trials:
        for check in () if trial.extra else trial.checks:
            key: _Key = check.severity, check.label or check.name
            if key in scored and not check.error:
                found.setdefault(key, []).append(check.score)
    before = case.before.scores if case.before and case.change != "edited" else None
    for key, values in found.items():
        value, title = sum(values) / len(values), key[1]
        scored[key].values.append(value)
        # The baseline has one mean for a gate and a soft check of the same name, which is that of neither.
        if before and title in before and not (("gate", title) in found and ("soft", title) in found):
            scored[key].changes.append(value - before[title])


def foremost(scores: list[Score], most: int) -> list[Score]:
    """Where there are too many to show, a miss is not what is left out."""
    return sorted(scores, key=lambda score: score.passed == score.total)[:most] if scores[most:] else scores


def score_text(score: Score) -> str:
    if (average := score.mean) is None:
        return ""
    if (change := mean(score.changes)) is None:
        return f"{average:.2f}"
    return with_change(f"{average:.2f}", f"{round(change, 2) + 0:+.2f}", len(score.changes), len(score.values))
