"""The agent, the judge or the simulator, which is started when it is first needed."""

import itertools
import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ci_eval.errors import Located, NoResponse, Outage, RunError
from ci_eval.evidence.combine import combine
from ci_eval.evidence.function_runs import with_unrecorded_runs
from ci_eval.evidence.record import record_of
from ci_eval.evidence.unfaked import with_unfaked_calls
from ci_eval.formats.evidence import Evidence
from ci_eval.manifest.suite import Endpoint
from ci_eval.model.record import TrialRecord
from ci_eval.reuse.meter import Meter
from ci_eval.syntax.shapes import Invalid
from ci_eval.targets.base import Connection, Session
from ci_eval.targets.context import Environment, Message
from ci_eval.targets.prices import cost_of, priced

T = TypeVar("T")


class PlayedTurn(NamedTuple):
    record: TrialRecord
    outage: Outage | None


class OpenTarget:
    def __init__(self, endpoint: Endpoint, environment: Environment, meter: Meter) -> None:
        self.endpoint, self.target, self._environment, self._meter = endpoint, endpoint.target, environment, meter
        self._lock = threading.Lock()
        self._connection: Connection | RunError | None = None

    def start(self) -> Connection:
        """Raises RunError."""
        with self._lock:
            self._connection = self._connection or self._open()
        if isinstance(self._connection, RunError):
            raise self._connection
        return self._connection

    def _open(self) -> Connection | RunError:
        if self.endpoint.unset:
            return RunError(*self.endpoint.unset)
        try:
            return self.target.open(self._environment)
        except Invalid as error:
            problems = error.at(self.endpoint.line)
            return RunError(*(Located(self.endpoint.file, problem.line, str(problem)) for problem in problems))
        except RunError as error:
            return error if error.problems else self.endpoint.failure(str(error))

    @property
    def retries(self) -> int:
        """How often a trial that an outage spoils is played again."""
        return self.target.retries if self.start().repeats_trials else 0

    def persist(self, who: str, attempt: Callable[[int], tuple[T, Outage | None]]) -> T:
        """Make an attempt, and again while an outage spoils it. Each is given its number."""
        connection, numbers = self.start(), itertools.count()
        return connection.pacer.run(who, lambda: attempt(next(numbers))) if connection.repeats_trials else attempt(0)[0]

    def play_turn(self, session: Session, message: Message) -> PlayedTurn:
        self._meter.count_call()
        earlier_models = [model for turn in message.earlier for model in turn.models or ()]
        evidence = priced(combine(*session.send(message)), self.target.price, earlier_models)
        evidence = with_unrecorded_runs(evidence, message.trial.watched, message.earlier)
        evidence = with_unfaked_calls(evidence, message.trial.fakes or ())
        stored_seconds = sum(request.seconds for request in evidence.requests if request.is_reused)
        if self.target.role == "target" and stored_seconds > (timeout := message.trial.timeout) and not evidence.outage:
            cause = f"The stored answers took {stored_seconds:.1f} s, so the agent would time out after {timeout:g} s."
            evidence = evidence.crashed(NoResponse(cause))
        self._charge(evidence)
        return PlayedTurn(record_of(evidence, message.input), evidence.outage)

    def _charge(self, evidence: Evidence) -> None:
        requests, price = evidence.requests, self.target.price
        if requests and all(request.is_reused for request in requests):
            return
        if evidence.cost is not None:
            # Requests that we saw were charged as they ended, or were free.
            settled = sum(cost_of(price, request.charge) or 0 for request in requests if request.charge)
            self._meter.spend(max(evidence.cost - settled, 0.0))
        elif not evidence.outage:  # A provider bills nothing for one.
            self._meter.note_unknown_cost("agent" if self.target.role == "target" else self.target.role)

    @property
    def set_aside(self) -> int:
        return self._connection.pacer.repeated if isinstance(self._connection, Connection) else 0

    def require_up(self) -> None:
        if isinstance(self._connection, Connection):
            self._connection.pacer.require_up()

    def close(self) -> None:
        if isinstance(self._connection, Connection):
            self._connection.close()
