"""A target is options. Opening it gives a Connection, and that gives a Session for each trial."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self, TypeVar

from msgspec import Struct

from ci_eval.errors import CapReached, NoResponse, Outage, ProviderDown, Unreadable
from ci_eval.evidence.inbox import Inbox, TrialKey
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.reading import Reading, Turn
from ci_eval.model.record import Gap, TrialRecord, Usage
from ci_eval.reuse.cassette import Cassette, Tap
from ci_eval.syntax.options import Record, record_shape
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import FLAG, TEXT, Invalid, choice, map_of, number
from ci_eval.system.pacing import Attempt, Pacer
from ci_eval.targets.fakes import Fakes, Rules
from ci_eval.worker.clock import Clock
from ci_eval.worker.history import is_history

if TYPE_CHECKING:
    from ci_eval.proxy.route import ProxyRoute
    from ci_eval.targets.processes.lease import Caller

Env = Annotated[dict[str, str], map_of(TEXT), "Environment variables for the agent, for example to point it at fakes."]
T = TypeVar("T")
ENVELOPE = "input", "messages", "session_id", "context"


class Environment(NamedTuple):
    """Where a target is opened."""

    folder: Path
    environment: Mapping[str, str]
    timeout: float
    # How many trials are waiting to run at once.
    parallel: int = 1
    # The agent gets the terminal.
    is_debugging: bool = False


class TrialContext(Struct, frozen=True):
    """What a target is told of a trial."""

    key: TrialKey
    # What the user will say, as far as that is written down.
    script: Sequence[Any]
    context: Any
    timeout: float
    cassette: Cassette | None = None
    fakes: Rules | None = None


class Price(Record):
    input: Annotated[float, number(), "The price of a million input tokens."]
    output: Annotated[float, number(), "The price of a million output tokens."]

    def of(self, usage: Usage) -> float:
        return round((usage.input_tokens * self.input + usage.output_tokens * self.output) / 1e6, 12)


class Target(Record):
    """A way to call an agent."""

    reply: Annotated[Lookup | None, PATH, "Where the answer is, in a response of your own shape."] = None
    tool_calls: Annotated[Lookup | None, PATH, "Where the list of calls is, in a response of your own shape."] = None
    format: Annotated[str | None, choice("text"), "With text, the whole response is the reply."] = None
    calls_complete: Annotated[bool, FLAG, "The calls that are shown or recorded are all of them."] = False
    price: Annotated[Price | None, record_shape(Price), "Prices, to turn tokens into cost."] = None
    retries: Annotated[int, number(0, 100, whole=True), "How often to try again after an outage."] = 8

    # Whether a value in no known format is the answer.
    structured = False
    # What messages call it.
    role = "target"

    def validate(self) -> None:
        if self.format and (self.reply or self.tool_calls):
            raise Invalid("`format: text` reads no paths. Remove it, or `reply` and `tool_calls`.")

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.reply, self.tool_calls, bool(self.format), self.structured, self.calls_complete)

    @property
    def sees_model(self) -> bool:
        """Whether its requests to a model pass through us."""
        return bool(self.given.get("observe"))

    def environment(self, place: Environment) -> dict[str, str]:
        """The variables of the agent's process."""
        given = dict(self.given.get("env", {}))
        if paths := given.get("PYTHONPATH"):
            # Whatever the working directory is.
            given["PYTHONPATH"] = os.pathsep.join(
                os.path.abspath(place.folder / p) for p in paths.split(os.pathsep) if p
            )
        return {**place.environment, **given}

    def fault_in_fakes(self, names: Sequence[str]) -> str | None:
        return f"a `{self.kind}` agent would run the real tools. Only `chat` and the hooked frameworks can be faked."

    def open(self, place: Environment) -> "Connection":
        """Raises RunError if no trial could work."""
        raise NotImplementedError


class _Closing:
    __slots__ = ()

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Connection(_Closing):
    """An open target. It serves many trials, on many threads."""

    def __init__(self, target: Target) -> None:
        self.target, self.pacer = target, Pacer(f"The {target.role}", target.retries)

    def trial(self, brief: TrialContext) -> "Session":
        raise NotImplementedError

    def persist(self, who: str, attempt: Attempt[T]) -> T:
        """Make an attempt, and again while an outage spoils it."""
        return self.pacer.run(who, attempt)

    def close(self) -> None:
        self.pacer.close()


def not_called(error: Exception) -> Evidence:
    """After a fault on our side, such as a full disk. It must not cost the trials that have finished."""
    return Evidence().crash(Unreadable(f"The agent could not be called: {type(error).__name__}: {error}"))


class Session(_Closing):
    """One trial's turns with the agent."""

    # Whether a crash leaves the calls known, because they are reported apart from the response.
    reports_calls_apart: ClassVar[bool] = False
    # Whether our own means show every call.
    is_hooked = False
    # Where the agent's traffic with its model passes, once `prepare` has found that.
    route: "ProxyRoute | None" = None
    tap = Tap()
    # The worker that the agent runs in, and the folder that the world gave it.
    lease: "Caller | None" = None
    folder: str | None = None
    takes_folder = False

    def __init__(self, target: Target, brief: TrialContext) -> None:
        self.target, self.brief, self.inbox = target, brief, Inbox(brief.key)
        self.turns: list[TrialRecord] = []
        # The inputs so far, ending with this turn's.
        self.sent: list[Any] = []
        # What spoiled the last turn, if an outage did.
        self.outage: Outage | None = None
        # What each turn cost that the cap has not yet counted.
        self.bills: list[float | None] = []
        self.fakes = Fakes(brief.fakes) if brief.fakes else None
        self._id = ""

    def prepare(self) -> None:
        """Make ready for a turn. This time is not the agent's."""

    def respond(self, input: Any) -> Evidence:
        """Raises NoResponse, unless there is evidence to keep: see `broke_off`."""
        raise NotImplementedError

    def finish(self) -> None:
        """After the last turn."""

    def send(self, input: Any) -> TrialRecord:
        """Take the next turn."""
        target = self.target
        self.sent.append(input)
        if self.brief.cassette:
            self.tap = Tap(self.brief.cassette, target.role, target.price.of if target.price else None)
        return self.end_turn(self._timed_response(input))

    def end_turn(self, draft: Evidence) -> TrialRecord:
        """Join the response with all that was seen beside it."""
        target = self.target
        is_vouched = target.calls_complete and (draft.has_response or not target.tool_calls)
        traffic = self.route.finish() if self.route else None
        self.inbox.empty_into(draft, traffic, is_hooked=self.is_hooked, is_vouched=is_vouched)
        if self.tap.reused_seconds:
            # So that a limit on time means the same with stored answers.
            draft.seconds = round((draft.seconds or 0) + self.tap.reused_seconds, 6)
        if draft.cost is None and draft.usage and target.price:
            draft.cost = target.price.of(draft.usage)
        self.outage = draft.outage
        self.bills.append(self.tap.left_to_pay(draft.cost))
        self.turns.append(run := draft.to_record(self.sent[-1]))
        return run

    def _timed_response(self, input: Any) -> Evidence:
        started = Clock.now()
        try:
            self.prepare()
            if self.route:
                self.route.begin(self.tap)
            started = Clock.now()
            draft = self.respond(input)
        except NoResponse as error:
            draft = Evidence().crash(error, waivable=self.reports_calls_apart)
        except (ProviderDown, CapReached):
            raise
        except Exception as error:
            draft = not_called(error)
        if draft.seconds is None:
            draft.seconds = round(Clock.now() - started, 6)
        return draft

    def read(self, response: Any) -> Evidence:
        return self.target.reading.read(response, Turn(self.sent))

    def broke_off(self, cause: NoResponse, body: Any = None, media_type: str = "") -> Evidence:
        """A crash, with what had been said and done by then. Text is decoded first."""
        draft = Evidence()
        if body:
            try:
                draft = self.read(self.target.reading.decode(body, media_type) if isinstance(body, str) else body)
            except Unreadable:
                reason = "The part of the response that arrived could not be read."
                draft.gaps += [Gap("text", reason), Gap("calls", reason)]
        draft.usage = draft.cost = None
        return draft.crash(cause, waivable=self.reports_calls_apart)

    # The envelope

    @property
    def input(self) -> Any:
        return self.sent[-1]

    @property
    def context(self) -> Any:
        return self.brief.context

    @property
    def messages(self) -> list[dict[str, Any]]:
        return self.messages_since(0)

    def messages_since(self, turn: int) -> list[dict[str, Any]]:
        """From the user's message in that turn."""
        messages: list[dict[str, Any]] = []
        for index, input in enumerate(self.sent[turn:], turn):
            messages += input if is_history(input) else [{"role": "user", "content": input}]
            messages += [{"role": "assistant", "content": played.reply} for played in self.turns[index : index + 1]]
        return messages

    @property
    def session_id(self) -> str:
        if not self._id:
            from uuid import UUID

            self._id = str(UUID(bytes=os.urandom(16), version=4))
        return self._id

    def envelope(self, keys: Sequence[str] = ENVELOPE) -> dict[str, Any]:
        envelope = {key: getattr(self, key) for key in keys}
        # An agent that is not given the messages has only the input to learn its history from.
        if "messages" in envelope and is_history(envelope.get("input")):
            envelope["input"] = self.input[-1]["content"]
        return envelope
