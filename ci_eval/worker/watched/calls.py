"""Each call to a function in `tools`: it is recorded, and then a fake or the function's own code answers it."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from ci_eval.worker import attribution
from ci_eval.worker.faking import fakes
from ci_eval.worker.recorder import observe
from ci_eval.worker.refusal import Refused
from ci_eval.worker.watched import child_calls, probes
from ci_eval.worker.watched.runs import Tool
from ci_eval.worker.watched.values import is_context, recorded

# More than `recorded` takes, so that a list that was cut is never shown as whole.
_MOST_ITEMS = 60_000
# Marks the function that is made for one call, which must not be redirected in its turn.
UNDER_WAY = "The tool's own code."
_numbers = itertools.count()
# In a worker, every turn watches the same tools, and so does the time between turns.
always: set[Tool] = set()


class Receiver:
    """What the code of `redirects` calls."""

    def __init__(self, tool: Tool, code: CodeType) -> None:
        self.tool, self.code = tool, code

    def call(self, scope: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        with self._begin(given, named) as call:
            call.result = call.fake() if call.answer else self._real(scope)(*given, **named)
            return call.result

    async def call_async(self, scope: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        with self._begin(given, named) as call:
            call.result = call.fake() if call.answer else await self._real(scope)(*given, **named)
            return call.result

    def generate(self, scope: Any, given: tuple[Any, ...], named: dict[str, Any]) -> _Steps:
        call = self._begin(given, named)
        return _Steps(call, _faked_items(call) if call.answer else self._real(scope)(*given, **named))

    def generate_async(self, scope: Any, given: tuple[Any, ...], named: dict[str, Any]) -> _AsyncSteps:
        call = self._begin(given, named)
        return _AsyncSteps(call, _faked_items_async(call) if call.answer else self._real(scope)(*given, **named))

    def _real(self, scope: Any) -> Any:
        function = FunctionType(self.code, scope.__globals__, closure=scope.__closure__)
        function.__doc__ = UNDER_WAY
        return function

    def _begin(self, given: tuple[Any, ...], named: dict[str, Any]) -> _Call:
        if probes.in_child and not probes.in_child[0].tools:
            probes.in_child[0].refresh()  # It was started before the tools were known.
        tool = self.tool
        if not (tool in always or any(tool in runs.tools for runs in probes.suspects())):
            # It stays in place after `evaluate`, and is then a function like any other.
            probes.note_run(tool.function)
            return _Call(None)
        if probes.in_child:
            probes.stop_in_child(tool.names)
            call = _Call(child_calls.report)
        else:
            answer = fakes.for_call(*tool.names)
            call = _Call(None if attribution.is_aside() else observe, answer)
        call.begin(tool, self._arguments(given, named))
        return call

    def _arguments(self, given: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        code = self.code
        found = dict(zip(code.co_varnames[: code.co_argcount], given))
        if found and code.co_varnames[0] in ("self", "cls"):
            del found[code.co_varnames[0]]
        if len(given) > code.co_argcount:
            found[code.co_varnames[code.co_argcount + code.co_kwonlyargcount]] = given[code.co_argcount :]
        return {name: recorded(value) for name, value in {**found, **named}.items() if not is_context(value)}


class _Call:
    """As a context manager, it ends with its block."""

    result: Any = None

    def __init__(self, report: Callable[..., None] | None, answer: Callable[[Any], Any] | None = None) -> None:
        self._report, self.answer = report, answer

    def begin(self, tool: Tool, arguments: dict[str, Any]) -> None:
        self._key, self._arguments = f"{os.getpid()}.{next(_numbers)}", arguments
        if self._report:
            place = f"{tool.function.file}:{tool.function.line}"
            self._report("called", key=self._key, names=tool.names, place=place, arguments=arguments)

    def fake(self) -> Any:
        assert self.answer
        return self.answer(self._arguments)

    def __enter__(self) -> _Call:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.end(error)

    def end(self, error: BaseException | None) -> None:
        if not self._report:
            return
        if error is None or isinstance(error, GeneratorExit):
            # Nothing shows how work ends that was cut short, or that it has only handed back.
            is_open = error or any(hasattr(type(self.result), name) for name in ("__await__", "throw", "athrow"))
            self._report("returned", key=self._key, value=recorded(self.result), failed=None if is_open else False)
        else:
            self._report("returned", key=self._key, value=_described(error), failed=True)


def _described(error: BaseException) -> str:
    try:
        words = str(error)[:10_000]
    except Exception:
        words = ""
    if isinstance(error, (fakes.Raised, Refused)):
        return words
    return f"{type(error).__name__}: {words}" if words else type(error).__name__


class _Steps:
    """A generator, one step at a time. Its result is the list of what it yields."""

    anything = BaseException
    item: Any = None
    sent: Any = None
    value: Any = None
    thrown: BaseException | None = None

    def __init__(self, call: _Call, generator: Any) -> None:
        self._call, self._generator = call, generator
        self._items: list[Any] = []
        call.result = self._items

    def advance(self) -> Any:
        """Gives whether there is an item."""
        thrown, self.thrown = self.thrown, None
        try:
            return self._take(self._generator.throw(thrown) if thrown is not None else self._generator.send(self.sent))
        except StopIteration as stop:
            self.value = stop.value
            self._call.end(None)
            return False
        except BaseException as error:
            self._call.end(error)
            raise

    def _take(self, item: Any) -> bool:
        self.item = item
        if len(self._items) <= _MOST_ITEMS:
            self._items.append(item)
        return True


class _AsyncSteps(_Steps):
    async def advance(self) -> bool:
        thrown, self.thrown = self.thrown, None
        try:
            step = self._generator.athrow(thrown) if thrown is not None else self._generator.asend(self.sent)
            return self._take(await step)
        except StopAsyncIteration:
            self._call.end(None)
            return False
        except BaseException as error:
            self._call.end(error)
            raise


def _faked_items(call: _Call) -> Any:
    call.result = call.fake()
    for item in call.result if isinstance(call.result, list) else [call.result]:  # noqa: UP028
        yield item  # A list's iterator would refuse what the caller sends.


async def _faked_items_async(call: _Call) -> Any:
    for item in _faked_items(call):
        yield item


def receiver_in(code: CodeType) -> Receiver | None:
    return next((constant for constant in code.co_consts if type(constant) is Receiver), None)
