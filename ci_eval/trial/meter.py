"""What a trial reports its spending to."""

from typing import Protocol

from ci_eval.model.run import Run


class Meter(Protocol):
    def charge(self, who: str, run: Run, *, calls: int = 0, is_outage: bool = False) -> None: ...
