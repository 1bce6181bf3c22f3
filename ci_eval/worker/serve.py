"""The worker process, which serves one request at a time."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
import time
from contextlib import nullcontext

from ci_eval.worker import attribution, own_code
from ci_eval.worker.calling import Agent, describe
from ci_eval.worker.clock import Clock
from ci_eval.worker.copies.noting import DirectoryNotes
from ci_eval.worker.finding import find
from ci_eval.worker.leaving import leave
from ci_eval.worker.leftovers import tracking
from ci_eval.worker.leftovers.processes import CAN_BE_FOLLOWED, Processes
from ci_eval.worker.news import News
from ci_eval.worker.pipes import Pipes, take_standard_streams
from ci_eval.worker.recorder import Recording, between_turns
from ci_eval.worker.refusal import NoTool, Refused
from ci_eval.worker.serialise import to_json
from ci_eval.worker.streams import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ci_eval.worker.copies.visit import Visit


def serve(folder: str, entry_point: str, spool_path: str, *flags: str) -> None:
    """With no entry point, it serves only checks and hooks.

    The flags are `factory`, `tool=NAME` for each entry of `tools`, `fake=NAME` for each that a case fakes, and last
    either `debug READ WRITE` or `forks`.
    """
    pipes = Pipes(int(flags[-2]), int(flags[-1])) if "debug" in flags else Pipes(*take_standard_streams())
    faulthandler.enable()
    serve_forks = _load_fork_server() if "forks" in flags else None
    sys.path[:0] = dict.fromkeys([folder, os.getcwd()])
    sys.argv[:] = [entry_point]
    tracking.install()
    # From here on, a fork does all that any worker does.
    spool = Spool(serve_forks(entry_point, folder, pipes) if serve_forks else spool_path)
    # The interpreter's own start is all computing.
    started = Clock.now() - _busy_seconds()
    notes, news = DirectoryNotes(), News(pipes)
    tools = [flag.removeprefix("tool=") for flag in flags if flag.startswith("tool=")]
    faked = [flag.removeprefix("fake=") for flag in flags if flag.startswith("fake=")]
    try:
        with notes, _importing(tools, faked):
            found = find(entry_point, folder) if entry_point else _no_agent
            own_code.claim(entry_point)
            agent = Agent(found, factory="factory" in flags, spool=spool, tools=tools, folder=folder)
    except NoTool as error:
        news.answer("ready", to_json({"bad_tool": [error.place, str(error)]}))
        return
    except BaseException as error:
        news.answer(*_logged(error))
        return
    if tools:
        from ci_eval.worker.watched.calls import always

        always.update(agent.tools)
    about = {"wants": agent.wants, "sees_all_calls": agent.sees_all_calls, "tools": agent.offer, "bytes": _size()}
    about["noted_directory"] = notes.first_place()
    about["busy_share"] = min(_busy_seconds() / (Clock.now() - started), 1)
    _Server(folder, entry_point, agent, pipes, spool).run(about, news)
    leave()


def _importing(tools: list[str], faked: list[str]) -> Any:
    if not (tools or faked):
        return nullcontext()
    from ci_eval.worker.watched.tools import importing

    return importing(tools, faked)


def _load_fork_server() -> Callable[[str, str, Pipes], str]:
    """Its modules are then forgotten, since the agent may have its own of the same name, such as `select.py`."""
    before = set(sys.modules)
    from ci_eval.worker.forking.server import serve_forks

    for name in set(sys.modules) - before:
        del sys.modules[name]
    return serve_forks


def _busy_seconds() -> float:
    """With the wait for a core, where that is known, or a full machine would look as if it had room."""
    try:
        with open("/proc/self/schedstat", "rb") as counts:
            return time.process_time() + int(counts.read().split()[1]) / 1e9
    except OSError:
        return time.process_time()


def _size() -> int:
    if sys.platform == "win32":
        return 200 * 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _no_agent(input: Any) -> None:
    raise Refused("this worker has no agent.")


def _logged(error: BaseException) -> tuple[str, str]:
    from ci_eval.worker.frames import print_frames

    print_frames(error)
    return "error", to_json(describe(error))


class _Server:
    def __init__(self, folder: str, entry_point: str, agent: Agent, pipes: Pipes, spool: Spool) -> None:
        self.folder, self.agent, self.pipes, self.spool = folder, agent, pipes, spool
        self.entry_point = entry_point
        self.messages: list[dict[str, Any]] = []
        self.processes = Processes() if CAN_BE_FOLLOWED else None
        self.visit: Visit | None = None

    def run(self, about: dict[str, Any], news: News) -> None:
        news.answer("ready", to_json(about))
        for line in self.pipes.requests:
            request = json.loads(line.decode())
            try:
                self._go_to(request.pop("inside", None))
            except OSError as error:
                answer = "error", to_json(f"The trial's folder cannot be entered: {error.strerror}")
            else:
                answer = self.respond(request)
            if self.visit and self.visit.has_spoiled_worker:
                self.pipes.observe({"kind": "retire"})
            news.answer(*answer)

    def _go_to(self, copy: str | None) -> None:
        """It stays there between requests, since the agent's threads may still be at work."""
        if self.visit and self.visit.copy != copy:
            visit, self.visit = self.visit, None
            visit.end()
        if copy:
            from ci_eval.worker.copies.visit import Visit

            self.visit = self.visit or Visit(copy, self.entry_point)
            self.visit.enter()

    def respond(self, request: dict[str, Any]) -> tuple[str, str]:
        if "op" not in request:
            return self.turn(request)
        operation = request.pop("op")
        try:
            operations: dict[str, Any] = {"begin": self.begin, "end": self.end, "hook": self.hook, "check": self.check}
            return operations[operation](**request)  # type: ignore[no-any-return]
        except BaseException as error:
            return self._crashed(error) if operation == "begin" else _logged(error)
        finally:
            self.spool.clear()
            # What a hook or a factory starts, such as a database, is not left over from a turn.
            if self.processes:
                self.processes.ignore_running()

    def turn(self, request: dict[str, Any]) -> tuple[str, str]:
        if "messages" in request:
            # Only what is new arrives, or a long conversation would cost the square of its turns.
            self.messages[request.pop("known", 0) :] = request["messages"]
            request["messages"] = self.messages
        self.pipes.allow_asking(True)
        try:
            with Recording(self.pipes.observe, self.processes):
                return self.agent.ask(**request)
        except BaseException as error:
            return self._crashed(error)
        finally:
            self.pipes.allow_asking(False)
            between_turns[:] = [self.pipes.observe]
            self.spool.clear()

    def begin(self, fakes: list[str], **extras: Any) -> tuple[str, str]:
        self.agent.begin(**extras, fakes=(fakes, self.pipes.ask_fake, self.pipes.share_fronted) if fakes else None)
        return "value", to_json({"sees_all_calls": self.agent.sees_all_calls})

    def end(self) -> tuple[str, str]:
        if self.agent.fakes:
            from ci_eval.worker.faking.fakes import lingering

            lingering[:] = [self.agent.fakes]
        self.agent.end()
        return "value", "null"

    def hook(self, function: str, extras: dict[str, Any], **options: Any) -> tuple[str, str]:
        return self.agent.call_hook(self._find(function), extras, **options)

    def check(self, function: str, run: Any, options: dict[str, Any]) -> tuple[str, str]:
        with attribution.Aside():
            if self.visit:
                self.visit.forget_stale_code()
            found = self._find(function)
            if self.visit:
                self.visit.require_fresh(found)
            return self.agent.settle(found(run, **options))

    def _find(self, function: str) -> Any:
        if self.visit:
            self.visit.spare(function)
        with attribution.Aside():
            return find(function, self.folder)

    def _crashed(self, error: BaseException) -> tuple[str, str]:
        from ci_eval.worker.frames import users_frames
        from ci_eval.worker.outages import busy_in

        if busy := busy_in(error):
            self.pipes.observe(busy)
        if text := users_frames(error):
            self.pipes.observe({"kind": "frames", "text": text})
        return "error", to_json(describe(error))
