"""A program that a manifest names, and one run of it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ci_eval import limits
from ci_eval.system.process import Child, find_program, scratch_file, size_of
from ci_eval.worker.copies import variables_in

SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".bash", ".ps1", ".rb", ".pl", ".php", ".go", ".jar")


class Program(NamedTuple):
    arguments: list[str]
    folder: Path
    environment: Mapping[str, str]

    def inside(self, folder: str | None) -> "Program":
        """To run in a trial's folder. A script that only the manifest's folder has is still found there."""
        if not folder:
            return self
        arguments = list(self.arguments)
        # Only a script: with `rm shop.db` or `cat state.json`, the file that is meant is the trial's.
        if place := next((place for place, word in enumerate(arguments) if place and word.endswith(SCRIPTS)), None):
            script = self.folder / arguments[place]
            if os.path.isfile(script) and not os.path.lexists(Path(folder, arguments[place])):
                arguments[place] = os.path.abspath(script)
        return self._replace(arguments=arguments).moved_to(folder)

    def moved_to(self, folder: str | None) -> "Program":
        if not folder:
            return self
        return Program(self.arguments, Path(folder), variables_in(folder, self.environment))

    def run(
        self,
        sent: str,
        seconds: float,
        *,
        variables: Mapping[str, str] | None = None,
        watched: Mapping[Any, int] | None = None,
        keeps_children: bool = False,
        **options: Any,
    ) -> tuple[Child, bytes | None]:
        """Gives what it printed, unless that is too much. With `keeps_children`, the caller ends it."""
        with scratch_file() as stdin, scratch_file() as stdout:
            stdin.write(sent.encode())
            stdin.seek(0)
            child = Child(
                self.arguments,
                {stdout: limits.RESPONSE_BYTES, **(watched or {})},
                cwd=self.folder,
                env={**self.environment, **(variables or {})},
                stdin=stdin,
                stdout=stdout,
                **options,
            )
            child.allow(seconds)
            child.process.wait()
            if not keeps_children:
                child.end()
            child.stopped = child.stopped or child.excess()
            child.unwatch()
            if size_of(stdout) > limits.RESPONSE_BYTES:
                return child, None
            stdout.seek(0)
            return child, stdout.read()


def program_for(words: list[str], folder: Path, environment: Mapping[str, str]) -> Program:
    """Raises RunError if there is no such program."""
    # Otherwise a Python program takes the encoding of its pipes from the locale.
    environment = {"PYTHONIOENCODING": "utf-8", **environment}
    return Program([find_program(words[0], folder, environment), *words[1:]], folder, environment)
