"""Finding the user's agent and calling it, for the worker process and for the Python API alike."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
from collections.abc import Iterator

from ci_eval.worker import frameworks, origins
from ci_eval.worker.leftovers import tracking
from ci_eval.worker.serialise import to_json
from ci_eval.worker.streams import Meter, Spool, Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

    Wait = Callable[[Awaitable[Any]], Any]

_EXTRAS = ("messages", "session_id", "context")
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
            tracking.note_loop(_loops[0])
            for task in asyncio.all_tasks(_loops[0]):
                tracking.note(task)


def find(entry_point: str, folder: str) -> Any:
    source, _, attribute = entry_point.rpartition(":")
    found: Any = _import_file(source, folder) if source.endswith(".py") else importlib.import_module(source)
    for name in attribute.split("."):
        found = getattr(found, name)
    return found


def _import_file(source: str, folder: str) -> Any:
    path = os.path.abspath(os.path.join(folder, source))
    if not os.path.isfile(path):
        raise FileNotFoundError(f"there is no file {path}")
    root, name = os.path.split(path[: -len(".py")])
    search = [root]
    # Inside a package it is imported under its full name, so that relative imports work.
    while os.path.isfile(os.path.join(root, "__init__.py")):
        root, package = os.path.split(root)
        name = f"{package}.{name}"
    sys.path[:0] = [entry for entry in dict.fromkeys([root, *search]) if entry not in sys.path]
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return sys.modules[name]
    from importlib.util import module_from_spec, spec_from_file_location

    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def describe(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r})"
    inner = getattr(error, "exceptions", None)
    if isinstance(inner, tuple) and inner:
        return describe(inner[0])
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


class Agent:
    """A function or a framework's agent object, behind one way to call it."""

    def __init__(self, target: Any, wait: Wait = wait_here, spool: Spool | None = None) -> None:
        self.target, self.wait, self.spool = target, wait, spool
        self.framework = frameworks.owner_of(target)
        self.conversation: Any = None
        self.session_id = None
        # With hooks in place, no call goes unseen, not even in a crash.
        self.sees_all_calls = frameworks.is_hooked(self.framework)
        if self.framework:
            self.wants = ["session_id", "context"]
        elif callable(target):
            try:
                declared = dict(inspect.signature(target).parameters)
            except ValueError:  # a built-in
                declared = {}
            self.wants = [name for name in _EXTRAS if name in declared]
            # The input goes first, unless that place is taken. `def agent(messages)` has no use for it.
            self.input_is_first = next(iter(declared), None) not in _EXTRAS
            others = [p for p in declared.values() if p.name not in _EXTRAS and p.default is p.empty]
            self.input_names = [p.name for p in others if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)][:1]
        else:
            raise TypeError(f"a {type(target).__name__} is neither a function nor an agent object that ci-eval knows")

    def ask(self, input: Any, **extras: Any) -> tuple[str, str]:
        """Gives the kind of response, "value" or "stream", and its JSON."""
        try:
            return self._ask(input, extras)
        finally:
            frameworks.catch_up(is_late=True)

    def _ask(self, input: Any, extras: dict[str, Any]) -> tuple[str, str]:
        if not self.framework and self.input_is_first:
            return self.settle(self.target(input, **extras))
        if not self.framework:
            return self.settle(self.target(**extras, **dict.fromkeys(self.input_names, input)))
        if (origin := origins.current()) and origin.turn:
            origin.turn.trusts_hooks = self.sees_all_calls
        if extras["session_id"] != self.session_id:
            self.session_id = extras["session_id"]
            self.conversation = self.framework.Conversation(self.target, wait=self.wait, **extras)
        return self.settle(self.conversation.send(input))

    def settle(self, value: Any) -> tuple[str, str]:
        if not isinstance(value, (str, dict)):
            while inspect.isawaitable(value):
                value = self.wait(value)
            if hasattr(type(value), "stream_events"):  # a streamed run of the Agents SDK
                self.wait(_exhaust(value.stream_events()))
            elif hasattr(type(value), "__aiter__"):
                return self.wait(Stream(self.spool).read_async(value))  # type: ignore[no-any-return]
            elif isinstance(value, Iterator) or type(value).__name__.endswith("Stream"):
                return Stream(self.spool).read(value)
        return "value", to_json(value)


async def _exhaust(events: Any) -> None:
    meter = Meter()
    async for event in events:
        meter.count(event)
