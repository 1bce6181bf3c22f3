"""A Python function or agent object, in worker processes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from ci_eval.errors import NoResponse, Outage, RunError
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.framing import from_values
from ci_eval.syntax.shapes import ENTRY_POINT, FLAG, NAME
from ci_eval.system import platform
from ci_eval.system.process import find_program
from ci_eval.targets.base import Connection, Env, Environment, Session, Target, TrialContext
from ci_eval.targets.observing import Observe, open_proxy
from ci_eval.targets.processes.lease import WorkerLease
from ci_eval.targets.processes.pool import Pool
from ci_eval.targets.processes.workers import Recipe
from ci_eval.worker.history import is_history

# As Python prints them at a segfault, after the user's own, which they would push out of sight.
_OUR_FRAMES = r'\n  File "[^"\n]*ci_eval.worker[^"\n]*", line \d+ in .*'


class Python(Target):
    """A function, or a LangGraph, pydantic-ai or OpenAI Agents SDK agent: package.module:name or file.py:name."""

    kind = "python"
    structured = True
    value: Annotated[str, ENTRY_POINT]
    interpreter: Annotated[str | None, NAME, "The Python to run it in. By default, that of your environment."] = None
    env: Env = {}
    observe: Observe = {}
    factory: Annotated[bool, FLAG, "Call it once for each trial, to get the agent."] = False
    fork: Annotated[bool, FLAG, "Import it once and copy that process, where that is safe."] = True

    def fault_in_fakes(self, names: Sequence[str]) -> None:
        """Only the worker can tell."""

    def _recipe(self, place: Environment, entry_point: str) -> Recipe:
        environment = self.environment(place)
        python = find_program(self.interpreter or _users_python(place), place.folder, environment)
        arguments = [entry_point, "factory"] if entry_point and self.factory else [entry_point]
        return Recipe(python, place.folder, arguments, environment, place.is_debugging)

    def new_pool(self, place: Environment, entry_point: str = "") -> Pool:
        recipe = self._recipe(place, entry_point)
        proxy = open_proxy(self.observe, place.timeout) if entry_point else None
        return Pool(recipe, place.timeout, proxy, copies=self.fork and place.parallel > 1)

    def open(self, place: Environment) -> Connection:
        pool = self.new_pool(place, self.value)
        try:
            pool.give_back(pool.take())
        except BaseException as error:
            pool.close()
            if isinstance(error, NoResponse):
                raise RunError(f"cannot load {self.value} with {pool.recipe.python}. {error}") from None
            raise
        return _Workers(self, pool)


def _users_python(place: Environment) -> str:
    folder = place.folder.resolve()
    environments = [Path(active)] if (active := place.environment.get("VIRTUAL_ENV")) else []
    environments += [parent / ".venv" for parent in (folder, *folder.parents)]
    pythons = (platform.python_in(environment.absolute()) for environment in environments)
    return next((str(python) for python in pythons if python.exists()), platform.DEFAULT_PYTHON)


class _Workers(Connection):
    target: Python

    def __init__(self, target: Python, pool: Pool) -> None:
        super().__init__(target)
        self._pool = pool

    def trial(self, brief: TrialContext) -> Session:
        return InWorker(self.target, brief, self._pool, WorkerLease(lambda: self._pool))

    def close(self) -> None:
        super().close()
        self._pool.close()


class PythonSession(Session):
    """With a Python agent, in a worker or in this process."""

    reports_calls_apart = True

    def read_answer(self, answer: Any) -> Evidence:
        """`answer` is the response, or the NoResponse in its place."""
        if not isinstance(answer, NoResponse):
            return self.read(answer)
        chunks = self.inbox.chunks()
        is_text = all(isinstance(chunk, str) for chunk in chunks)
        return self.broke_off(answer, "".join(chunks) if is_text else from_values(chunks))


class InWorker(PythonSession):
    lease: WorkerLease

    def __init__(self, target: Python, brief: TrialContext, pool: Pool, lease: WorkerLease) -> None:
        super().__init__(target, brief)
        self._pool, self.lease, self.is_hooked = pool, lease, pool.about["sees_all_calls"]
        self.takes_folder = target.factory or "folder" in pool.about["wants"]
        # How many messages the worker has from before the user's last.
        self._known = 0
        self._must_begin, self._has_begun = target.factory or bool(self.fakes), False

    @property
    def messages(self) -> list[dict[str, Any]]:
        return self.messages_since(max(len(self.turns) - 1, 0))

    def prepare(self) -> None:
        self.route = self.lease.worker.route
        if self._must_begin and not self._has_begun:
            request = {"op": "begin", "fakes": list(self.brief.fakes or ())}
            request |= self.envelope(["session_id", "context", "folder"])
            answer = self.lease.worker.ask(request, self.brief.timeout, "Making the agent ready", self.inbox.deliver)
            if isinstance(answer, NoResponse):
                raise answer
            self._has_begun, self.is_hooked = True, answer["sees_all_calls"]

    def respond(self, input: Any) -> Evidence:
        answer = self.lease.worker.ask(self.request(), self.brief.timeout, "The agent", self.inbox.deliver, self.fakes)
        return self.drafted(answer, self.take_leavings(), is_stray=self.lease.worker.has_strayed)

    def request(self) -> dict[str, Any]:
        wants, input = self._pool.about["wants"], self.sent[-1]
        if not wants:
            return {"input": input}
        request = self.envelope(wants) | {"input": input}
        if "messages" in request:
            request["known"] = self._known
            self._known += len(request["messages"]) - len(input if is_history(input) else [input])
        return request

    def take_leavings(self) -> str:
        """Deliver the calls in the worker's tool log, and give what it has printed."""
        for observation in self.lease.worker.calls.take():
            self.inbox.deliver(observation)
        return self.lease.worker.take_log()

    def drafted(self, answer: Any, log: str, *, is_stray: bool) -> Evidence:
        try:
            draft = self.read_answer(answer)
        except NoResponse as error:
            draft = self.broke_off(error)
        if is_stray:
            # This trial may lack calls, so it is played again by a worker that has done its own import.
            self._pool.stop_copying()
            draft.crash(Outage("The agent kept variables from its import, so its process cannot be copied.", 0))
        draft.log = re.sub(_OUR_FRAMES, "", log) if isinstance(answer, NoResponse) else log
        return draft

    def finish(self) -> None:
        if self._has_begun and not self.lease.is_lost:
            self._has_begun = False
            try:
                self.lease.call({"op": "end"}, self.brief.timeout, "Closing the agent")
            except NoResponse as error:
                # The agent had answered by then. What it left open must not meet another trial.
                self.lease.worker.is_reusable = False
                for turn in self.turns[-1:]:
                    turn.log += f"\n{error}"

    def close(self) -> None:
        self.finish()
        self.lease.close()
