"""A report with every secret masked, before any renderer sees it."""

import msgspec
from msgspec.structs import replace

from ci_eval.model.report import Report
from ci_eval.model.results import Before, CaseResult, TrialSummary
from ci_eval.store import trials
from ci_eval.store.redaction import masked, may_hold_secret
from ci_eval.text import masking


def redact(report: Report) -> Report:
    masking.keep([*(case.id for case in report.cases), *(report.unreached or ())])
    masking.keep({c.label for case in report.cases for trial in case.trials for c in trial.checks if c.label})
    return replace(masked(replace(report, cases=[])), cases=list(map(_case, report.cases)))


def _case(case: CaseResult) -> CaseResult:
    rest = replace(case, trials=[], before=None)
    rest = masked(rest) if may_hold_secret(msgspec.json.encode(rest)) else rest
    return replace(rest, trials=list(map(_trial, case.trials)), before=case.before and _before(case.before))


def _trial(trial: TrialSummary) -> TrialSummary:
    """A secret may have become known since it was stored."""
    return trial if trial.run.text.secrets == masking.known() else trials.temporary().add(trial.load())


def _before(before: Before) -> Before:
    if not may_hold_secret(before.run.text.read() + msgspec.json.encode([before.id, before.scores, before.checks])):
        return before
    return replace(masked(before), run=trials.temporary().add_record(masked(before.run.load())))
