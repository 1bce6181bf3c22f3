"""One trial's world: its folder, its hooks and its state."""

import threading
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval.checks.world import Changes
from ci_eval.errors import NoResponse, RunError
from ci_eval.manifest.suite import Case
from ci_eval.manifest.worlds import CommandHook, Hook, PythonHook, World
from ci_eval.model.record import TrialRecord
from ci_eval.model.results import CheckResult, Trial
from ci_eval.model.state_history import StateHistory
from ci_eval.model.states import as_stored, with_states
from ci_eval.system.process import Child
from ci_eval.system.programs import Program, program_for
from ci_eval.targets.base import Caller, Session
from ci_eval.targets.context import TrialContext
from ci_eval.text import jsontext
from ci_eval.text.wording import quote
from ci_eval.trial.commands import Commands
from ci_eval.trial.fault import Fault
from ci_eval.trial.files_read import files_read_by
from ci_eval.trial.helpers import Helpers
from ci_eval.trial.keeper import Keeper
from ci_eval.worker.copies import can_be_entered

if TYPE_CHECKING:
    from ci_eval.system.folders.copies import Copy

_NO_WORLD = World()


def _failure(hook: str, cause: object) -> Fault:
    return Fault(hook, f"The world's `{hook}` failed. {cause}")


class OpenWorld:
    def __init__(self, case: Case, context: TrialContext, session: Session, helpers: Helpers, keeper: Keeper) -> None:
        self._case, self._context, self._session, self._helpers = case, context, session, helpers
        self._world = case.world or _NO_WORLD
        self._keeper = keeper if self._world.teardown else Keeper()
        self.folder: str | None = None
        self._copy: Copy | None = None
        self.commands = Commands(case)
        self._before: Any = UNSET
        self._latest: Any = UNSET
        self._history = StateHistory(UNSET)
        # How reading the state failed between two turns.
        self._fault: Fault | None = None
        # What the `state` hook gave the last time.
        self._given: Any = UNSET
        # `setup` has yielded, and the rest of it has yet to run.
        self._has_fixture = False
        self._own_caller: Caller | None = None
        # Commands that have exited. What `setup` starts, such as a database, runs until the trial is over.
        self._children: list[Child] = []
        self._programs: dict[str, Program] = {}
        self._lock = threading.Lock()
        self._is_set_up = False

    @property
    def caller(self) -> Caller:
        """The agent's own process if it can be shared, so that hooks and checks see its memory. Raises NoResponse."""
        if self._session.caller:
            return self._session.caller
        self._own_caller = self._own_caller or self._helpers.new_caller(self.folder)
        return self._own_caller

    @property
    def has_lost_memory(self) -> bool:
        caller = self._session.caller or self._own_caller
        return caller is not None and caller.is_lost

    def set_up(self) -> Fault | None:
        try:
            self._copy_files()
            self._keeper.note_opened(self._context, self.folder)
            if self._world.setup:
                self._helpers.require_running()
                self._has_fixture = bool(self._run("setup", self._world.setup))
            self._before = self._state()
            self._history = StateHistory(self._before)
        except Fault as fault:
            return fault
        self._find_programs()
        return None

    def _find_programs(self) -> None:
        """Now, so that nothing that the agent writes can take the place of one."""
        if "command" in self._case.kinds:
            self.commands.find(self._helpers.environment, self.folder)
        if isinstance(self._world.teardown, CommandHook):
            with suppress(RunError):  # It fails again when it is run.
                self._program("teardown", self._world.teardown)

    def _copy_files(self) -> None:
        if not self._case.world:
            return
        if self._world.files and not (self._session.takes_folder or self._world.setup):
            # It would work somewhere else, and the folder would show no change.
            raise _failure("files", "The agent is never told where the folder is. Pass it on in `setup`.")
        with self._lock:
            self._is_set_up = True
            self._helpers.owe(self._tear_down_at_last)
            self._helpers.require_running()
            if self._world.files:
                from ci_eval.system.folders.copies import Copy

                try:
                    self._copy = Copy(self._world.files, files_read_by(self._case))
                except OSError as error:
                    raise _failure("files", f"The folder cannot be copied: {error}") from None
                self.folder = self._copy.path
        if self.folder:
            try:
                self._session.move_to(self.folder)
            except NoResponse as error:
                raise _failure("files", f"The agent cannot start in the copy. {error}") from None

    @property
    def _can_read_state(self) -> bool:
        return self._before is not UNSET and not (isinstance(self._world.state, PythonHook) and self.has_lost_memory)

    def note_turn(self, number: int) -> None:
        """After a turn that another may follow, so that each change can name its turn."""
        try:
            if self._can_read_state and not self._fault:
                self._latest = self._state("turn")
                self._history.add(self._latest, number)
        except Fault as fault:
            self._fault = fault

    def forget_changes(self) -> None:
        self._latest = UNSET

    def with_changes_so_far(self, record: TrialRecord) -> TrialRecord:
        """As of the last `note_turn`."""
        return (
            record if self._latest is UNSET else with_states(record, self._before, self._latest, self._history.turn_of)
        )

    def with_changes(self, record: TrialRecord) -> TrialRecord:
        fault = self._fault
        try:
            if self._can_read_state:
                after, history = self._state(), self._history
                if record.turns:
                    history.add(after, len(record.turns))
                before = self._copy.with_text(self._before, after) if self._copy else self._before
                record = with_states(record, before, after, history.turn_of if record.turns else None)
        except Fault as last:
            fault = last
        return replace(record, fault=record.fault or (fault.name, str(fault))) if fault else record

    def finish(self, trial: Trial) -> Trial:
        """Tear down, and give the trial with no more of the state than a report keeps."""
        if not self._case.world:
            return trial
        if fault := self._tear_down():
            # The trial was whole by then, so its verdict stands.
            checks = [*trial.checks, CheckResult(fault.name, "soft", False, 0.0, str(fault), error=True)]
            trial = replace(trial, verdict="warned" if trial.verdict == "passed" else trial.verdict, checks=checks)
        return self.as_stored(trial)

    def as_stored(self, trial: Trial) -> Trial:
        if not self._case.world:
            return trial
        parts = (part for check in self._case.checks for part in check.parts())
        paths = [path for part in parts if isinstance(part, Changes) for path in part.value]
        return replace(trial, run=as_stored(trial.run, paths, is_whole=not self._copy or self._copy.holds_all_text))

    def tear_down_lost(self, folder: str | None) -> Fault | None:
        """For a trial of a run that was killed. If its folder has gone, the hook gets a new copy."""
        try:
            self._copy_files()
        except Fault as fault:
            return fault
        if folder and can_be_entered(folder):
            self.folder = folder
            if self._session.caller:
                self._session.move_to(folder)
        return self._tear_down()

    def close(self) -> None:
        try:
            self._tear_down()
        finally:
            if self._own_caller:
                self._own_caller.close()

    def _state(self, step: str = "state") -> Any:
        self._helpers.require_running()
        world = self._world
        state = self._ask_state(world.state, step) if world.state else {} if world.files else UNSET
        if state is None:
            # With nothing to compare, `changes: {}` would always pass.
            raise _failure("state", "It gave nothing. It must return the state.")
        if not self._copy:
            return state
        from ci_eval.system.folders.walking import Unusable

        try:
            own = self._copy.read(is_between_turns=step == "turn")
        except Unusable as error:
            raise _failure("files", f"The trial's folder {error}.") from None
        if not isinstance(state, dict) or state.keys() & own:
            raise _failure("state", f"Beside `files`, it must give an object with none of the keys {', '.join(own)}.")
        return state | own

    def _ask_state(self, hook: Hook, step: str) -> Any:
        same = None if self._given is UNSET else str(uuid4())
        given = self._run("state", hook, step=step, if_same=same)
        self._given = self._given if same and given == same else given
        return self._given

    def _close_fixture(self) -> None:
        if self._has_fixture and self._world.setup:
            self._has_fixture = False
            if self.has_lost_memory or self._helpers.is_ending:
                raise _failure("setup", "Its process has ended, so the code after its `yield` did not run.")
            self._run("setup", self._world.setup, step="close")

    def _run(self, name: str, hook: Hook, *, in_new_worker: bool = False, **options: str | None) -> Any:
        context = self._context
        extras = {"context": context.context, "session_id": context.session_id, "folder": self.folder}
        try:
            if isinstance(hook, PythonHook):
                request = {"op": "hook", "function": hook.value, "extras": extras, "step": name, **options}
                subject = getattr(hook.value, "__name__", hook.value)
                if not in_new_worker:
                    return self.caller.call(request, context.timeout, subject)
                with closing(self._helpers.new_caller(self.folder)) as caller:
                    return caller.call(request, context.timeout, subject)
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
            environment = self._helpers.environment
            self._programs[name] = program_for(hook.value, environment.folder, environment.variables).inside(
                self.folder
            )
        return self._programs[name]

    def _printed(self, program: Program, extras: dict[str, Any]) -> str:
        child, printed = program.run(jsontext.dump(extras), self._context.timeout, keeps_children=True)
        self._children.append(child)
        log = child.take_log()
        if printed is None or child.process.returncode or child.stopped:
            raise NoResponse(f"The command {child.ending()}.\n{log}".strip())
        return printed.decode("utf-8-sig", "replace")

    def _tear_down_at_last(self) -> None:
        self._tear_down(is_last_chance=True)

    def _tear_down(self, *, is_last_chance: bool = False) -> Fault | None:
        with self._lock:
            if not self._is_set_up or (self._helpers.is_ending and not is_last_chance):
                return None
            failure = None
            try:
                if self._world.teardown:
                    self._run("teardown", self._world.teardown, in_new_worker=is_last_chance or self.has_lost_memory)
            except Fault as fault:
                failure = fault
            try:
                # Last, since `teardown` may need what `setup` has started.
                self._close_fixture()
            except Fault as fault:
                failure = failure or fault
            if failure and self._helpers.is_ending and not is_last_chance:
                return None
            for child in self._children:
                child.end()
            if self._copy:
                self._copy.remove()
            self._is_set_up = False
            self._keeper.note_closed(self._context)
            self._helpers.settle(self._tear_down_at_last)
            return failure
