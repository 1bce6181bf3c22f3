"""A case while it runs."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from ci_eval.manifest.suite import Case, Suite
from ci_eval.model.results import Before, Change, Trial


class Tally(Struct, eq=False, gc=False):
    case: Case
    suite: Suite
    # In the order in which they were asked for.
    trials: list[Trial]
    before: Before | None = None
    # Whether the case passed on the baseline.
    was_sound: bool = False
    change: Change | None = None
    # Why the baseline cannot speak for the case.
    doubt: str | None = None

    @property
    def passes(self) -> int:
        return sum(trial.passed for trial in self.trials)


# How many more trials of a case to run now. It is asked again when those have finished.
Wanted = Callable[[Tally], int]
RunTrials = Callable[[Sequence[Tally], Wanted], None]
