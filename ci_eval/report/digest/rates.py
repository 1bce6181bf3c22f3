"""How the pass rate moved, and what can honestly be said of that."""

import re
from collections import Counter
from collections.abc import Iterator

from ci_eval.model.pass_rate import counted_trials, pass_rate
from ci_eval.model.report import Comparison, Report, Slide
from ci_eval.model.results import BLOCKING, CaseResult, count_passes
from ci_eval.report.digest.figures import percent, points
from ci_eval.text.wording import count, listed
from ci_eval.verdicts.statistics import NOISE_LEVEL, chance_of_fall

# A fall that is less likely than this is not put down to the baseline's luck.
_LUCK_LEVEL = 0.001


def rate_row(report: Report) -> Iterator[tuple[str, str]]:
    if (rate := pass_rate(report.cases)) is None:
        if any(map(counted_trials, report.cases)):
            yield "Pass rate", "not known without --all-trials"
        return
    before = report.comparison.before if report.comparison and _is_whole(report, report.comparison) else None
    is_cut = any(case.counted and case.fair_trials[case.counted :] for case in report.cases)
    yield "Pass rate", percent(rate, before) + (" (before any case could stop early)" if is_cut else "")


def trend(report: Report) -> str | None:
    """A rate over only some of the cases would be a second pass rate, so their change is given in points."""
    comparison = report.comparison
    if not comparison or comparison.before is None or comparison.after is None or pass_rate(report.cases) is None:
        return None
    before, after = percent(comparison.before, comparison.after), percent(comparison.after, comparison.before)
    fell = before != after and comparison.after < comparison.before
    verb, cases = "fell" if fell else "rose", count(comparison.cases, "case")
    if _is_whole(report, comparison):
        move = f"stayed at {after}" if before == after else f"{verb} from {before} to {after}"
        text = f"The pass rate {move} across {cases}"
    else:
        move = "stayed the same" if before == after else f"{verb} by {points(comparison.after - comparison.before)}"
        text = f"The pass rate {move} across the {cases} that both runs had"
    if comparison.dropped:
        more = ", which" if fell else ". Further trials showed a fall that"
        return f"{text}{more} is more than noise."
    return f"{text}, which noise explains." if fell and _is_noise(report, comparison) else f"{text}."


def _is_whole(report: Report, comparison: Comparison) -> bool:
    return comparison.cases == sum(bool(counted_trials(case)) for case in report.cases)


def _is_noise(report: Report, comparison: Comparison) -> bool:
    compared = _compared(report)
    chance = _chance(compared)
    return report.passed and len(compared) == comparison.cases and chance is not None and chance > NOISE_LEVEL


def may_be_luck(report: Report) -> bool:
    """Each case that breaks by itself is unlikely to be luck, so several are not. Nor is a fall after an edit."""
    if not report.comparison or not report.comparison.by_statistics or report.comparison.slid or report.differences:
        return False
    blocking = sum(case.verdict in BLOCKING for case in report.cases)
    return (report.comparison.dropped or blocking == 1) and (_chance(_compared(report)) or 0) > _LUCK_LEVEL


def _compared(report: Report) -> list[CaseResult]:
    return [c for c in report.cases if c.pass_rate == "baseline" and c.before and not c.doubt and counted_trials(c)]


def _chance(cases: list[CaseResult]) -> float | None:
    """None if every trial was reused, so that there is nothing to test."""
    drawn = [(case.before, counted_trials(case)) for case in cases if not case.unchanged]
    counts = [(old.passes, old.trials, count_passes(now), len(now)) for old, now in drawn if old]
    return chance_of_fall(counts) if counts else None


def not_compared(report: Report) -> Iterator[str]:
    if not report.comparison:
        return
    reasons = Counter(filter(None, map(_why_not_compared, report.cases)))
    if reasons:
        parts = (f"{reason} ({cases:,})" if len(reasons) > 1 else reason for reason, cases in reasons.most_common())
        yield f"{count(reasons.total(), 'case')} could not be compared with the baseline: {listed(parts, 4)}."


def _why_not_compared(case: CaseResult) -> str | None:
    if not case.trials:
        return None
    if case.change in ("new", "edited"):
        return case.change
    if case.doubt:
        return case.doubt[0].lower() + case.doubt[1:].removesuffix(" of it")
    return None if counted_trials(case) else "an outage spoiled every trial"


def slide_origin(slide: Slide) -> str:
    """A fork's report may hold anything as its commit."""
    is_commit = slide.commit and re.fullmatch("[0-9a-f]{7,64}", slide.commit)
    return f"commit {slide.commit[:7]}" if slide.commit and is_commit else "an earlier baseline"


def decline(report: Report) -> str | None:
    """Our own words and figures alone."""
    if not report.comparison or not (slide := report.comparison.slide):
        return None
    return (
        f"Since {slide_origin(slide)}, {count(slide.baselines, 'baseline')} ago, the pass rate has fallen by "
        f"{points(slide.fall)} across {count(slide.cases, 'case')}, which is more than noise. "
        "Later runs are compared with this one."
    )
