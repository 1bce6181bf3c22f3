"""The judge or the simulator, which is started when it is first needed."""

import threading
from collections.abc import Callable
from typing import TypeVar

from ci_eval.errors import Outage, RunError
from ci_eval.manifest.suite import Endpoint
from ci_eval.model.record import TrialRecord
from ci_eval.system.pacing import Pacer
from ci_eval.targets.base import Connection, Environment, TrialContext
from ci_eval.text.wording import quote
from ci_eval.trial.meter import Meter

T = TypeVar("T")


def connect(endpoint: Endpoint, place: Environment) -> Connection:
    if endpoint.unset:
        raise RunError(*endpoint.unset)
    try:
        return endpoint.target.open(place)
    except RunError as error:
        raise (error if error.problems else endpoint.failure(str(error))) from None


class Helper:
    def __init__(self, endpoint: Endpoint, place: Environment, meter: Meter | None = None) -> None:
        self.endpoint, self._place, self._meter = endpoint, place, meter
        self._role, self._lock = endpoint.target.role, threading.Lock()
        self._connection: Connection | RunError | None = None
        # What examining it has found, by the check that gave the examples.
        self.findings: dict[bytes, str | None] = {}
        self.examining = threading.Lock()
        self._sense = Pacer(f"The {self._role}", endpoint.target.retries)

    def start(self) -> Connection:
        """Raises RunError."""
        with self._lock:
            if self._connection is None:
                try:
                    self._connection = connect(self.endpoint, self._place)
                except RunError as error:
                    self._connection = error
        if isinstance(self._connection, RunError):
            raise self._connection
        return self._connection

    def ask(self, brief: TrialContext) -> TrialRecord:
        """Raises the Outage that outlasted the retries, if one did."""
        connection = self.start()

        def attempt() -> tuple[TrialRecord | Outage, Outage | None]:
            with connection.trial(brief) as dialogue:
                answer = dialogue.send(brief.script[0])
            if self._meter:
                self._meter.charge(self._role, dialogue.bills, calls=1, is_outage=bool(dialogue.outage))
            return dialogue.outage or answer, dialogue.outage

        if isinstance(answer := connection.persist(brief.key.case, attempt), Outage):
            raise answer
        return answer

    def insist(self, who: str, attempt: Callable[[], tuple[T | None, TrialRecord]]) -> T:
        """An attempt gives what it read in an answer. Answers that make no sense are an outage, which this raises."""

        def once() -> tuple[T | Outage, Outage | None]:
            found, answer = attempt()
            if found is not None:
                return found, None
            outage = Outage(answer.error or f"Its answer is not in the form asked for: {quote(answer.reply)}", 0)
            return outage, outage

        if isinstance(found := self._sense.run(who, once), Outage):
            raise found
        return found

    def require_up(self) -> None:
        self._sense.require_up()
        if isinstance(self._connection, Connection):
            self._connection.pacer.require_up()

    def close(self) -> None:
        self._sense.close()
        if isinstance(self._connection, Connection):
            self._connection.close()
