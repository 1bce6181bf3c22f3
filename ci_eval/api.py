"""`evaluate` and `aevaluate`: one trial, in the caller's process, with the checks and verdicts of the CLI."""

import asyncio
import contextvars
import os
from collections.abc import Awaitable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ci_eval.capture import observations
from ci_eval.checks import CHECK
from ci_eval.errors import NoResponse, Outage, StaysOut, Unsettled
from ci_eval.formats.draft import Draft
from ci_eval.manifest.suite import Case, Endpoint
from ci_eval.model.results import CheckResult, Trial, Verdict
from ci_eval.model.run import Run
from ci_eval.report import digest
from ci_eval.report.escaping import for_log
from ci_eval.syntax.shapes import Invalid, Shape, list_of
from ci_eval.targets import TARGET
from ci_eval.targets.base import Brief, Connection, Dialogue, Place, Target
from ci_eval.targets.pool import decode
from ci_eval.targets.python import PythonDialogue
from ci_eval.text import jsontext, masking
from ci_eval.text.wording import clip, listed
from ci_eval.trial.graders import Helpers, TrialGraders
from ci_eval.trial.grading import grade
from ci_eval.trial.playing import converse_once
from ci_eval.worker.calling import Agent, describe, wait_here
from ci_eval.worker.finding import find
from ci_eval.worker.recorder import Recording
from ci_eval.worker.serialise import observation_to_json, to_json

Checks = Sequence[str | Mapping[str, Any]]


@dataclass(frozen=True, repr=False)
class Result:
    _trial: Trial
    _cause: BaseException | None = field(default=None, compare=False)

    @property
    def passed(self) -> bool:
        """Whether every gate passed. Soft checks do not count."""
        return self._trial.passed

    @property
    def verdict(self) -> Verdict:
        return self._trial.verdict

    @property
    def run(self) -> Run:
        return self._trial.run

    @property
    def checks(self) -> list[CheckResult]:
        return self._trial.checks

    def assert_passes(self) -> None:
        """Raise an AssertionError that lists every failed gate."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self)) from self._cause

    def __bool__(self) -> bool:
        """So that `assert evaluate(...)` cannot pass by mistake."""
        return self.passed

    def __repr__(self) -> str:
        run = self.run
        calls = listed(digest.call_text(call, 10**6) for call in run.tool_calls) or digest.no_calls(run)
        lines = [f"The case {self.verdict}", *(f"  {f.title}: {f.message}" for f in digest.findings(self._trial))]
        evidence = {"input": jsontext.as_text(run.input), "reply": run.reply, "calls": calls}
        return for_log(
            masking.mask("\n".join(lines + [f"  {name}: {clip(text, 1000)}" for name, text in evidence.items()]))
        )


def evaluate(
    agent: Any, input: Any, checks: Checks, *, judge: Any = None, context: Any = None, calls_complete: bool = False
) -> Result:
    """Call a function or an agent object once, and apply checks written as in a manifest.

    `judge` is a function, an agent object or a target such as {"chat": "model"}.
    A mistake in a check raises ValueError.
    """
    __tracebackhide__ = True
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        wait: Any = wait_here
    else:
        wait = _refuse_to_wait
    return _evaluate(agent, input, checks, judge, context, calls_complete, wait)


async def aevaluate(
    agent: Any, input: Any, checks: Checks, *, judge: Any = None, context: Any = None, calls_complete: bool = False
) -> Result:
    """`evaluate`, inside a running event loop. An async agent runs on that loop."""
    __tracebackhide__ = True
    loop = asyncio.get_running_loop()
    running: list[Future[Any]] = []

    def wait(awaitable: Awaitable[Any]) -> Any:
        running.append(asyncio.run_coroutine_threadsafe(_awaited(awaitable), loop))
        return running[-1].result()

    # Its own thread, since the loop's shared pool would limit how many run at once.
    thread = ThreadPoolExecutor(1)
    arguments = agent, input, checks, judge, context, calls_complete, wait
    try:
        return await loop.run_in_executor(thread, contextvars.copy_context().run, _evaluate, *arguments)
    finally:
        thread.shutdown(wait=False)
        for future in running:
            future.cancel()


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _refuse_to_wait(awaitable: Any) -> None:
    getattr(awaitable, "close", lambda: None)()
    raise RuntimeError("an event loop is running, so use `await aevaluate(...)`")


def _read(shape: Shape, node: Any) -> Any:
    __tracebackhide__ = True
    try:
        return shape.read(node)
    except Invalid as error:
        raise ValueError("\n".join(map(str, error.problems))) from None


def _evaluate(agent: Any, input: Any, checks: Checks, judge: Any, context: Any, vouched: bool, wait: Any) -> Result:
    __tracebackhide__ = True
    masking.add_environment(os.environ)
    recorded = decode("value", to_json([input]), "")
    case = Case(inputs=(recorded[0],), checks=tuple(_read(list_of(CHECK), checks)), context=context)
    if judge is None and any(check.asks_judge for check in case.checks):
        raise ValueError("a judge check needs judge=")
    here = _Here({"calls_complete": vouched}).replacing(agent=Agent(agent, wait), inputs=[input])
    endpoint = None
    if isinstance(judge, dict):
        endpoint = Endpoint(_read(TARGET, judge).replacing(structured=True, role="judge"))
    elif judge is not None:
        endpoint = Endpoint(_Here().replacing(agent=Agent(judge, wait)))
    with closing(_HelpersHere(here, endpoint, Place(Path(), os.environ, case.timeout))) as helpers:
        graders, connection = TrialGraders(helpers, case, 0), _InProcess(here)
        trial = graders.charge(grade(case, converse_once(connection, case, 0).run, graders))
        return Result(trial, connection.error)


class _Here(Target):
    """An agent in this process. Its response takes the same path as a worker's."""

    structured = True
    agent: Agent
    # The caller's own objects, of which the case has only the JSON.
    inputs: Sequence[Any] = ()

    def open(self, place: Place) -> Connection:
        return _InProcess(self)


class _InProcess(Connection):
    target: _Here

    def __init__(self, target: _Here) -> None:
        super().__init__(target)
        self.error: BaseException | None = None

    def trial(self, brief: Brief) -> Dialogue:
        return _Calls(self, brief)


class _Calls(PythonDialogue):
    def __init__(self, connection: _InProcess, brief: Brief) -> None:
        super().__init__(connection.target, brief)
        self._connection, self._agent = connection, connection.target.agent
        self.is_hooked = self._agent.sees_all_calls

    def respond(self, input: Any) -> Draft:
        [input] = self._connection.target.inputs or [input]
        try:
            with Recording(lambda seen: self.inbox.deliver(observations.parse(observation_to_json(seen)))):
                answer = self._agent.ask(input, **self.envelope(self._agent.wants))
        except (Exception, SystemExit) as error:
            self._connection.error, answer = error, ("error", to_json(describe(error)))
        return self.read_answer(decode(*answer, "The agent"))


class _HelpersHere(Helpers):
    def __init__(self, target: _Here, judge: Endpoint | None, place: Place) -> None:
        super().__init__(target, judge, place)
        self._agent = target.agent

    def ask(self, brief: Brief) -> tuple[Run, Outage | None]:
        try:
            return super().ask(brief)
        except StaysOut as error:
            raise Unsettled(str(error)) from None

    def call(self, function: Any, run: Run, options: dict[str, Any], seconds: float) -> Any:
        name = getattr(function, "__name__", function)
        try:
            function = find(function, os.getcwd()) if isinstance(function, str) else function
            answer = self._agent.settle(function(msgspec.json.decode(msgspec.json.encode(run)), **options))
        except Exception as error:
            answer = "error", to_json(describe(error))
        if isinstance(value := decode(*answer, str(name)), NoResponse):
            raise Unsettled(str(value))
        return value
