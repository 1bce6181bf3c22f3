"""What the page says about the run as a whole."""

from heapq import nlargest
from typing import Any

from ci_eval.model.history import point_of
from ci_eval.model.report import Point, Report
from ci_eval.report import digest
from ci_eval.report.digest.spending import spent_by
from ci_eval.text.wording import count, listed

_BINS = 10
_SLOWEST = 5


def describe(report: Report) -> dict[str, Any]:
    causes, others = digest.asked_again(report)
    rerun = digest.rerun_elsewhere(report)
    return {
        "tone": digest.tone(report),
        "verdict": digest.verdict(report),
        "details": " ".join(filter(None, [*(f"{text}." for text in digest.details(report)), digest.trend(report)])),
        "about": _about(report),
        "notes": [*digest.notes(report), *_untested(report)],
        "error": report.error,
        "rerun": rerun._asdict() if rerun else None,
        "figures": digest.costs(report),
        "edits": digest.suite_edits(report),
        "caseEdits": digest.case_edits(report),
        "askedAgain": [{**cause._asdict(), "cases": count(len(cause.ids), "case")} for cause in causes],
        "otherReasons": f"{count(others, 'case')} had other reasons, which each of them shows." if others else None,
        "scores": list(map(_score, digest.scores(report))),
        "slowest": _slowest(report),
        "history": _history(report, point_of(report)),
        "targets": _targets(report),
    }


def _untested(report: Report) -> list[str]:
    tools = digest.new_untested_tools(report)
    return [f"{digest.untested_title(report)}: {listed(tools)}"] if tools else []


def _about(report: Report) -> list[str]:
    parts = [
        report.name,
        _commit(report),
        _moment(report.created),
        f"Compared with {report.comparison.baseline}" if report.comparison else None,
    ]
    return [part for part in parts if part]


def _commit(report: Report) -> str | None:
    if not report.commit:
        return None
    return f"Commit {report.commit[:7]}" + (", with uncommitted edits" if report.edits else "")


def _moment(created: str | None) -> str:
    return f"{created[:10]} {created[11:16]} UTC" if created else ""


def _score(score: digest.Score) -> dict[str, Any]:
    bins = [0] * _BINS if score.values else []
    for value in score.values:
        bins[int(min(max(value * _BINS + 1e-9, 0), _BINS - 1))] += 1
    return {
        "title": score.title,
        "severity": score.severity,
        "passed": f"{score.passed:,} of {score.total:,}",
        "missed": score.passed < score.total,
        "mean": digest.score_text(score),
        "bins": bins,
    }


def _slowest(report: Report) -> list[tuple[str, float, str]]:
    times = nlargest(_SLOWEST, ((spent_by(case)[0], case.id) for case in report.cases if case.trials))
    return [(id, seconds / times[0][0], digest.duration(seconds)) for seconds, id in times if seconds]


def _history(report: Report, now: Point) -> list[dict[str, Any]]:
    """The baselines, and then this run unless it is the last of them."""
    points = [(point.commit[:7] if point.commit else "baseline", point) for point in report.history]
    if points and not report.as_baseline and not report.error:
        points.append(("this run", now))
    earlier = [None, *(point for _, point in points)]
    return [
        {
            "name": name,
            "when": _moment(point.created),
            "rate": None if point.pass_rate is None else (point.pass_rate, digest.percent(point.pass_rate)),
            "cost": None if point.cost is None else (point.cost, digest.amount(point.cost)),
            "steps": _steps(last, point) if last else {},
            "sameCases": point.same_cases,
            "isNow": point is now,
        }
        for (name, point), last in zip(points, earlier, strict=False)
    ]


def _steps(last: Point, point: Point) -> dict[str, Any]:
    """From where to where each figure went, over the cases that both had."""
    has_costs = point.same_cases and last.cost is not None and point.cost is not None
    return {"rate": point.shared_rates, "cost": (last.cost, point.cost) if has_costs else None}


def _targets(report: Report) -> list[tuple[str, list[tuple[str, str]]]]:
    return [
        (file, [(".".join(path), value) for path, value in digest.settings_of(described)])
        for file, described in report.targets.items()
    ]
