"""An agent in this process, for `evaluate`. Its response takes the same path as a worker's."""

import os
from collections.abc import Sequence
from typing import Any

import msgspec

from ci_eval.errors import NoResponse
from ci_eval.evidence import observations
from ci_eval.formats.evidence import Evidence
from ci_eval.targets.base import Connection, Environment, Session, Target, TrialContext
from ci_eval.targets.processes.workers import decode
from ci_eval.targets.python import PythonSession
from ci_eval.worker.calling import Agent, describe
from ci_eval.worker.finding import find
from ci_eval.worker.recorder import Recording
from ci_eval.worker.serialise import observation_to_json, to_json


class Here(Target):
    structured = True
    agent: Agent
    # The caller's own objects, of which the case has only the JSON.
    inputs: Sequence[Any] = ()

    def open(self, place: Environment) -> Connection:
        return InProcess(self)


class InProcess(Connection):
    target: Here

    def __init__(self, target: Here) -> None:
        super().__init__(target)
        self.error: BaseException | None = None

    def trial(self, brief: TrialContext) -> Session:
        return _Calls(self, brief)


class _Calls(PythonSession):
    def __init__(self, connection: InProcess, brief: TrialContext) -> None:
        super().__init__(connection.target, brief)
        self._connection, self._agent = connection, connection.target.agent
        self.is_hooked, self.lease = self._agent.sees_all_calls, _Seat(self._agent)

    def respond(self, input: Any) -> Evidence:
        [input] = self._connection.target.inputs[len(self.turns) :] or [input]
        try:
            if self.fakes and not self.turns:
                self._agent.begin(fakes=(list(self.fakes.rules), self.fakes.answer))
            with Recording(lambda seen: self.inbox.deliver(observations.parse(observation_to_json(seen)))):
                answer = self._agent.ask(input, **self.envelope(self._agent.wants))
        except (Exception, SystemExit) as error:
            self._connection.error, answer = error, ("error", to_json(describe(error)))
        return self.read_answer(decode(*answer, "The agent"))

    def close(self) -> None:
        self._agent.end()


class _Seat:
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
                answer = self._agent.settle(function(run, **request["options"]))
        except Exception as error:
            answer = "error", to_json(describe(error))
        if isinstance(value := decode(*answer, subject), NoResponse):
            raise value
        return value

    def close(self) -> None:
        pass
