"""A Python function or agent object, in worker processes."""

from pathlib import Path
from typing import Annotated, Any

from ci_eval.errors import CannotGate, NoResponse
from ci_eval.model.run import Run
from ci_eval.syntax.shapes import ENTRY_POINT, NAME
from ci_eval.system import platform
from ci_eval.system.process import find_program
from ci_eval.targets.base import Env, Place, Session, Target
from ci_eval.targets.pool import Pool


class Python(Target):
    """A function, or a LangGraph, pydantic-ai or OpenAI Agents SDK agent: package.module:name or file.py:name."""

    kind = "python"
    structured = True
    value: Annotated[str, ENTRY_POINT]
    interpreter: Annotated[str | None, NAME, "The Python to run it in. By default, that of your environment."] = None
    env: Env = {}

    pool: Pool | None = None

    def new_pool(self, place: Place, entry_point: str) -> Pool:
        environment = {**place.environment, **self.env}
        python = find_program(self.interpreter or _users_python(place), place.folder, environment)
        return Pool(python, place.folder, entry_point, environment, place.timeout)

    def start(self, place: Place) -> None:
        self.pool = self.new_pool(place, self.value)
        try:
            self.pool.warm_up(place.parallel)
        except NoResponse as error:
            raise CannotGate(f"cannot load {self.value} with {self.pool.python}. {error}") from None

    def begin(self, session: Session) -> None:
        assert self.pool
        session.state = self.pool.take()

    def respond(self, session: Session) -> Run:
        assert self.pool
        request = {key: getattr(session, key) for key in ("input", *self.pool.about["wants"])}
        observations: list[Any] = []
        response = session.state.ask(request, session.timeout, "The agent", observations)
        observations += session.state.calls.take()
        run = self.read_beside(response, session, observations, hooked=self.pool.about["sees_all_calls"])
        run.log = session.state.take_log()
        return run

    def end(self, session: Session) -> None:
        if self.pool and session.state:
            self.pool.give_back(session.state)

    def stop(self) -> None:
        if self.pool:
            self.pool.close()


def _users_python(place: Place) -> str:
    folder = place.folder.resolve()
    environments = [Path(active)] if (active := place.environment.get("VIRTUAL_ENV")) else []
    environments += [parent / ".venv" for parent in (folder, *folder.parents)]
    pythons = (platform.python_in(environment.absolute()) for environment in environments)
    return next((str(python) for python in pythons if python.exists()), platform.DEFAULT_PYTHON)
