"""Which turn of a conversation changed each part of the state."""

from typing import Any

from ci_eval.model.states import Keys, changes_between


class StateHistory:
    """It keeps only the latest state, since each may be large."""

    def __init__(self, start: Any) -> None:
        self.latest = start
        # The last turn that replaced the value at these keys, and the last that changed anything in it.
        self._replaced: dict[Keys, int] = {}
        self._touched: dict[Keys, int] = {}

    def add(self, state: Any, turn: int) -> None:
        for change in changes_between(self.latest, state, by_item=True):
            self._replaced[change.keys] = turn
            self._touched.update((change.keys[:end], turn) for end in range(len(change.keys) + 1))
        self.latest = state

    def turn_of(self, keys: Keys) -> int:
        """The last turn that changed it."""
        return max([self._touched.get(keys, 0), *(self._replaced.get(keys[:end], 0) for end in range(len(keys)))])
