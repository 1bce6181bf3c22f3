"""`--replay`, which takes each trial's record from a stored report."""

from ci_eval.errors import Unreadable
from ci_eval.evidence.record import record_of
from ci_eval.formats.evidence import Evidence
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import CaseResult
from ci_eval.run.cases import RunCase
from ci_eval.text.wording import count


def stored_record(each: RunCase, number: int, stored: CaseResult | None) -> TrialRecord:
    """One that cannot be used is a crash."""
    if not stored or number >= len(stored.trials):
        cause = f"the report has {count(len(stored.trials) if stored else 0, 'trial')} of this case"
    elif not each.was_played_as(stored, whatever_the_checks=True):
        cause = "the stored trial had another input or context"
    elif stored.trials[number].masked:
        cause = "a secret was masked in the stored trial"
    else:
        return stored.trials[number].run.load()
    crash = Evidence().crashed(Unreadable(f"Trial {number + 1} cannot be replayed: {cause}."))
    return record_of(crash, each.case.opening)
