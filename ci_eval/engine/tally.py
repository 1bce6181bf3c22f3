"""A case while it runs."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from ci_eval.manifest.fingerprints import gates_hash, input_hash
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
    _hashes: tuple[str, str] | None = None

    def hashes(self) -> tuple[str, str]:
        """Of the case's input, and of its gates."""
        self._hashes = self._hashes or (input_hash(self.case), gates_hash(self.case, self.suite.judge))
        return self._hashes

    @property
    def passes(self) -> int:
        return sum(trial.passed for trial in self.trials)


# How many more trials of a case to run now. It is asked again when those have finished.
Wanted = Callable[[Tally], int]
RunTrials = Callable[[Sequence[Tally], Wanted], None]
