"""The report as one HTML file that works offline."""

from ci_eval.model.report import Report
from ci_eval.report.page import cases, document, edits, overview, size_limit

_SCRIPTS = "case.js", "edits.js", "charts.js", "overview.js", "list.js", "report.js"


def render(report: Report) -> str:
    pairs = cases.listed(report)
    shown = [case for _, case in pairs]
    left_out = size_limit.fill(pairs)
    data = {
        **overview.describe(report),
        **edits.describe(report),
        "cases": shown,
        "kinds": cases.filters(shown),
        "leftOut": left_out,
    }
    return document.build(_SCRIPTS, data)
