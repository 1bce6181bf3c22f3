"""What every renderer says about a Report. Each figure and each choice of trial is decided here, once."""

from ci_eval.report.digest.calls import call_text, change_text, count_changes, no_calls, outcome_of, shortened
from ci_eval.report.digest.conversation import Event, events, frames_of, said_earlier
from ci_eval.report.digest.figures import amount, duration, percent
from ci_eval.report.digest.groups import Groups, broken_title, grouped, is_flaky, shows_baseline, suite_edits
from ci_eval.report.digest.headlines import details, headline, notes, tone, trend, verdict
from ci_eval.report.digest.misses import Finding, findings, remarks, title
from ci_eval.report.digest.rerun import Rerun, rerun_elsewhere, rerun_here
from ci_eval.report.digest.reuse import Cause, asked_again
from ci_eval.report.digest.scoring import Score, foremost, score_text, scores
from ci_eval.report.digest.spending import costs, spent
from ci_eval.report.digest.targets import settings_of

__all__ = [
    "Cause", "Event", "Finding", "Groups", "Rerun", "Score", "amount", "asked_again", "broken_title", "call_text",
    "change_text", "costs", "count_changes", "details", "duration", "events", "findings", "foremost", "frames_of",
    "grouped", "headline", "is_flaky", "no_calls", "notes", "outcome_of", "percent", "remarks", "rerun_elsewhere",
    "rerun_here", "said_earlier", "score_text", "scores", "settings_of", "shortened", "shows_baseline", "spent",
    "suite_edits", "title", "tone", "trend", "verdict",
]  # fmt: skip
