"""One trial's `command` checks. Their programs are found before the agent runs."""

from typing import TYPE_CHECKING

from ci_eval.checks.base import Ran
from ci_eval.checks.command import CommandPasses
from ci_eval.checks.world import Changes
from ci_eval.errors import CannotTell, NoResponse, RunError
from ci_eval.manifest.suite import Case
from ci_eval.system.programs import Program
from ci_eval.targets.context import Environment
from ci_eval.text.wording import listed, tail

if TYPE_CHECKING:
    from ci_eval.system.pinned import PinnedProgram

_MOST_NAMED = 5
_LOG_LENGTH = 60_000


class Commands:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._found: dict[tuple[str, ...], PinnedProgram | str] = {}

    def find(self, environment: Environment, copy: str | None) -> None:
        from ci_eval.system import harness
        from ci_eval.system.pinned import Folder, PinnedProgram

        parts = self._case.parts
        expected = {path for part in parts if isinstance(part, Changes) for path in part.value}
        source = self._case.world.files if self._case.world else None
        try:
            folder = Folder(copy, source.root, expected, harness.names_in(copy)) if copy and source else None
        except OSError:
            return
        for words in (part.value for part in parts if isinstance(part, CommandPasses)):
            try:
                found: PinnedProgram | str = PinnedProgram(words, environment.folder, environment.variables, folder)
            except (RunError, OSError) as error:
                found = f"Before the agent ran: {error}"
            self._found[tuple(words)] = found

    def run(self, words: list[str], sent: str) -> Ran:
        """Raises CannotTell."""
        if isinstance(found := self._found.get(tuple(words), "The world was not set up."), str):
            raise CannotTell(found)
        try:
            with found.without(replaced := found.replaced()):
                ran = self._run(found.program, sent)
            changes = replaced and f"the agent's changes to {listed(replaced[:_MOST_NAMED])}"
            if changes and ran.failure:
                return Ran(f"{ran.failure}\nThat was without {changes}. If it is to write one, list it in `changes`.")
            # A script may be the very code under test, and then its old text proves nothing.
            if changes and found.can_run_as_left:
                again = self._run(found.program, sent)
                failure = again.failure and f"{again.failure}\nThat was with {changes}."
                return Ran(failure, [*ran.outputs, *again.outputs], [*ran.logs, *again.logs])
        except (RunError, NoResponse, OSError) as error:
            raise CannotTell(str(error)) from None
        return ran

    def _run(self, program: Program, sent: str) -> Ran:
        child, stdout = program.run(sent, self._case.timeout)
        printed, log = (stdout or b"").decode(errors="replace"), child.take_log(_LOG_LENGTH)
        output = tail(f"{printed}\n{log}".strip())
        if child.stopped or stdout is None:
            raise CannotTell(f"The command {child.stopped or 'printed too much'}.\n{output}".strip())
        return Ran(f"{child.ending()}.\n{output}".strip()) if child.process.returncode else Ran(None, [printed], [log])
