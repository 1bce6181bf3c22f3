"""What the command line says about a run."""

from collections.abc import Sequence

from msgspec import Struct


class Settings(Struct, frozen=True):
    filters: Sequence[str] = ()
    tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()
    # The ids of the cases that blocked in an earlier report.
    only: frozenset[str] | None = None
    shard: tuple[int, int] | None = None
    concurrency: int | None = None
    timeout: float | None = None
    repeat: int | None = None
    all_trials: bool = False
    strict: bool = False
    as_baseline: bool = False
    fresh: bool = False
    max_calls: int | None = None
    max_cost: float | None = None
    resume: bool = False
    debug: bool = False
    # There may be a baseline that could not be read, so nothing is excused.
    baseline_unreadable: bool = False
