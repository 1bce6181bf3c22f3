"""What an observer is. Workers, servers and commands each hold a list of them, and know none by name."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from ci_eval import limits
from ci_eval.formats.evidence import Evidence
from ci_eval.targets.context import Environment, TrialContext


class Observer:
    """It watches one process, for one turn at a time."""

    # Files that it lets the process write to, and that must not grow without end.
    files: Sequence[str] = ()

    @classmethod
    def open(
        cls, options: Mapping[str, Any], environment: Environment, closing: ExitStack
    ) -> Callable[[], "Observer"] | None:
        """What makes one for each process of a target with these options, if it has a use for them."""
        return cls

    def variables(self, inherited: Mapping[str, str]) -> Mapping[str, str]:
        return {}

    def begin(self, trial: TrialContext) -> None:
        pass

    def wait_until_quiet(self, seconds: float) -> None:
        """A server may go on working after it has answered."""

    def end(self) -> Evidence:
        raise NotImplementedError

    def forget(self) -> None:
        """What the process has just done was no turn, but its start, a hook or a check."""

    def close(self) -> None:
        pass


class Observers:
    """Those of one process."""

    def __init__(self, each: Sequence[Observer] = ()) -> None:
        self._each = each
        self.size_limits = {name: limits.RESPONSE_BYTES for observer in each for name in observer.files}

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        return {name: value for observer in self._each for name, value in observer.variables(inherited).items()}

    def begin(self, trial: TrialContext) -> None:
        for observer in self._each:
            observer.begin(trial)

    def wait_until_quiet(self, seconds: float) -> None:
        for observer in self._each:
            observer.wait_until_quiet(seconds)

    def end(self) -> list[Evidence]:
        return [observer.end() for observer in self._each]

    def forget(self) -> None:
        for observer in self._each:
            observer.forget()

    def close(self) -> None:
        for observer in self._each:
            observer.close()


NewObservers = Callable[[], Observers]
