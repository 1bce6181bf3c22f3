"""The opening of the agent's import: its imports and plain statements, up to the first that is neither.

Running it loads libraries in the order, and with the variables and the path, that the whole import would. Then all
but the libraries is undone, and each worker imports the agent from the top.
"""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from ci_eval.worker.finding import make_importable
from ci_eval.worker.forking.libraries import IMPORTED_ON_USE, Libraries
from ci_eval.worker.forking.plain import execute, is_plain

# A name that a statement took from a module: that module's namespace, the name, and its value then.
_Read = tuple[dict[str, Any], str, Any]
# The variables, the path and the working directory.
_Settings = tuple[dict[str, str], list[str], str]


class _End(BaseException):
    """No library takes it for a failed import, which it could do without."""


class Opening:
    """While it runs, it is the first finder of all modules, and the loader of the user's own."""

    def __init__(self, limit: int | None, may_fork: Callable[[], bool]) -> None:
        self._limit, self._may_fork = limit, may_fork
        self.statements = 0
        self._own: dict[str, ModuleType] = {}
        self._is_in_library = self._is_spoiled = False
        self._read: list[_Read] = []
        # Before the first plain statement, and after each.
        self._settings: list[_Settings] = []

    def run(self, entry_point: str, folder: str) -> bool:
        """Whether the process may be forked. If not, the last of `statements` is to blame."""
        sys.meta_path.insert(0, self)
        with self._as_far_as_it_goes():
            self._import(entry_point.rpartition(":")[0], folder)
        self._complete_libraries()
        sys.meta_path.remove(self)
        is_sound = self._is_sound()
        self._undo()
        return is_sound

    @contextmanager
    def _as_far_as_it_goes(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # A worker will meet the same error, but must not find a library half imported.
            self._is_spoiled |= self._is_in_library

    def _import(self, source: str, folder: str) -> None:
        path = os.path.abspath(os.path.join(folder, source)) if source.endswith(".py") else None
        name = make_importable(path) if path else source
        self._libraries = Libraries(name.partition(".")[0], folder)
        if not path:
            import_module(name)
        elif name not in sys.modules:
            spec = ModuleSpec(name, SourceFileLoader(name, path), origin=path)
            spec.has_location = True
            self.exec_module(module_from_spec(spec))

    def _complete_libraries(self) -> None:
        for library, parts in IMPORTED_ON_USE.items():
            for part in parts:
                if library in sys.modules and not self._is_spoiled:
                    with self._as_far_as_it_goes():
                        self._step(ast.parse(f"import {part}").body[0], {"__file__": __file__})

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        finders = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec is None or (spec.origin is None and spec.loader is None):  # A namespace package has no code.
            return spec
        if self._libraries.include(name, spec.origin or "") or not spec.has_location:
            self._is_in_library = True
            # So that we hear of it if the library imports one of them.
            for own in self._own:
                sys.modules.pop(own, None)
        else:
            loader: Any = self
            spec.loader = loader
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary one will do."""

    def exec_module(self, module: ModuleType) -> None:
        self._is_spoiled |= self._is_in_library
        if self._is_spoiled or not str(module.__file__).endswith(".py"):
            raise _End
        self._own[module.__name__] = sys.modules[module.__name__] = module
        with open(str(module.__file__), "rb") as source:
            tree = ast.parse(source.read())
        self._run_all(tree.body, vars(module))

    def _run_all(self, statements: list[ast.stmt], names: dict[str, Any]) -> None:
        for statement in statements:
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    self._step(ast.copy_location(ast.Import([alias]), statement), names)
            else:
                self._step(statement, names)

    def _step(self, statement: ast.stmt, names: dict[str, Any]) -> None:
        if self.statements == self._limit:
            raise _End
        self.statements += 1
        self._run(statement, names)
        self._is_in_library = False
        if not self._is_sound():
            self._is_spoiled = True
            raise _End
        sys.modules.update(self._own)
        # A library may have put a finder of its own in front.
        sys.meta_path.sort(key=lambda finder: finder is not self)

    def _run(self, statement: ast.stmt, names: dict[str, Any]) -> None:
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            execute(statement, names)
            self._read += _imported_by(statement)
        elif isinstance(statement, ast.Try):
            self._run_all(statement.body + statement.orelse + statement.finalbody, names)
        elif isinstance(statement, ast.If):
            self._run_all(statement.body if self._run_plain(statement.test, names) else statement.orelse, names)
        elif isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)) and _calls_nothing(statement):
            for default in filter(None, [*statement.args.defaults, *statement.args.kw_defaults]):
                self._run_plain(default, names)
            self._read += _attributes_in(_signature(statement), names)
            names[statement.name] = object()
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):  # A docstring.
            self._run_plain(statement, names)

    def _run_plain(self, node: ast.stmt | ast.expr, names: dict[str, Any]) -> Any:
        self._settings = self._settings[:1] or [_settings()]
        try:
            if not is_plain(node, names):
                raise _End
            self._read += _attributes_in(ast.walk(node), names)
            return execute(node, names)
        finally:
            self._settings.append(_settings())

    def _is_sound(self) -> bool:
        """A worker runs the opening after all its libraries, so none may change what an earlier statement saw."""
        if self._is_spoiled or (self._settings and self._settings[-1] != _settings()):
            return False
        return all(source.get(name) is value for source, name, value in self._read) and self._may_fork()

    def _undo(self) -> None:
        for name in self._own:
            sys.modules.pop(name, None)
            parent, _, child = name.rpartition(".")
            if parent in sys.modules:
                vars(sys.modules[parent]).pop(child, None)
        if self._settings:
            variables, sys.path[:], _ = self._settings[0]
            os.environ.clear()
            os.environ.update(variables)


def _settings() -> _Settings:
    return dict(os.environ), list(sys.path), os.getcwd()


def _signature(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.AST]:
    return [node for part in (function.args, function.returns) if part for node in ast.walk(part)]


def _calls_nothing(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """As it is defined."""
    return not function.decorator_list and not any(isinstance(node, ast.Call) for node in _signature(function))


def _attributes_in(nodes: Iterable[ast.AST], names: dict[str, Any]) -> list[_Read]:
    wanted = [(_namespace(node.value, names), node.attr) for node in nodes if isinstance(node, ast.Attribute)]
    return [(source, name, source.get(name)) for source, name in wanted]


def _namespace(node: ast.expr, names: dict[str, Any]) -> dict[str, Any]:
    """That of the module which a name such as `os.path` stands for. For anything else it is empty."""
    value = None
    if isinstance(node, ast.Name):
        value = names.get(node.id)
    elif isinstance(node, ast.Attribute):
        value = _namespace(node.value, names).get(node.attr)
    return vars(value) if isinstance(value, ModuleType) else {}


def _imported_by(statement: ast.Import | ast.ImportFrom) -> list[_Read]:
    if isinstance(statement, ast.Import) or statement.level:
        return []
    source = getattr(sys.modules.get(statement.module or ""), "__dict__", {})
    wanted = [alias.name for alias in statement.names]
    return [(source, name, value) for name, value in source.items() if name in wanted or wanted == ["*"]]
