"""One trial's world: its folder, its hooks and its state."""

import os
import threading
from typing import Any

from msgspec import UNSET

from ci_eval.checks.world import Changes
from ci_eval.errors import NoResponse, RunError
from ci_eval.manifest.suite import Case
from ci_eval.manifest.worlds import CommandHook, Hook, PythonHook, World
from ci_eval.model.record import TrialRecord
from ci_eval.model.states import as_stored, with_states
from ci_eval.system import folders
from ci_eval.system.process import Child
from ci_eval.system.programs import Program, program_for
from ci_eval.targets.base import Session
from ci_eval.targets.processes.lease import Caller
from ci_eval.text import jsontext
from ci_eval.text.wording import quote
from ci_eval.trial.crew import Crew
from ci_eval.trial.turns import Fault


def _failure(hook: str, cause: object) -> Fault:
    return Fault(hook, f"The world's `{hook}` failed. {cause}")


class OpenWorld:
    def __init__(self, crew: Crew, world: World, dialogue: Session, lease: Caller) -> None:
        self._crew, self._world, self._dialogue, self._seat = crew, world, dialogue, lease
        self._seconds = dialogue.brief.timeout
        self._copy: Any = None
        self._before: Any = UNSET
        # Commands that have exited. What `setup` starts, such as a database, runs until the trial is over.
        self._children: list[Child] = []
        self._programs: dict[str, Program] = {}
        self._lock = threading.Lock()

    def set_up(self) -> None:
        if self._world.files and not (self._dialogue.takes_folder or self._world.setup):
            # It would work somewhere else, and the folder would show no change.
            remedy = "A Python agent must declare a `folder` parameter. Otherwise, pass it on in `setup`."
            raise _failure("files", f"The agent is never told where the folder is. {remedy}")
        with self._lock:
            self._crew.scenes.add(self)
            self._crew.require_running()
            if self._world.files:
                try:
                    self._copy = self._world.files.copy()
                except OSError as error:
                    raise _failure("files", f"The folder cannot be copied: {error}") from None
                self._dialogue.folder = os.path.realpath(self._copy.name)
        if self._world.setup:
            self._crew.require_running()
            self._run("setup", self._world.setup, self._seat)
        self._before = self._state()

    def with_changes(self, run: TrialRecord) -> TrialRecord:
        is_forgotten = isinstance(self._world.state, PythonHook) and self._seat.is_lost
        return run if self._before is UNSET or is_forgotten else with_states(run, self._before, self._state())

    def as_stored(self, run: TrialRecord, case: Case) -> TrialRecord:
        parts = (part for check in case.checks for part in check.parts())
        return as_stored(run, [path for part in parts if isinstance(part, Changes) for path in part.value])

    def _state(self) -> Any:
        self._crew.require_running()
        world = self._world
        state = self._run("state", world.state, self._seat) if world.state else {} if world.files else UNSET
        if state is None:
            # With nothing to compare, `changes: {}` would always pass.
            raise _failure("state", "It gave nothing. It must return the state.")
        if not self._dialogue.folder:
            return state
        if not isinstance(state, dict) or "files" in state:
            raise _failure("state", 'Beside `files`, it must give an object that has no key "files".')
        try:
            return state | {"files": folders.texts_in(self._dialogue.folder)}
        except folders.Unusable as error:
            raise _failure("files", f"The trial's folder {error}.") from None

    def _run(self, name: str, hook: Hook, lease: Caller) -> Any:
        extras = self._dialogue.envelope(["context", "session_id", "folder"])
        try:
            if isinstance(hook, PythonHook):
                request = {"op": "hook", "function": hook.value, "extras": extras, "discard": name != "state"}
                return lease.call(request, self._seconds, getattr(hook.value, "__name__", hook.value))
            printed = self._printed(self._program(name, hook), extras)
        except (NoResponse, RunError) as error:
            raise _failure(name, error) from None
        try:
            return jsontext.parse(printed, jsontext.EXACT) if name == "state" else None
        except ValueError as error:
            raise _failure(name, f"What it printed is not JSON ({error}): {quote(printed, 200)}") from None

    def _program(self, name: str, hook: CommandHook) -> Program:
        """Found once, so that a file which the agent writes cannot stand in for `state`."""
        if name not in self._programs:
            program = program_for(hook.value, self._crew.place.folder, self._crew.environment)
            self._programs[name] = program.inside(self._dialogue.folder)
        return self._programs[name]

    def _printed(self, program: Program, extras: dict[str, Any]) -> str:
        child, printed = program.run(jsontext.dump(extras), self._seconds, keeps_children=True)
        self._children.append(child)
        log = child.take_log()
        if printed is None or child.process.returncode or child.stopped:
            raise NoResponse(f"The command {child.ending()}.\n{log}".strip())
        return printed

    def tear_down(self, *, is_last_chance: bool = False) -> Fault | None:
        with self._lock:
            if self not in self._crew.scenes or (self._crew.is_ending and not is_last_chance):
                return None
            failure = self._run_teardown(is_last_chance) if self._world.teardown else None
            if failure and self._crew.is_ending and not is_last_chance:
                return None
            for child in self._children:
                child.end()
            if self._copy:
                folders.remove(self._copy)
            self._crew.scenes.discard(self)
            return failure

    def _run_teardown(self, is_last_chance: bool) -> Fault | None:
        assert self._world.teardown
        spare = self._crew.new_lease()
        try:
            self._run("teardown", self._world.teardown, spare if is_last_chance or self._seat.is_lost else self._seat)
        except Fault as failure:
            return failure
        finally:
            spare.close()
        return None
