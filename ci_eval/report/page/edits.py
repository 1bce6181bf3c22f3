"""What the page says about edits to what the model sees, and about tools that no case covers."""

from typing import Any

from ci_eval.model.edits import Edit
from ci_eval.model.report import Report
from ci_eval.report import digest


def describe(report: Report) -> dict[str, Any]:
    tools = sorted(report.untested_tools, key=lambda tool: not tool.new)
    return {
        "differences": [_edit(edit, digest.untested_reason(report, edit)) for edit in report.differences],
        "breakages": [
            {"sentence": each.sentence, "cases": each.cases, "edits": list(map(_edit, each.causes))}
            for each in digest.breakages(report)
        ],
        "blameNotes": report.blame.notes if report.blame else [],
        "untestedTools": [{"name": tool.name, "isNew": tool.new} for tool in tools],
    }


def _edit(edit: Edit, untested: str | None = None) -> dict[str, Any]:
    where = edit.where[:1].upper() + edit.where[1:]
    return {"where": where, "before": edit.before, "after": edit.after, "untested": untested}
