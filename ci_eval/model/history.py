"""The figures that a baseline passes on to the next."""

from ci_eval.model.results import Point, Report, count_passes, mean, spending

MOST_BASELINES = 30


def point_of(report: Report) -> Point:
    trials = [found for case in report.cases if (found := case.fair_trials)]
    pass_rate = mean([count_passes(found) / len(found) for found in trials])
    cost = mean([cost for found in trials if (cost := spending(found)[2]) is not None])
    return Point(report.commit, report.created, pass_rate, cost)
