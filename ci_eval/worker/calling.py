"""Calling the user's agent, for the worker process and for the Python API alike."""

from __future__ import annotations

import inspect
from collections.abc import Iterator

from ci_eval.worker import attribution, frameworks, unrunnable
from ci_eval.worker.functions import EXTRAS, Session, UserFunction
from ci_eval.worker.leftovers import loops, tracking
from ci_eval.worker.refusal import Refused
from ci_eval.worker.serialise import to_json
from ci_eval.worker.streams import SizeLimit, Spool, Stream
from ci_eval.worker.watched import children

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterable, Sequence
    from typing import Any

    from ci_eval.worker.factories import Made
    from ci_eval.worker.faking.fakes import Answer, Fakes, Share
    from ci_eval.worker.watched.runs import Tool
    from ci_eval.worker.world import Hooks

    Wait = Callable[[Awaitable[Any]], Any]

_loops: list[Any] = []


def wait_here(awaitable: Awaitable[Any]) -> Any:
    """One event loop serves every trial, since clients made at import keep connections that belong to it."""
    import asyncio

    if not _loops or _loops[0].is_closed():
        _loops[:] = [asyncio.new_event_loop()]
    asyncio.set_event_loop(_loops[0])
    try:
        return _loops[0].run_until_complete(awaitable)
    finally:
        if not isinstance(_loops[0], asyncio.BaseEventLoop):  # uvloop, whose methods cannot be wrapped
            loops.note(_loops[0])
            for task in asyncio.all_tasks(_loops[0]):
                tracking.note(task)


def describe(error: BaseException) -> str:
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r})"
    if type(error).__name__ == "BdbQuit":
        return "it reached a breakpoint, and the debugger quit. To stop there, run with --debug."
    inner = getattr(error, "exceptions", None)
    if isinstance(inner, tuple) and inner:
        return describe(inner[0])
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


class Agent:
    """A function or a framework's agent object, or a factory of either, behind one way to call it."""

    def __init__(
        self,
        target: Any,
        wait: Wait = wait_here,
        factory: bool = False,
        spool: Spool | None = None,
        tools: Sequence[Any] = (),
        folder: str = "",
    ) -> None:
        self.wait, self.spool = wait, spool
        self.tools: frozenset[Tool] = frozenset()
        self._held: list[str] = []
        if tools:
            from ci_eval.worker.frameworks.held_tools import held_names
            from ci_eval.worker.watched.tools import watch_tools

            self.tools = watch_tools(tools, target, folder)
            self._held = held_names(self.tools)
        # The parameters of each, by each of its names.
        self.offer = {name: list(tool.parameters) for tool in sorted(self.tools) for name in tool.names}
        self.fakes: Fakes | None = None
        self._made: Made | None = None
        self._hooks: Hooks | None = None
        self._session = Session(None)
        self._factory: UserFunction | None = None
        if not factory:
            self._adopt(target)
            self.wants = [name for name in EXTRAS if self._needs(name)]
        elif frameworks.owner_of(target) or not callable(target):
            what = type(target).__name__
            raise Refused(f"a factory is a function that gives the agent, but this is a {what}. Remove `factory`.")
        else:
            self._factory, self.wants, self.sees_all_calls = UserFunction(target), list(EXTRAS), False

    def _adopt(self, target: Any) -> None:
        self.target, self.framework = target, frameworks.owner_of(target)
        self._conversation: Any = None
        # With hooks in place, no call goes unseen, not even in a crash.
        self.sees_all_calls = frameworks.is_hooked(self.framework)
        if self.framework:
            self._context_type = self.framework.context_type(target)
        else:
            self._function = unrunnable.as_function(target)

    def _needs(self, extra: str) -> bool:
        declared = ["context"] if self.framework else self._function.declared
        # The session says how long one context lasts.
        return extra in declared or (extra == "session_id" and "context" in declared)

    def _session_of(self, extras: dict[str, Any]) -> Session:
        if "session_id" not in extras:
            return Session(None)
        if extras["session_id"] != self._session.id:
            self._session, self._conversation = Session(extras["session_id"]), None
        return self._session

    def begin(
        self, *, fakes: tuple[Iterable[str], Answer, Share | None] | None = None, has_relay: bool = False, **extras: Any
    ) -> None:
        """Before a trial's first turn, if it has fakes or the agent has a factory. `end` follows it."""
        self.end()
        try:
            if fakes:
                from ci_eval.worker.faking.fakes import Fakes
                from ci_eval.worker.watched.turns import guard

                self.fakes = Fakes(*fakes)
                self.fakes.fronted.update(self.fakes.names.intersection(self.offer))
                self.fakes.found.update(self.fakes.fronted)
                frameworks.want_fakes()
                entry_point = self._factory.function if self._factory else self.target
                guard(self.fakes, entry_point, is_in_users_process=self.spool is None)
            self._aside = attribution.Aside(self.fakes)
            with self._aside:
                if self._factory:
                    self._make(self._factory, extras)
                if self.fakes:
                    others = self.fakes.names - self.fakes.fronted
                    frameworks.require_fakes(() if has_relay else others)
                    self.fakes.fronted.update(frameworks.standing_tools(others))
        except BaseException:
            self.end()
            raise

    def _make(self, factory: UserFunction, extras: dict[str, Any]) -> None:
        from ci_eval.worker.factories import Made

        self._made = Made(factory.function(**factory.arguments(extras, self._session_of(extras))), self.wait)
        if self._made.agent is None:
            raise Refused("the factory gave None. It must return or yield the agent.")
        self._adopt(self._made.agent)

    def end(self) -> None:
        made, fakes, self._made, self.fakes = self._made, self.fakes, None, None
        try:
            if made:
                with self._aside:
                    made.close()
        finally:
            if fakes:
                fakes.close()

    def call_hook(
        self, hook: Any, extras: dict[str, Any], step: str = "state", if_same: str | None = None
    ) -> tuple[str, str]:
        from ci_eval.worker.world import Hooks

        self._hooks = self._hooks or Hooks(self.wait)
        return "value", self._hooks.call(step, hook, extras, self._session_of(extras), if_same)

    def ask(self, input: Any, watched: Sequence[str] = (), **extras: Any) -> tuple[str, str]:
        """Gives the kind of response, "value" or "stream", and its JSON."""
        if self._factory and not self._made:
            raise Refused("the factory has made no agent for this trial.")
        if (origin := attribution.current()) and origin.turn:
            origin.turn.trusts_hooks, origin.turn.fakes = self.sees_all_calls, self.fakes
            self._watch(origin.turn, watched)
        if self.fakes:
            self.fakes.share()

        def answer() -> tuple[str, str]:
            return self._made.run(self._ask, input, extras) if self._made else self._ask(input, extras)

        try:
            return self._hooks.inside(answer) if self._hooks else answer()
        finally:
            frameworks.catch_up(is_late=True)

    def _watch(self, turn: attribution.Turn, patterns: Sequence[str]) -> None:
        children.tell(patterns, self.fakes.names if self.fakes else (), self.tools)
        if self._held:
            turn.sink({"kind": "held", "names": self._held})
        if patterns or self.tools or self.fakes:
            from ci_eval.worker.watched.turns import watch

            # Only a worker has a spool.
            watch(turn, patterns, self.tools, self.target, is_in_users_process=self.spool is None)

    def _ask(self, input: Any, extras: dict[str, Any]) -> tuple[str, str]:
        session = self._session_of(extras)
        if not self.framework:
            return self.settle(self._function.answer(input, extras, session))
        if self._conversation is None:
            context = session.context_as(self._context_type, extras.get("context"))
            self._conversation = self.framework.Conversation(self.target, self.wait, session.id, context)
        return self.settle(self._conversation.send(input))

    def settle(self, value: Any) -> tuple[str, str]:
        if not isinstance(value, (str, dict)):
            while inspect.isawaitable(value):
                value = self.wait(value)
            unrunnable.require_answer(value)
            if hasattr(type(value), "stream_events"):  # a streamed run of the Agents SDK
                self.wait(_exhaust(value.stream_events()))
            elif hasattr(type(value), "__aiter__"):
                return self.wait(Stream(self.spool).read_async(value))  # type: ignore[no-any-return]
            elif isinstance(value, Iterator) or type(value).__name__.endswith("Stream"):
                return Stream(self.spool).read(value)
        return "value", to_json(value)


async def _exhaust(events: Any) -> None:
    size_limit = SizeLimit()
    async for event in events:
        size_limit.count(event)
