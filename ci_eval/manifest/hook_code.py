"""Digests of the code of hooks and `command` checks, found without running any of it.

An edited case is not compared with its baseline, so none of the agent's code may enter a digest.
"""

import ast
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ci_eval.checks.command import CommandPasses
from ci_eval.manifest.fingerprints import digest_of
from ci_eval.manifest.suite import Case, Suite
from ci_eval.system.invocation import places_of_code
from ci_eval.system.programs import SCRIPTS

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_MOST_IMPORTS = 5


class HookCode:
    """For one suite, whose cases mostly share their hooks."""

    def __init__(self, suite: Suite) -> None:
        self._folder, self._target = suite.folder, suite.target.target
        paths = {**suite.variables, **getattr(self._target, "env", {})}.get("PYTHONPATH", "")
        self._roots = [self._folder / path for path in ("", *paths.split(os.pathsep), "src")]
        self._known: dict[str | tuple[str, ...], str | None] = {}

    def of_case(self, case: Case) -> dict[str, str]:
        """Of each hook whose code can be found, and of each `command` gate's script, but not of its other files."""
        hooks = {name: getattr(case.world, name) for name in ("setup", "state", "teardown")} if case.world else {}
        digests = {name: digest for name, hook in hooks.items() if hook and (digest := self._digest(hook.value))}
        for check in case.all_checks():
            for part in check.parts() if check.calls_out and check.severity == "gate" else ():
                if isinstance(part, CommandPasses) and (digest := self._digest(_code_in(part.value))):
                    digests[f"command {digest_of(part.value)}"] = digest
        return digests

    def _digest(self, hook: str | list[str]) -> str | None:
        key = hook if isinstance(hook, str) else tuple(hook)
        if key not in self._known:
            self._known[key] = None
            with suppress(OSError, SyntaxError, ValueError, RecursionError):
                code = self._function(hook) if isinstance(hook, str) else self._scripts(hook)
                self._known[key] = digest_of(code) if code else None
        return self._known[key]

    def _scripts(self, words: Sequence[str]) -> list[bytes]:
        value, start = getattr(self._target, "value", ""), getattr(self._target, "start", None)
        agents = {file for command in (value, start) if isinstance(command, list) for file in self._files_in(command)}
        if self._target.kind == "python" and (file := self._module(value.rpartition(":")[0])):
            agents.add(file)
        texts = (file.read_bytes().replace(b"\r\n", b"\n") for file in self._files_in(words) if file not in agents)
        # An installed script's first line names the machine's own interpreter.
        return [text.partition(b"\n")[2] if text.startswith(b"#!") else text for text in texts]

    def _files_in(self, words: Sequence[str]) -> Iterator[Path]:
        """Its scripts. Any other file that a command names, such as a database, is data that changes by itself."""
        for place, word in enumerate(words):
            path = self._folder / word
            if place and words[place - 1] == "-m":
                yield from filter(None, [self._module(f"{word}.__main__") or self._module(word)])
            elif os.path.isabs(word) and not path.is_relative_to(self._folder.absolute()):
                continue  # It belongs to the machine.
            elif os.path.isfile(path) and (word.endswith((*SCRIPTS, ".sql")) or (not place and _is_script(path))):
                yield path.resolve()

    def _module(self, name: str, roots: Sequence[Path] = ()) -> Path | None:
        stem = name.replace(".", "/")
        names = [name] if name.endswith(".py") else [f"{stem}/__init__.py", f"{stem}.py"]
        paths = (root / name for root in roots or self._roots for name in names)
        return next((path.resolve() for path in paths if os.path.isfile(path)), None)

    def _function(self, entry_point: str) -> list[Any]:
        module, _, attribute = entry_point.rpartition(":")
        file, (name, *inner) = self._module(module), attribute.split(".")
        for _ in range(_MOST_IMPORTS):
            if not file:
                break
            found = list(_bindings(ast.parse(file.read_bytes()), name))
            if not (found and isinstance(last := found[-1], ast.ImportFrom)):
                for part in inner:
                    found = [node for owner in found for node in _bindings(owner, part)]
                return [_meaning(node) for node in found]
            name = next(alias.name for alias in last.names if name == (alias.asname or alias.name))
            file = self._module(last.module or "__init__", file.parents[last.level - 1 :][:1] if last.level else ())
        return []


def _code_in(words: list[str]) -> list[str]:
    module = words[words.index("-m") :][:2] if "-m" in words else []
    return [*(words[place].partition("::")[0] for place in places_of_code(words)), *module]


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _bindings(scope: ast.AST, name: str) -> Iterator[ast.AST]:
    """The statements that give this name its value, also inside `if` and `try`."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _DEFINITIONS):
            names = [node.name]
        elif isinstance(node, ast.ImportFrom):
            names = [alias.asname or alias.name for alias in node.names]
        elif isinstance(node, ast.Assign):
            names = [target.id for target in node.targets if isinstance(target, ast.Name)]
        else:
            yield from _bindings(node, name)
            continue
        if name in names:
            yield node


def _meaning(node: Any) -> Any:
    """Without layout, comments or docstrings, and without the empty fields that each release of Python adds."""
    if isinstance(node, list):
        return [_meaning(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = ((name, value) for name, value in ast.iter_fields(node) if value is not None and value != [])
    return [type(node).__name__, {name: _meaning(value) for name, value in fields}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
