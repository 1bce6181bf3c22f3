"""A Python function or agent object, in worker processes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from ci_eval.errors import CannotGate, NoResponse
from ci_eval.formats.draft import Draft
from ci_eval.formats.framing import from_values
from ci_eval.syntax.shapes import ENTRY_POINT, FLAG, NAME
from ci_eval.system import platform
from ci_eval.system.process import find_program
from ci_eval.targets.base import Brief, Connection, Dialogue, Env, Place, Target
from ci_eval.targets.observing import Observe, open_proxy
from ci_eval.targets.pool import Pool
from ci_eval.targets.seat import Seat


class Python(Target):
    """A function, or a LangGraph, pydantic-ai or OpenAI Agents SDK agent: package.module:name or file.py:name."""

    kind = "python"
    structured = True
    value: Annotated[str, ENTRY_POINT]
    interpreter: Annotated[str | None, NAME, "The Python to run it in. By default, that of your environment."] = None
    env: Env = {}
    observe: Observe = {}
    factory: Annotated[bool, FLAG, "Call it once for each trial, to get the agent."] = False

    def fault_in_fakes(self, names: Sequence[str]) -> None:
        """Only the worker can tell."""

    def new_pool(self, place: Place, entry_point: str = "") -> Pool:
        environment = self.environment(place)
        python = find_program(self.interpreter or _users_python(place), place.folder, environment)
        proxy = open_proxy(self.observe, place.timeout) if entry_point else None
        arguments = [entry_point, "factory"] if entry_point and self.factory else [entry_point]
        return Pool(python, place.folder, arguments, environment, place.timeout, proxy)

    def open(self, place: Place) -> Connection:
        pool = self.new_pool(place, self.value)
        try:
            pool.warm_up(place.parallel)
        except BaseException as error:
            pool.close()
            if isinstance(error, NoResponse):
                raise CannotGate(f"cannot load {self.value} with {pool.python}. {error}") from None
            raise
        return _Workers(self, pool)


def _users_python(place: Place) -> str:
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

    def trial(self, brief: Brief) -> Dialogue:
        return _InWorker(self.target, brief, self._pool)

    def close(self) -> None:
        super().close()
        self._pool.close()


class PythonDialogue(Dialogue):
    """With a Python agent, in a worker or in this process."""

    reports_calls_apart = True

    def read_answer(self, answer: Any) -> Draft:
        """`answer` is the response, or the NoResponse in its place."""
        if not isinstance(answer, NoResponse):
            return self.read(answer)
        chunks = self.inbox.chunks()
        is_text = all(isinstance(chunk, str) for chunk in chunks)
        return self.broke_off(answer, "".join(chunks) if is_text else from_values(chunks))


class _InWorker(PythonDialogue):
    seat: Seat

    def __init__(self, target: Python, brief: Brief, pool: Pool) -> None:
        super().__init__(target, brief)
        self._pool, self.seat, self.is_hooked = pool, Seat(lambda: pool), pool.about["sees_all_calls"]
        self.takes_folder = target.factory or "folder" in pool.about["wants"]
        self._must_begin, self._has_begun = target.factory or bool(self.fakes), False

    def prepare(self) -> None:
        self.lane = self.seat.worker.lane
        if self._must_begin and not self._has_begun:
            request = {"op": "begin", "fakes": list(self.brief.fakes or ())}
            request |= self.envelope(["session_id", "context", "folder"])
            answer = self.seat.worker.ask(request, self.brief.timeout, "Making the agent ready", self.inbox.deliver)
            if isinstance(answer, NoResponse):
                raise answer
            self._has_begun, self.is_hooked = True, answer["sees_all_calls"]

    def respond(self, input: Any) -> Draft:
        worker, request = self.seat.worker, self.envelope(["input", *self._pool.about["wants"]])
        answer = worker.ask(request, self.brief.timeout, "The agent", self.inbox.deliver, self.fakes)
        for observation in worker.calls.take():
            self.inbox.deliver(observation)
        log = worker.take_log()
        try:
            draft = self.read_answer(answer)
        except NoResponse as error:
            draft = self.broke_off(error)
        draft.log = log
        return draft

    def finish(self) -> None:
        if self._has_begun and not self.seat.is_lost:
            self._has_begun = False
            try:
                self.seat.call({"op": "end"}, self.brief.timeout, "Closing the agent")
            except NoResponse as error:
                # The agent had answered by then. What it left open must not meet another trial.
                self.seat.worker.is_reusable = False
                for turn in self.turns[-1:]:
                    turn.log += f"\n{error}"

    def close(self) -> None:
        self.finish()
        self.seat.close()
