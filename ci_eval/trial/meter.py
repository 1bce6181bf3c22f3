"""What a trial reports its spending to."""

from collections.abc import Sequence
from typing import Protocol


class Meter(Protocol):
    def charge(self, who: str, bills: Sequence[float | None], *, calls: int = 0, is_outage: bool = False) -> None: ...
