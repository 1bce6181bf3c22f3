"""A case while it runs."""

from ci_eval.manifest.fingerprints import gates_hash, input_hash
from ci_eval.manifest.suite import Case, Suite
from ci_eval.model.results import CaseResult, Change, Trial
from ci_eval.verdicts.progress import CaseProgress


class Tally(CaseProgress, eq=False, kw_only=True):
    case: Case
    suite: Suite
    input_hash: str
    gates_hash: str
    # The case as the baseline has it.
    old: CaseResult | None = None
    # Its gates changed, and the baseline's trials were graded again.
    regraded: bool = False
    change: Change | None = None
    # Why the baseline's answers were not reused.
    asked_again: str | None = None
    # The old baseline's trials, played on from where they differ. They stand for the case in the new one.
    carried: list[Trial] = []


def new_tally(case: Case, suite: Suite) -> Tally:
    return Tally(
        case=case,
        suite=suite,
        input_hash=input_hash(case, suite.simulator),
        gates_hash=gates_hash(case, suite.judge),
        repeat=case.repeat,
        pass_rate=case.pass_rate,
        rows=case.rows,
        is_guarded=case.repeat > 1 and any(check.is_always for check in case.all_checks()),
    )
