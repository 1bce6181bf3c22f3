"""What the page says about edits to what the model sees, and about tools that no case covers."""

from typing import Any

from ci_eval.model.edits import Cause, Edit
from ci_eval.model.results import Report
from ci_eval.text.wording import count


def describe(report: Report) -> dict[str, Any]:
    tools = sorted(report.untested_tools, key=lambda tool: not tool.new)
    return {
        "differences": [_edit(edit, edit.untested and f"Not tested: {edit.untested}") for edit in report.differences],
        "causes": [{**_edit(cause, _proof(cause)), "cases": cause.cases} for cause in report.causes],
        "blameNotes": report.blame.notes if report.blame else [],
        "untestedTools": [{"name": tool.name, "isNew": tool.new} for tool in tools],
    }


def _edit(edit: Edit, note: str | None) -> dict[str, Any]:
    place = f"{edit.file}:{edit.line}" if isinstance(edit, Cause) and edit.file and edit.line else None
    where = edit.where[:1].upper() + edit.where[1:]
    return {"where": where, "place": place, "before": edit.before, "after": edit.after, "note": note}


def _proof(cause: Cause) -> str:
    made, undone = cause.with_edit, cause.without_edit
    which = f"{cause.cases[0]} passed" if cause.cases[1:] else "The case passed"
    partner = f" It does harm only together with the edit to {cause.only_with.where}." if cause.only_with else ""
    return (
        f"{which} {made.passes} of {count(made.trials, 'trial')} with this edit, "
        f"and {undone.passes} of {undone.trials} without it.{partner}"
    )
