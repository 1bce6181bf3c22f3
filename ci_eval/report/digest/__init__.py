"""What every renderer says about a Report. Each figure and each choice of trial is decided here, once."""

from ci_eval.report.digest.calls import call_text, change_text, count_changes, no_calls, outcome_of, shortened
from ci_eval.report.digest.conversation import Event, events, frames_of, said_earlier
from ci_eval.report.digest.edits import (
    Breakage,
    asked_again,
    breakages,
    case_edits,
    could_blame,
    diff_lines,
    new_untested_tools,
    other_differences,
    untested_reason,
    untested_title,
)
from ci_eval.report.digest.figures import amount, duration, percent
from ci_eval.report.digest.groups import Groups, alike, broken_title, grouped, is_flaky, shows_baseline, suite_edits
from ci_eval.report.digest.headlines import details, headline, notes, tone, trend, verdict
from ci_eval.report.digest.misses import Finding, findings, remarks, title
from ci_eval.report.digest.rates import decline
from ci_eval.report.digest.rerun import Rerun, rerun_elsewhere, rerun_here
from ci_eval.report.digest.reuse import Cause
from ci_eval.report.digest.scoring import Score, foremost, score_text, scores
from ci_eval.report.digest.spending import costs, spent
from ci_eval.report.digest.targets import settings_of

__all__ = [
    "Breakage",
    "Cause",
    "Event",
    "Finding",
    "Groups",
    "Rerun",
    "Score",
    "alike",
    "amount",
    "asked_again",
    "breakages",
    "broken_title",
    "call_text",
    "case_edits",
    "change_text",
    "costs",
    "could_blame",
    "count_changes",
    "decline",
    "details",
    "diff_lines",
    "duration",
    "events",
    "findings",
    "foremost",
    "frames_of",
    "grouped",
    "headline",
    "is_flaky",
    "new_untested_tools",
    "no_calls",
    "notes",
    "other_differences",
    "outcome_of",
    "percent",
    "remarks",
    "rerun_elsewhere",
    "rerun_here",
    "said_earlier",
    "score_text",
    "scores",
    "settings_of",
    "shortened",
    "shows_baseline",
    "spent",
    "suite_edits",
    "title",
    "tone",
    "trend",
    "untested_reason",
    "untested_title",
    "verdict",
]  # fmt: skip
