"""The figures that a baseline passes on to the next."""

from msgspec.structs import replace

from ci_eval.model.results import Point, Report, count_passes, mean, spending

MOST_BASELINES = 30


def point_of(report: Report) -> Point:
    trials = [found for case in report.cases if (found := case.fair_trials)]
    pass_rate = mean([count_passes(found) / len(found) for found in trials])
    cost = mean([cost for found in trials if (cost := spending(found)[2]) is not None])
    return Point(report.commit, report.created, pass_rate, cost)


def with_history(report: Report, old: Report | None) -> Report:
    earlier = (old.history or [point_of(old)]) if old else []
    is_baseline = report.as_baseline and not report.error
    return replace(report, history=[*earlier, point_of(report)][-MOST_BASELINES:] if is_baseline else earlier)
