"""Plain statements, which only work with constants, paths and environment variables, as `load_dotenv()` does.

They leave no trace but in `os.environ` and `sys.path`, so they can be run ahead and undone.
"""

from __future__ import annotations

import ast
import os
import sys
from types import ModuleType
from typing import Any

_NAMES = {
    "builtins": ["bool", "float", "int", "str"],
    "dotenv": ["find_dotenv", "load_dotenv"],
    "logging": ["getLogger"],
    "os": ["environ", "getcwd", "getenv", "path"],
    "pathlib": ["Path"],
    "posixpath": ["abspath", "dirname", "exists", "join", "realpath"],
    "sys": ["path", "platform", "version_info"],
    "typing": ["TYPE_CHECKING"],
}
_OF_A_PATH = ["absolute", "exists", "parent", "parents", "resolve"]
_DATA = ["NoneType", "PosixPath", "bool", "float", "int", "module", "str"]
_COMPUTING = (ast.BinOp, ast.BoolOp, ast.Compare, ast.UnaryOp, ast.IfExp, ast.JoinedStr, ast.FormattedValue)
_LITERALS = (ast.Constant, ast.Dict, ast.List, ast.Set, ast.Tuple)


def execute(node: ast.stmt | ast.expr, names: dict[str, Any]) -> Any:
    """As part of the user's file, beside which `load_dotenv` looks."""
    if isinstance(node, ast.expr):
        return eval(compile(ast.Expression(node), names["__file__"], "eval"), names)
    return exec(compile(ast.Module([node], []), names["__file__"], "exec"), names)


def is_plain(node: ast.AST, names: dict[str, Any]) -> bool:
    """The parts come first, so that only what is plain is ever evaluated."""
    if not all(is_plain(part, names) for part in ast.iter_child_nodes(node)):
        return False
    if isinstance(node, ast.Name):
        return isinstance(node.ctx, ast.Store) or _is_plain_value(execute(node, names))
    if isinstance(node, ast.Attribute):
        return isinstance(node.ctx, ast.Load) and _is_plain_attribute(execute(node.value, names), node.attr)
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Load) or execute(node.value, names) is os.environ
    if isinstance(node, ast.stmt):
        return isinstance(node, (ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass))
    # What is neither a statement nor an expression is an operator or a keyword.
    return isinstance(node, (ast.Call, *_COMPUTING, *_LITERALS)) or not isinstance(node, ast.expr)


def _is_plain_value(value: Any) -> bool:
    known = (getattr(sys.modules.get(module), name, None) for module in _NAMES for name in _NAMES[module])
    return type(value).__name__ in _DATA or any(value is each for each in known)


def _is_plain_attribute(owner: Any, name: str) -> bool:
    if isinstance(owner, ModuleType):
        return name in _NAMES.get(owner.__name__, [])
    if isinstance(owner, os.PathLike):
        return name in _OF_A_PATH
    if owner is os.environ or owner is sys.path:
        return name in ("get", "setdefault", "append", "insert")
    return isinstance(owner, str) and not name.startswith("_")
