"""What a target is told: where it runs, which trial it plays, and what the user says."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from ci_eval.evidence.unchecked import UncheckedCalls
from ci_eval.formats.evidence import OnCalls
from ci_eval.model.record import TrialRecord
from ci_eval.reuse.cassette import Cassette
from ci_eval.targets.fakes import FakeRules
from ci_eval.worker.history import is_history

ENVELOPE = "input", "messages", "session_id", "context"


class Environment(NamedTuple):
    """Where a target is opened."""

    folder: Path
    variables: Mapping[str, str]
    timeout: float
    # How many trials are waiting to run at once.
    parallel: int = 1
    # The agent gets the terminal.
    is_debugging: bool = False
    # The tools that any case fakes.
    faked: frozenset[str] = frozenset()
    # For what a process asks of its model as it starts.
    cassette: Cassette | None = None
    # For what a process calls outside its turns, such as in an exit handler.
    unchecked: UncheckedCalls = UncheckedCalls()


class TrialContext(Struct, frozen=True, kw_only=True):
    """One attempt at a trial."""

    case: str
    # From 0.
    number: int
    # How often an outage has spoiled it before.
    attempt: int = 0
    role: str = "target"
    session_id: str
    # What the user will say, as far as that is written down.
    script: Sequence[Any]
    context: Any = None
    timeout: float
    cassette: Cassette
    fakes: FakeRules | None = None
    # Whether its checks would notice what a server does after it has answered.
    minds_late_work: bool = False
    # The names and globs of the tools that its checks forbid.
    watched: Sequence[str] = ()
    # Whether the session stands in front of a tool from inside the agent. Any thread may ask.
    can_fake: Callable[[str], bool] | None = None
    # Given the names of the tools that a request offers: why the model must not be asked, if so.
    offer_fault: Callable[[Iterable[str]], str | None] | None = None
    on_calls: OnCalls | None = None


class Message(Struct, frozen=True):
    """What the user says in one turn."""

    trial: TrialContext
    input: Any
    earlier: Sequence[TrialRecord] = ()
    # The trial's copy of the world's `files`.
    folder: str | None = None

    @property
    def sent(self) -> list[Any]:
        """The inputs so far, ending with this one."""
        return [*(turn.input for turn in self.earlier), self.input]

    def messages(self, first_turn: int = 0) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        for turn in self.earlier[first_turn:]:
            found += [*_as_messages(turn.input), {"role": "assistant", "content": turn.reply}]
        return found + _as_messages(self.input)

    def envelope(self, keys: Sequence[str] = ENVELOPE, *, first_turn: int = 0) -> dict[str, Any]:
        trial = self.trial
        values = {"input": self.input, "session_id": trial.session_id, "context": trial.context, "folder": self.folder}
        if "messages" in keys:
            values["messages"] = self.messages(first_turn)
            # An agent that is not given the messages has only the input to learn its history from.
            values["input"] = self.input[-1]["content"] if is_history(self.input) else self.input
        return {key: values[key] for key in keys}


def _as_messages(input: Any) -> list[dict[str, Any]]:
    return list(input) if is_history(input) else [{"role": "user", "content": input}]
