"""How each check did across the run."""

from collections import Counter, defaultdict
from typing import NamedTuple

from ci_eval.model.report import Report
from ci_eval.model.results import CheckResult, mean, mean_scores
from ci_eval.report.digest.figures import lacking, with_change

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
    # The fair trials in which it could not be evaluated, which are not in the mean.
    unscored: int = 0

    @property
    def mean(self) -> float | None:
        """Each case counts once, however many trials it had."""
        return mean(self.values)


def scores(report: Report) -> list[Score]:
    results: dict[_Key, list[CheckResult]] = defaultdict(list)
    for case in report.cases:
        for trial in case.trials:
            for check in trial.checks:
                results[_key(check)].append(check)
    means = _scored(report, {key for key, checks in results.items() if checks[0].is_scored})
    fair = (trial for case in report.cases for trial in case.fair_trials)
    unscored = Counter(_key(check) for trial in fair for check in trial.checks if check.error)
    table = []
    for key, checks in results.items():
        passed, values = sum(check.passed for check in checks), list(means.get(key, {}).values())
        table.append(Score(key[1], key[0], passed, len(checks), values, _changes(report, key, means), unscored[key]))
    return sorted(table, key=lambda row: (row.severity, row.passed == row.total))


def _scored(report: Report, keys: set[_Key]) -> dict[_Key, dict[int, float]]:
    """For each of these checks, its mean in each case, by the case's number."""
    means: dict[_Key, dict[int, float]] = {key: {} for key in keys}
    for number, case in enumerate(report.cases if keys else ()):
        checks = (check for trial in case.fair_trials for check in trial.checks if _key(check) in keys)
        for key, value in mean_scores(checks, _key).items():
            means[key][number] = value
    return means


def _key(check: CheckResult) -> _Key:
    return check.severity, check.title


def _changes(report: Report, key: _Key, means: dict[_Key, dict[int, float]]) -> list[float]:
    severity, title = key
    # The baseline has one mean for a gate and a soft check of the same name, which is that of neither.
    twin = means.get(("soft" if severity == "gate" else "gate", title), {})
    return [
        value - case.before.scores[title]
        for number, value in means.get(key, {}).items()
        if (case := report.cases[number]).before
        and title in case.before.scores
        and case.change != "edited"
        and number not in twin
    ]


def foremost(scores: list[Score], most: int) -> list[Score]:
    """Where there are too many to show, a miss is not what is left out."""
    return sorted(scores, key=lambda score: score.passed == score.total)[:most] if scores[most:] else scores


def score_text(score: Score) -> str:
    if (average := score.mean) is None:
        return ""
    text = f"{average:.2f}"
    if (change := mean(score.changes)) is not None:
        text = with_change(text, f"{round(change, 2) + 0:+.2f}", len(score.changes), len(score.values))
    return lacking(text, score.unscored)
