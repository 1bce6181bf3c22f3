"""The worker's end of a batch: the turns of many quick trials, sent at once. `targets.batches` is the other end."""

from __future__ import annotations

import os

from ci_eval.worker.clock import Clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ci_eval.worker.pipes import Pipes

# No turn starts once a batch is this old, so a slow one holds up no other.
BATCH_SECONDS = 0.05
# Nor once this much has been printed or sent, so that no limit on size is met midway.
_MOST_BYTES = 4 * 2**20


class Batch:
    def __init__(self, pipes: Pipes, tool_log: str) -> None:
        self.pipes, self.tool_log = pipes, tool_log

    def play(self, turns: list[dict[str, Any]], turn: Callable[[dict[str, Any]], tuple[str, str]]) -> tuple[str, str]:
        """Each answer is sent before the next turn starts, so a crash is that of the first turn without one.

        Gives the last answer.
        """
        until, before = Clock.now() + BATCH_SECONDS, self.pipes.written
        self.pipes.answer("value", "null")
        for request in turns:
            if (started := Clock.now()) > until:
                break
            kind, text = turn(request)
            ended, printed = Clock.now(), self._printed()
            answer = f"{ended - started:.6f} {printed} {kind} {text}"
            is_full = printed + self.pipes.written - before + len(text) > _MOST_BYTES
            if request is turns[-1] or ended > until or is_full or kind == "error" or self._has_logged():
                return "last", answer
            self.pipes.answer("next", answer)
        return "unplayed", "null"

    def _printed(self) -> int:
        try:
            return os.fstat(2).st_size
        except OSError:  # The agent has closed it.
            return _MOST_BYTES

    def _has_logged(self) -> bool:
        """The tool log does not say whose calls it holds, so it must be emptied before another turn."""
        try:
            return os.stat(self.tool_log).st_size > 0
        except OSError:
            return True
