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

    def filled(self, text: str) -> str:
        """A word of the process's command, with this observer's placeholders filled in."""
        return text

    def note_process(self, pid: int) -> None:
        """It has started. That of a command may have ended too."""

    def move_to(self, folder: str | None) -> None:
        """The process is about to do a trial's work, in this copy of the world's `files` if there is one."""

    def begin(self, trial: TrialContext) -> None:
        pass

    def can_fake(self, name: str) -> bool:
        """Whether it stands in front of that tool. Any thread may ask."""
        return False

    def wait_until_quiet(self, seconds: float) -> None:
        """A server may go on working after it has answered."""

    def end(self) -> Evidence:
        raise NotImplementedError

    def reconciled(self, sources: list[Evidence]) -> list[Evidence]:
        """Every source of a turn, in the light of what this one knows."""
        return sources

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

    def filled(self, words: list[str]) -> list[str]:
        for observer in self._each:
            words = list(map(observer.filled, words))
        return words

    def note_process(self, pid: int) -> None:
        for observer in self._each:
            observer.note_process(pid)

    def move_to(self, folder: str | None) -> None:
        for observer in self._each:
            observer.move_to(folder)

    def can_fake(self, name: str) -> bool:
        return any(observer.can_fake(name) for observer in self._each)

    def reconciled(self, sources: list[Evidence]) -> list[Evidence]:
        for observer in self._each:
            sources = observer.reconciled(sources)
        return sources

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
