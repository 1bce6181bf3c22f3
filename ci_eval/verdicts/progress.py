"""What the rules know of a case."""

from typing import Literal, NamedTuple

from msgspec import Struct

from ci_eval.model.results import Before, TrialSummary, count_passes


class Rows(Struct, frozen=True, eq=False):
    """The cases of one dataset, which pass together if this share of them does."""

    pass_rate: float
    count: int


class Passes(NamedTuple):
    passes: int
    trials: int


class CaseProgress(Struct, eq=False, kw_only=True):
    # In the order in which they were asked for.
    trials: list[TrialSummary] = []
    repeat: int = 1
    pass_rate: float | Literal["baseline"] = 1
    rows: Rows | None = None
    # It has a gate that must hold in every trial.
    is_guarded: bool = False
    before: Before | Passes | None = None
    # Why the baseline cannot speak for the case.
    doubt: str | None = None
    # Its trials are the baseline's, played again with the same answers.
    unchanged: bool = False
    # How many trials had passed, and failed twice on the very same answers. That is proof, so it blocks.
    lost: int = 0
    # With no key, it has only its stored trials.
    most_trials: int | None = None
    # While it has not passed, it gets at least this many trials.
    failures_due: int = 0

    def within_reach(self, wanted: int) -> int:
        """As many of these further trials as can be had."""
        return wanted if self.most_trials is None else max(min(wanted, self.most_trials - len(self.trials)), 0)

    @property
    def passes(self) -> int:
        return count_passes(self.trials)

    @property
    def is_compared(self) -> bool:
        return self.pass_rate == "baseline" and not self.doubt
