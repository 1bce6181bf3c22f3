"""An agent in this process, for `evaluate`. Its response takes the same path as a worker's."""

import os
from collections.abc import Sequence
from typing import Any

import msgspec

from ci_eval.errors import NoResponse
from ci_eval.evidence import observations
from ci_eval.formats.evidence import Evidence
from ci_eval.targets.base import Connection, Session, Target
from ci_eval.targets.context import Environment, Message, TrialContext
from ci_eval.targets.fakes import Fakes
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.observers.shared_log import SharedLog
from ci_eval.targets.processes.workers import decode
from ci_eval.targets.python_session import PythonSession
from ci_eval.worker.attribution import Aside
from ci_eval.worker.calling import Agent, describe
from ci_eval.worker.finding import find
from ci_eval.worker.recorder import Recording
from ci_eval.worker.refusal import RefusedAgain
from ci_eval.worker.serialise import observation_to_json, to_json


class Here(Target):
    structured = True
    agent: Agent
    # The caller's own objects, of which the case has only the JSON.
    inputs: Sequence[Any] = ()

    def open(self, environment: Environment) -> Connection:
        return InProcess(self)


class InProcess(Connection):
    target: Here

    def __init__(self, target: Here) -> None:
        super().__init__(target)
        self.error: BaseException | None = None

    def session(self, trial: TrialContext) -> Session:
        return _Calls(self)


class _Calls(PythonSession):
    def __init__(self, connection: InProcess) -> None:
        self._connection, self._agent = connection, connection.target.agent
        super().__init__(connection.target, is_hooked=self._agent.sees_all_calls, tools=self._agent.offer)
        self.caller, self._observers = _ThisProcess(self._agent), Observers([SharedLog()])

    def prepare(self, message: Message) -> Observers:
        return self._observers

    def respond(self, message: Message) -> Evidence:
        [input] = self._connection.target.inputs[len(message.earlier) :] or [message.input]
        try:
            if (rules := message.trial.fakes) and not message.earlier:
                self._agent.begin(fakes=(list(rules), Fakes(rules).answer, None))
            with Recording(lambda seen: self.observations.append(observations.parse(observation_to_json(seen)))):
                answer = self._agent.ask(input, message.trial.watched, **message.envelope(self._agent.wants))
        except (Exception, SystemExit, RefusedAgain) as error:
            self._connection.error, answer = error, ("error", to_json(describe(error)))
        return self.read_answer(message, decode(*answer, "The agent"))

    def close(self) -> None:
        self._observers.close()
        self._agent.end()


class _ThisProcess:
    is_lost = False

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def call(self, request: dict[str, Any], seconds: float, subject: str) -> Any:
        try:
            function = request["function"]
            function = find(function, os.getcwd()) if isinstance(function, str) else function
            if request["op"] == "hook":
                answer = self._agent.call_hook(function, request["extras"])
            else:
                run = msgspec.json.decode(msgspec.json.encode(request["run"]))
                with Aside():
                    answer = self._agent.settle(function(run, **request["options"]))
        except Exception as error:
            answer = "error", to_json(describe(error))
        if isinstance(value := decode(*answer, subject), NoResponse):
            raise value
        return value

    def close(self) -> None:
        pass
