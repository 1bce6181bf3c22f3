"""Work that has no thread or task object of its own."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Job:
    def __init__(self, is_over: Callable[[], object], what: str = "a job in a pool") -> None:
        self.is_over, self.what = is_over, what
