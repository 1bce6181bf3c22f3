"""All that the trials of one suite share, apart from the agent: the judge, the simulator, and workers for hooks."""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TypeVar
from uuid import uuid4

from msgspec.structs import replace

from ci_eval.errors import NoResponse, Outage, ProviderDown, RunError
from ci_eval.manifest.suite import Endpoint
from ci_eval.model.record import SILENT, TrialRecord, Usage, total_usage
from ci_eval.reuse.meter import Meter
from ci_eval.system.pacing import Pacer
from ci_eval.targets.base import Caller, Target
from ci_eval.targets.context import Environment, Message, TrialContext
from ci_eval.targets.observers.known import open_observers
from ci_eval.targets.processes.lease import WorkerLease
from ci_eval.targets.processes.worker_pool import WorkerPool
from ci_eval.targets.python import Python
from ci_eval.text.wording import quote
from ci_eval.trial.open_target import OpenTarget

T = TypeVar("T")


class Helper(OpenTarget):
    """The judge or the simulator."""

    def __init__(self, endpoint: Endpoint, environment: Environment, meter: Meter) -> None:
        super().__init__(endpoint, environment, meter)
        self._examining = threading.Lock()
        self._findings: dict[bytes, str | None] = {}
        self._sense = Pacer(f"The {self.target.role}", self.target.retries)

    def ask(self, trial: TrialContext, prompt: str) -> TrialRecord:
        """Raises the Outage that outlasted the retries, if one did."""

        def attempt(number: int) -> tuple[TrialRecord | Outage, Outage | None]:
            own = replace(
                trial, role=self.target.role, session_id=str(uuid4()), script=[prompt], context=None, fakes=None
            )
            with closing(self.start().session(own)) as session:
                record, outage = self.play_turn(session, Message(own, prompt))
            if record.error == SILENT:
                record = replace(record, error=f"The {self.target.role} said nothing.")
            if outage:
                outage.args = (self._as_own(str(outage)),)
            return outage or replace(record, error=record.error and self._as_own(record.error)), outage

        if isinstance(answer := self.persist(trial.case, attempt), Outage):
            raise answer
        return answer

    def _as_own(self, failure: str) -> str:
        """A target calls whatever it runs the agent. The words after a colon are the failure's own."""
        return re.sub(r"^([^:\n]*?\b[Tt]he) agent\b", rf"\1 {self.target.role}", failure)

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

    def examined(self, key: bytes, examine: Callable[[], str | None]) -> str | None:
        """What `examine` finds wrong with it. That is done once in a run for each key."""
        with self._examining:
            if key not in self._findings:
                self._findings[key] = examine()
            return self._findings[key]

    def require_up(self) -> None:
        self._sense.require_up()
        super().require_up()

    def close(self) -> None:
        self._sense.close()
        super().close()


def spent_on(answers: Sequence[TrialRecord]) -> tuple[Usage | None, float | None]:
    return total_usage([a.usage for a in answers if a.usage]), sum(a.cost or 0 for a in answers) or None


class Helpers:
    def __init__(
        self,
        agent: Target,
        judge: Endpoint | None,
        simulator: Endpoint | None,
        environment: Environment,
        meter: Meter,
        *,
        is_one_trial: bool = False,
    ) -> None:
        self.is_one_trial = is_one_trial
        self.judge = Helper(judge, environment, meter) if judge else None
        self.simulator = Helper(simulator, environment, meter) if simulator else None
        # Hooks and checks get the agent's variables, since they look at what it works on.
        self.environment = environment._replace(variables=agent.variables(environment))
        self._python = agent if isinstance(agent, Python) else Python()
        self._lock = threading.Lock()
        self._pool: WorkerPool | None = None
        # The run's processes are being killed, so what is left to tear down is left to `close`.
        self.is_ending = False
        self._teardowns: set[Callable[[], object]] = set()

    def new_caller(self, folder: str | None = None) -> Caller:
        """In a worker that has no agent. Raises NoResponse."""
        with self._lock:
            try:
                new_observers = open_observers({}, self.environment, ExitStack())
                self._pool = self._pool or self._python.new_pool(self.environment, new_observers)
            except RunError as error:
                raise NoResponse(str(error)) from None
            return WorkerLease(self._pool, folder)

    def owe(self, teardown: Callable[[], object]) -> None:
        """It is called when the run ends, unless it is settled before."""
        self._teardowns.add(teardown)

    def settle(self, teardown: Callable[[], object]) -> None:
        self._teardowns.discard(teardown)

    def require_up(self) -> None:
        for helper in filter(None, (self.judge, self.simulator)):
            helper.require_up()

    def require_running(self) -> None:
        """Before a process is started that nothing would be left to end."""
        if self.is_ending:
            raise ProviderDown("The run has ended.")

    def stop(self) -> None:
        self.is_ending = True
        for helper in filter(None, (self.judge, self.simulator)):
            helper.close()
        self._close_pool()

    def close(self) -> None:
        """After `stop`, once the agent's processes have gone."""
        for teardown in list(self._teardowns):
            teardown()
        self._close_pool()

    def _close_pool(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.close()
