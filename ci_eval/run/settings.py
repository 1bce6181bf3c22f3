"""What the command line says about a run."""

from collections.abc import Sequence

from msgspec import Struct


class Left(Struct, frozen=True):
    """The cases with these ids, and with `passed`, every case that is not among those."""

    ids: frozenset[str]
    passed: frozenset[str] | None = None

    def __contains__(self, id: str) -> bool:
        return id in self.ids or (self.passed is not None and id not in self.passed)


class Settings(Struct, frozen=True):
    filters: Sequence[str] = ()
    tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()
    # The cases that an earlier report leaves to be run.
    only: Left | None = None
    shard: tuple[int, int] | None = None
    concurrency: int | None = None
    timeout: float | None = None
    repeat: int | None = None
    all_trials: bool = False
    # Finish each case before the next begins, so that a cap leaves whole cases.
    case_by_case: bool = False
    strict: bool = False
    as_baseline: bool = False
    record: bool = False
    fresh: bool = False
    blame: bool = False
    max_calls: int | None = None
    max_cost: float | None = None
    resume: bool = False
    debug: bool = False
    # There may be a baseline that could not be read, so nothing is excused.
    baseline_unreadable: bool = False

    @property
    def records(self) -> bool:
        """Whether its trials are for later runs to build on."""
        return self.as_baseline or self.record
