"""A Python function or agent object, in worker processes."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec.structs import replace

from ci_eval.errors import NoResponse, RunError
from ci_eval.formats.evidence import Evidence
from ci_eval.syntax.shapes import ENTRY_POINT, FLAG, NAME, Invalid, Problem, Shape, expected, line_of, one_or_more
from ci_eval.system import platform
from ci_eval.system.process import find_program
from ci_eval.targets.base import Connection, Env, Session, Target
from ci_eval.targets.context import Environment, Message, TrialContext
from ci_eval.targets.fakes import Fakes
from ci_eval.targets.mcp_servers import McpServers
from ci_eval.targets.observers.base import NewObservers, Observers
from ci_eval.targets.observers.known import open_observers
from ci_eval.targets.observers.model_traffic import Observe
from ci_eval.targets.processes.lease import WorkerLease
from ci_eval.targets.processes.worker_pool import WorkerPool
from ci_eval.targets.processes.workers import Recipe
from ci_eval.targets.python_session import PythonSession
from ci_eval.worker.history import is_history

# As Python prints them at a segfault, after the user's own, which they would push out of sight.
_OUR_FRAMES = r'\n  File "[^"\n]*ci_eval.worker[^"\n]*", line \d+ in .*'


class _Tool(NamedTuple):
    name: str
    line: int | None


def _tool(text: str) -> str:
    if text.endswith(".py") or all(part.isidentifier() for part in text.split(".")):
        return text
    try:
        return str(ENTRY_POINT.read(text))
    except Invalid:
        raise expected("package.module, package.module:name or file.py:name", text) from None


def _with_lines(node: Any) -> list[_Tool]:
    return [_Tool(name, line_of(node, place)) for place, name in enumerate(_NAMES.read(node))]


_NAMES = one_or_more(NAME.then(_tool))
_TOOLS = Shape(_with_lines, _NAMES.schema)


class Python(Target):
    """A function, or a LangGraph, pydantic-ai or OpenAI Agents SDK agent: package.module:name or file.py:name."""

    kind = "python"
    structured = True
    value: Annotated[str, ENTRY_POINT]
    interpreter: Annotated[str | None, NAME, "The Python to run it in. By default, that of your environment."] = None
    env: Env = {}
    observe: Observe = False
    tools: Annotated[Sequence[_Tool], _TOOLS, "Modules or functions, whose every call is seen and can be faked."] = ()
    mcp: McpServers = {}
    factory: Annotated[bool, FLAG, "Call it once for each trial, to get the agent."] = False
    fork: Annotated[bool, FLAG, "Import its libraries once, and fork that process for each worker."] = True

    def fault_in_fakes(self, names: Sequence[str]) -> None:
        """Only the worker can tell."""

    def new_pool(self, environment: Environment, new_observers: NewObservers, entry_point: str = "") -> WorkerPool:
        """With no entry point, its workers serve only hooks and checks."""
        variables, folder = self.variables(environment), environment.folder
        python = find_program(self.interpreter or _users_python(environment), folder, variables)
        flags = ["factory"] if entry_point and self.factory else []
        flags += [f"tool={tool.name}" for tool in self.tools if entry_point]
        flags += [f"fake={name}" for name in sorted(environment.faked) if entry_point]
        recipe = Recipe(python, folder, entry_point, flags, variables, environment.is_debugging)
        return WorkerPool(recipe, environment.timeout, new_observers, forks=self.fork and environment.parallel > 1)

    def open(self, environment: Environment) -> Connection:
        return _Workers(self, environment)


def _users_python(environment: Environment) -> str:
    folder = environment.folder.resolve()
    environments = [Path(active)] if (active := environment.variables.get("VIRTUAL_ENV")) else []
    environments += [parent / ".venv" for parent in (folder, *folder.parents)]
    pythons = (platform.python_in(environment.absolute()) for environment in environments)
    return next((str(python) for python in pythons if python.exists()), platform.DEFAULT_PYTHON)


class _Workers(Connection):
    target: Python

    def __init__(self, target: Python, environment: Environment) -> None:
        super().__init__(target)
        new_observers = open_observers(target.given, environment, self.closing)
        self._pool = target.new_pool(environment, new_observers, target.value)
        self.closing.callback(lambda: environment.unchecked.add(self._pool.late_calls))
        self.closing.callback(self._pool.close)
        try:
            self._pool.give_back(self._pool.take())
        except BaseException as error:
            self.close()
            if self._pool.bad_tool:
                place, cause = self._pool.bad_tool
                raise Invalid(Problem(target.tools[place].line, cause, "tools")) from None
            if isinstance(error, NoResponse):
                raise RunError(f"cannot load {target.value} with {self._pool.recipe.python}. {error}") from None
            raise

    def session(self, trial: TrialContext) -> Session:
        return _InWorker(self.target, trial, self._pool)


class _InWorker(PythonSession):
    caller: WorkerLease
    takes_folder = True

    def __init__(self, target: Python, trial: TrialContext, pool: WorkerPool) -> None:
        super().__init__(target, is_hooked=pool.about["sees_all_calls"], tools=pool.about["tools"])
        self.caller, self._wants, self._seconds = WorkerLease(pool), pool.about["wants"], trial.timeout
        # One that is told its folder knows of the copy.
        self._noted_directory = None if "folder" in self._wants or target.factory else pool.about["noted_directory"]
        self._fakes = Fakes(trial.fakes) if trial.fakes else None
        # How many messages the worker has from before the user's last.
        self._known = 0
        self._must_begin, self._has_begun = target.factory or bool(trial.fakes), False

    def can_fake(self, name: str) -> bool:
        return self._fakes is not None and name in self._fakes.fronted

    def move_to(self, folder: str) -> None:
        self.caller.folder = folder

    def prepare(self, message: Message) -> Observers:
        if message.folder and self._noted_directory:
            raise NoResponse(
                f"The agent was not run. It notes the working directory as it is imported ({self._noted_directory}), "
                "so it would work on your own files and not on the copy. Read the directory in the turn, or run the "
                "agent as a `command`."
            )
        worker = self.caller.process
        if self._must_begin and not self._has_begun:
            request = {
                "op": "begin",
                "fakes": list(message.trial.fakes or ()),
                "has_relay": bool(self.target.given.get("mcp")),
            }
            request |= message.envelope(["session_id", "context", "folder"])
            answer = worker.ask(request, self._seconds, "Making the agent ready")
            self.observations += worker.take_observations()
            if isinstance(answer, NoResponse):
                raise answer
            self._has_begun, self.is_hooked = True, answer["sees_all_calls"]
        return worker.observers

    def respond(self, message: Message) -> Evidence:
        worker = self.caller.process
        trial = message.trial
        on_seen = partial(self.tell_of_calls, trial.on_calls, trial.watched) if trial.on_calls else None
        answer = worker.ask(self._request(message), self._seconds, "The agent", self._fakes, on_seen)
        self.observations += worker.take_observations()
        log = re.sub(_OUR_FRAMES, "", worker.take_log()) if isinstance(answer, NoResponse) else worker.take_log()
        return replace(self.read_answer(message, answer), log=log)

    def _request(self, message: Message) -> dict[str, Any]:
        # The worker keeps the earlier messages, or a long conversation would cost the square of its turns.
        input, last_turn = message.input, max(len(message.earlier) - 1, 0)
        request = message.envelope(self._wants, first_turn=last_turn) | {"input": input}
        if message.trial.watched:
            request["watched"] = message.trial.watched
        if "messages" in request:
            request["known"] = self._known
            self._known += len(request["messages"]) - len(input if is_history(input) else [input])
        return request

    def finish(self) -> str:
        if not self._has_begun or self.caller.is_lost:
            return ""
        self._has_begun = False
        try:
            self.caller.call({"op": "end"}, self._seconds, "Closing the agent")
        except NoResponse as error:
            # The agent had answered by then. What it left open must not meet another trial.
            self.caller.process.is_reusable = False
            return f"\n{error}"
        return ""

    def close(self) -> None:
        self.finish()
        self._has_begun = False
        self.caller.close()
