"""The figures that a baseline passes on to the next."""

from msgspec.structs import replace

from ci_eval.model.pass_rate import pass_rate
from ci_eval.model.report import Point, Report, judged
from ci_eval.model.results import mean, spending

MOST_BASELINES = 30


def point_of(report: Report) -> Point:
    trials = [found for case in report.cases if (found := case.fair_trials)]
    cost = mean([cost for found in trials if (cost := spending(found)[2]) is not None])
    point = Point(report.commit, report.created, pass_rate(report.cases), cost)
    if not (comparison := report.comparison) or comparison.before is None or comparison.after is None:
        return point
    lost = comparison.removed or comparison.newly_skipped or comparison.not_selected
    gained = any(case.trials and case.change in ("new", "edited") for case in report.cases)
    return replace(point, shared_rates=(comparison.before, comparison.after), same_cases=not (lost or gained))


def with_history(report: Report, old: Report | None) -> Report:
    earlier = (old.history or [point_of(old)]) if old else []
    is_baseline = report.as_baseline and not report.error
    return replace(report, history=[*earlier, point_of(report)][-MOST_BASELINES:] if is_baseline else earlier)


def not_kept(report: Report) -> Report:
    """Of a run that recorded. It cannot be a new starting point, so a decline is left for the next run that can."""
    report = replace(report, as_baseline=False, past=[], history=report.history[: None if report.error else -1])
    if report.comparison and report.comparison.slid:
        return judged(replace(report, comparison=replace(report.comparison, slid=False, slide=None)))
    return report
