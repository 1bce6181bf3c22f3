"""All that the trials of one suite share, apart from the agent."""

import threading
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from ci_eval.errors import NoResponse, ProviderDown, RunError
from ci_eval.manifest.suite import Endpoint
from ci_eval.targets.base import Environment, Target
from ci_eval.targets.processes.lease import Caller, WorkerLease
from ci_eval.targets.processes.pool import Pool
from ci_eval.targets.python import Python
from ci_eval.trial.helper import Helper
from ci_eval.trial.meter import Meter

if TYPE_CHECKING:
    from ci_eval.trial.world import OpenWorld


class Crew:
    def __init__(
        self,
        target: Target,
        judge: Endpoint | None,
        simulator: Endpoint | None,
        place: Environment,
        meter: Meter | None,
    ) -> None:
        self.place, self.meter, self._target = place, meter, target
        self.judge = Helper(judge, place, meter) if judge else None
        self.simulator = Helper(simulator, place, meter) if simulator else None
        self._python = target if isinstance(target, Python) else Python()
        self._lock = threading.Lock()
        self._pool: Pool | None = None
        # The worlds that have been set up, and not yet torn down.
        self.scenes: set[OpenWorld] = set()
        # The run's processes are being killed, so what is left to tear down is left to `close`.
        self.is_ending = False

    @cached_property
    def environment(self) -> Mapping[str, str]:
        """Hooks and checks get the agent's variables, since they look at what it works on."""
        return self._target.environment(self.place)

    def new_lease(self) -> Caller:
        """In a worker that has no agent."""
        return WorkerLease(self._own_pool)

    def _own_pool(self) -> Pool:
        with self._lock:
            try:
                self._pool = self._pool or self._python.new_pool(self.place._replace(environment=self.environment))
            except RunError as error:
                raise NoResponse(str(error)) from None
        return self._pool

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
        for scene in list(self.scenes):
            scene.tear_down(is_last_chance=True)
        self._close_pool()

    def _close_pool(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.close()
