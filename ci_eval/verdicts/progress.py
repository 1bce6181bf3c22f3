"""What the rules know of a case."""

from typing import Literal

from msgspec import Struct

from ci_eval.model.results import Before, TrialSummary, count_passes


class Rows(Struct, frozen=True, eq=False):
    """The cases of one dataset, which pass together if this share of them does."""

    pass_rate: float
    count: int


class CaseProgress(Struct, eq=False, kw_only=True):
    # In the order in which they were asked for.
    trials: list[TrialSummary] = []
    repeat: int = 1
    pass_rate: float | Literal["baseline"] = 1
    rows: Rows | None = None
    # It has a gate that must hold in every trial.
    is_guarded: bool = False
    before: Before | None = None
    # Why the baseline cannot speak for the case.
    doubt: str | None = None
    # Its trials are the baseline's, played again with the same answers.
    unchanged: bool = False
    # It is played afresh because of what happened in one of the baseline's trials.
    was_singled_out: bool = False
    # Of those trials, how many more had passed than did when they were played again.
    lost_passes: int = 0

    @property
    def passes(self) -> int:
        return count_passes(self.trials)

    @property
    def is_compared(self) -> bool:
        return self.pass_rate == "baseline" and not self.doubt
