"""`evaluate` and `aevaluate`: one trial, in the caller's process, with the checks and verdicts of the CLI."""

import asyncio
import contextvars
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict, Unpack

from ci_eval.checks.known import CHECK
from ci_eval.errors import RunError
from ci_eval.manifest.suite import Case, Endpoint
from ci_eval.manifest.worlds import USER, PythonHook, World
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import CheckResult, Trial, Verdict
from ci_eval.report import digest
from ci_eval.report.escaping import for_log
from ci_eval.reuse.cassette import Cassette
from ci_eval.reuse.meter import Meter
from ci_eval.syntax.shapes import Invalid, Shape, list_of
from ci_eval.targets import TARGET
from ci_eval.targets.context import Environment
from ci_eval.targets.fakes import FAKES
from ci_eval.targets.here import Here, InProcess
from ci_eval.targets.processes.workers import decode
from ci_eval.text import jsontext, masking
from ci_eval.text.wording import clip, listed, suggest
from ci_eval.trial.helpers import Helpers
from ci_eval.trial.open_target import OpenTarget
from ci_eval.trial.play import play_through_outages
from ci_eval.worker.calling import Agent, wait_here
from ci_eval.worker.serialise import to_json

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
    def run(self) -> TrialRecord:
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
        lines += [f"  {name}: {clip(text, 1000)}" for name, text in evidence.items()]
        return for_log(masking.mask("\n".join(lines)))


class Options(TypedDict, total=False):
    # Each is a function, an agent object or a target such as {"chat": "model"}.
    judge: Any
    simulator: Any
    context: Any
    calls_complete: bool
    # These are written as in a manifest.
    user: str | Mapping[str, Any]
    fakes: Mapping[str, Any]
    # Functions or modules to watch and fake, as objects or as a manifest names them.
    tools: Sequence[Any]
    # Gives the world's state as JSON.
    state: Callable[..., Any]


def evaluate(agent: Any, input: Any = None, checks: Checks = (), **options: Unpack[Options]) -> Result:
    """Play one trial of a function or an agent object, and apply checks written as in a manifest.

    A mistake in a check or an option raises ValueError.
    """
    __tracebackhide__ = True
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        wait: Any = wait_here
    else:
        wait = _refuse_to_wait
    return _evaluate(agent, input, checks, options, wait)


async def aevaluate(agent: Any, input: Any = None, checks: Checks = (), **options: Unpack[Options]) -> Result:
    """`evaluate`, inside a running event loop. An async agent runs on that loop."""
    __tracebackhide__ = True
    loop = asyncio.get_running_loop()
    running: list[Future[Any]] = []

    def wait(awaitable: Awaitable[Any]) -> Any:
        running.append(asyncio.run_coroutine_threadsafe(_awaited(awaitable), loop))
        return running[-1].result()

    # Its own thread, since the loop's shared pool would limit how many run at once.
    thread = ThreadPoolExecutor(1)
    arguments = agent, input, checks, options, wait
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


def _case(input: Any, checks: Checks, options: Options) -> Case:
    __tracebackhide__ = True
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)}. {suggest(min(unknown), Options.__annotations__)}")
    user, fakes, state = options.get("user"), options.get("fakes"), options.get("state")
    if state is not None and not callable(state):
        raise TypeError("state= takes a function that returns the state, since it is read before and after")
    case = Case(
        inputs=() if input is None and user else tuple(decode("value", to_json([input]), "")),
        checks=tuple(_read(list_of(CHECK), checks)),
        context=options.get("context"),
        user=None if user is None else _read(USER, user),
        fakes=_read(FAKES, fakes) if fakes else None,
        world=World({"state": PythonHook({"python": state})}) if state else None,
    )
    needs = {
        "a judge check needs judge=": any(c.asks_judge for c in case.checks) and options.get("judge") is None,
        "a check that reads the state needs state=": any(check.needs_state for check in case.checks) and not state,
        "user= needs simulator=": user and options.get("simulator") is None,
    }
    if unmet := [need for need, is_unmet in needs.items() if is_unmet]:
        raise ValueError(unmet[0])
    return case


def _helper(role: str, given: Any, wait: Any) -> Endpoint | None:
    if given is None:
        return None
    if isinstance(given, dict):
        target = _read(TARGET, given)
    else:
        target = Here({"retries": 1}).replacing(agent=Agent(given, wait))
    return Endpoint(target.replacing(structured=True, role=role))


def _evaluate(agent: Any, input: Any, checks: Checks, options: Options, wait: Any) -> Result:
    __tracebackhide__ = True
    masking.add_environment(os.environ)
    case = _case(input, checks, options)
    here = Here({"calls_complete": options.get("calls_complete", False)})
    here = here.replacing(
        agent=Agent(agent, wait, tools=options.get("tools", ())), inputs=[input] if case.inputs else []
    )
    judge, simulator = (_helper(role, options.get(role), wait) for role in ("judge", "simulator"))
    environment, meter = Environment(Path(), os.environ, case.timeout), Meter()
    target = OpenTarget(Endpoint(here), environment, meter)
    helpers = Helpers(here, judge, simulator, environment, meter, is_one_trial=True)
    try:
        trial = play_through_outages(case, 0, target, helpers, lambda: Cassette(meter, {})).trial
    except RunError as error:
        raise RuntimeError(masking.mask(str(error))) from None
    finally:
        helpers.stop()
    connection = target.start()
    return Result(trial, connection.error if isinstance(connection, InProcess) else None)
