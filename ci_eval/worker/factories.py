"""Getting a trial's agent from what a factory returned, or entering a `setup`, and closing that afterwards."""

from __future__ import annotations

import contextlib
import contextvars
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ci_eval.worker import frameworks

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class Made:
    def __init__(self, value: Any, wait: Callable[[Any], Any]) -> None:
        self._stack = contextlib.ExitStack()
        # The context variables that an async factory set, as `agent.override` does.
        self._variables: dict[contextvars.ContextVar[Any], Any] = {}
        value = _as_manager(value)
        if inspect.isawaitable(value) or _can_enter(value, "__aenter__"):
            self.agent = wait(self._open(value))
            self._stack.callback(lambda: wait(self._close()))
        else:
            self.agent = self._stack.enter_context(value) if _can_enter(value, "__enter__") else value

    @property
    def has_variables(self) -> bool:
        return bool(self._variables)

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call it as if from inside the factory's `with` block."""
        context = contextvars.copy_context()
        for variable, value in self._variables.items():
            context.run(variable.set, value)
        return context.run(function, *arguments)

    def close(self) -> None:
        self._stack.close()

    async def _open(self, value: Any) -> Any:
        import asyncio

        ready, self._closing = asyncio.get_running_loop().create_future(), asyncio.Event()
        self._holder = asyncio.ensure_future(self._hold(value, ready))
        try:
            await asyncio.wait([ready, self._holder], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._holder.cancel()
            raise
        return (self._holder if self._holder.done() else ready).result()

    async def _hold(self, value: Any, ready: asyncio.Future[Any]) -> None:
        """One task enters and leaves, as anyio's cancel scopes require."""
        before = contextvars.copy_context()
        async with contextlib.AsyncExitStack() as stack:
            while inspect.isawaitable(value) and not _can_enter(value, "__aenter__"):
                value = _as_manager(await value)
            if _can_enter(value, "__aenter__"):
                value = await stack.enter_async_context(value)
            elif _can_enter(value, "__enter__"):
                value = stack.enter_context(value)
            after = contextvars.copy_context()
            self._variables = {key: new for key, new in after.items() if key not in before or before[key] is not new}
            ready.set_result(value)
            await self._closing.wait()

    async def _close(self) -> None:
        self._closing.set()
        await self._holder


def _as_manager(value: Any) -> Any:
    if inspect.isgenerator(value):
        return contextlib.contextmanager(lambda: value)()
    return contextlib.asynccontextmanager(lambda: value)() if inspect.isasyncgen(value) else value


def _can_enter(value: Any, method: str) -> bool:
    # A pydantic-ai agent is a context manager too, but connects for each run by itself.
    return hasattr(type(value), method) and not frameworks.owner_of(value)
