"""A target is options. Opening it gives a Connection, and that gives a Session for each trial."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Protocol

from msgspec.structs import replace

from ci_eval.errors import CapReached, NoResponse, ProviderDown, Unreadable
from ci_eval.evidence.combine import USERS_WORD
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.reading import Reading, Turn
from ci_eval.model.record import Gap
from ci_eval.syntax.options import Record
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import FLAG, TEXT, Invalid, choice, map_of, number
from ci_eval.system.pacing import Pacer
from ci_eval.targets.context import Environment, Message, TrialContext
from ci_eval.targets.fakes import offer_fault
from ci_eval.targets.mcp_servers import require_known_servers
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.prices import PRICES, Prices
from ci_eval.worker.clock import Clock

Env = Annotated[dict[str, str], map_of(TEXT), "Environment variables for the agent, for example to point it at fakes."]


class Target(Record):
    """A way to call an agent."""

    reply: Annotated[Lookup | None, PATH, "Where the answer is, in a response of your own shape."] = None
    tool_calls: Annotated[Lookup | None, PATH, "Where the list of calls is, in a response of your own shape."] = None
    format: Annotated[str | None, choice("text"), "With text, the whole response is the reply."] = None
    calls_complete: Annotated[bool, FLAG, "The calls that are shown or recorded are all of them."] = False
    price: Annotated[Prices, PRICES, "Prices, to turn tokens into cost. They may be given by model."] = None
    retries: Annotated[int, number(0, 100, whole=True), "How often to try again after an outage."] = 8

    # Whether a value in no known format is the answer.
    structured = False
    # What messages call it.
    role = "target"

    def validate(self) -> None:
        if self.format and (self.reply or self.tool_calls):
            raise Invalid("`format: text` reads no paths. Remove it, or `reply` and `tool_calls`.")

    def validate_lines(self, node: dict[str, Any]) -> None:
        require_known_servers(node, self.given.get("mcp", {}))

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.reply, self.tool_calls, bool(self.format), self.structured, self.calls_complete)

    @property
    def sees_model(self) -> bool:
        """Whether its requests to a model pass through us."""
        return bool(self.given.get("observe"))

    def variables(self, environment: Environment) -> dict[str, str]:
        """The variables of the agent's process."""
        given = dict(self.given.get("env", {}))
        if paths := given.get("PYTHONPATH"):
            # Whatever the working directory is.
            given["PYTHONPATH"] = os.pathsep.join(
                os.path.abspath(environment.folder / p) for p in paths.split(os.pathsep) if p
            )
        return {**environment.variables, **given}

    def fault_in_fakes(self, names: Sequence[str]) -> str | None:
        if self.given.get("mcp"):
            return None
        return (
            f"a `{self.kind}` agent would run the real tools. Name their servers in `mcp`, "
            "or their functions in a `python` target's `tools`."
        )

    def open(self, environment: Environment) -> "Connection":
        """Raises RunError if no trial could work."""
        raise NotImplementedError


class Connection:
    """An open target. It serves many trials, on many threads."""

    # Whether an outage spoils the whole trial, which is then played again.
    repeats_trials: ClassVar[bool] = True

    def __init__(self, target: Target) -> None:
        self.target, self.pacer = target, Pacer(f"The {target.role}", target.retries)
        self.closing = ExitStack()

    def session(self, trial: TrialContext) -> "Session":
        raise NotImplementedError

    def close(self) -> None:
        self.pacer.close()
        self.closing.close()


class Caller(Protocol):
    """A Python process in which hooks and checks can run."""

    @property
    def is_lost(self) -> bool:
        """Its process has ended, and its memory with it."""

    def call(self, request: dict[str, Any], seconds: float, subject: str) -> Any:
        """Raises NoResponse."""

    def close(self) -> None: ...


class Session:
    """One trial's turns with the agent."""

    # Whether a crash leaves the calls known, because they are reported apart from the response.
    reports_calls_apart: ClassVar[bool] = False
    # The process that the agent runs in, if hooks and checks can share it.
    caller: Caller | None = None
    # Whether the agent runs in the trial's folder.
    takes_folder = False

    def __init__(self, target: Target) -> None:
        self.target = target

    def move_to(self, folder: str) -> None:
        """The trial's folder has been copied, and `setup` is still to run. Raises NoResponse."""

    def prepare(self, message: Message) -> Observers:
        """Make ready for a turn, and give what watches the process that plays it. This time is not the agent's."""
        return Observers()

    def respond(self, message: Message) -> Evidence:
        """Raises NoResponse, unless there is evidence to keep: see `broke_off`."""
        raise NotImplementedError

    def with_own_sources(self, response: Evidence) -> list[Evidence]:
        """The response, however the turn ended, and then what this kind of target sees from inside the agent."""
        return [response]

    def can_fake(self, name: str) -> bool:
        """Whether this kind of target stands in front of that tool from inside the agent."""
        return False

    def finish(self) -> str:
        """After the last turn. Gives what to add to its log."""
        return ""

    def close(self) -> None:
        """It may be called again."""

    def send(self, message: Message) -> list[Evidence]:
        """Play one turn. The response's evidence comes first."""
        observers, started = Observers(), Clock.now()
        try:
            observers = self.prepare(message)
            observers.begin(self._guarded(message.trial, observers))
            started = Clock.now()
            response = self.respond(message)
        except NoResponse as error:
            response = self.broke_off(message, error)
        except (ProviderDown, CapReached):
            raise
        except Exception as error:  # A fault on our side, such as a full disk, must not cost the finished trials.
            response = Evidence().crashed(Unreadable(f"The agent could not be called: {type(error).__name__}: {error}"))
        if response.seconds is None:
            response = replace(response, seconds=Clock.now() - started)
        # With `tool_calls`, the user speaks of a list that only a response has.
        is_vouched = self.target.calls_complete and (response.has_response or not self.target.tool_calls)
        sources = observers.reconciled([*self.with_own_sources(response), *observers.end()])
        return [*sources, USERS_WORD] if is_vouched else sources

    def _guarded(self, trial: TrialContext, observers: Observers) -> TrialContext:
        if not trial.fakes:
            return trial
        fault = partial(offer_fault, trial.fakes, lambda name: self.can_fake(name) or observers.can_fake(name))
        return replace(trial, can_fake=self.can_fake, offer_fault=fault)

    def read(self, message: Message, response: Any) -> Evidence:
        return self.target.reading.read(response, Turn(message.sent))

    def broke_off(self, message: Message, cause: NoResponse, body: Any = None, media_type: str = "") -> Evidence:
        """A crash, with what had been said and done by then. Text is decoded first."""
        evidence = Evidence()
        if body:
            try:
                decoded = self.target.reading.decode(body, media_type) if isinstance(body, str) else body
                evidence = replace(self.read(message, decoded), charges=(), cost=None)
            except Unreadable:
                reason = "The part of the response that arrived could not be read."
                evidence = Evidence(gaps=(Gap("text", reason), Gap("calls", reason)))
        return evidence.crashed(cause, waivable=self.reports_calls_apart)
