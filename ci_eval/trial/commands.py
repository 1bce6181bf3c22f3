"""One trial's `command` checks. Their programs are found before the agent runs."""

from ci_eval.checks.world import Changes, CommandPasses
from ci_eval.errors import CannotTell, NoResponse, RunError
from ci_eval.manifest.suite import Case
from ci_eval.system.pinned import Folder, PinnedProgram
from ci_eval.system.programs import Program
from ci_eval.targets.context import Environment
from ci_eval.text.wording import tail


class Commands:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._found: dict[tuple[str, ...], PinnedProgram | str] = {}

    def find(self, environment: Environment, copy: str | None) -> None:
        parts = [part for check in self._case.all_checks() for part in check.parts()]
        expected = {path for part in parts if isinstance(part, Changes) for path in part.value}
        source = self._case.world.files if self._case.world else None
        folder = Folder(copy, source.root, expected) if copy and source else None
        for part in parts:
            if isinstance(part, CommandPasses):
                try:
                    found: PinnedProgram | str = PinnedProgram(
                        part.value, environment.folder, environment.variables, folder
                    )
                except (RunError, OSError) as error:
                    found = f"Before the agent ran: {error}"
                self._found[tuple(part.value)] = found

    def run(self, words: list[str]) -> str | None:
        """Gives how it failed, if it did. Raises CannotTell."""
        if isinstance(found := self._found.get(tuple(words), "The world was not set up."), str):
            raise CannotTell(found)
        try:
            with found.in_place() as program:
                failure = self._failure_of(program)
            # The script may be the very code under test, and then its old text proves nothing.
            if not failure and (edited := found.as_edited) and (failure := self._failure_of(edited)):
                return f"{failure}\nThat was with the agent's edits to it."
        except (RunError, NoResponse, OSError) as error:
            raise CannotTell(str(error)) from None
        return failure

    def _failure_of(self, program: Program) -> str | None:
        child, printed = program.run("", self._case.timeout)
        output = tail(f"{(printed or b'').decode(errors='replace')}\n{child.take_log()}".strip())
        if child.stopped:
            raise CannotTell(f"The command {child.stopped}.\n{output}".strip())
        return f"{child.ending()}.\n{output}".strip() if child.process.returncode else None
