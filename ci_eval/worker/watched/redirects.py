"""Code that takes the place of a tool's own, and hands each call to `calls`.

The function keeps its identity, its signature and its kind, so every alias and every framework's wrapper leads here.
"""

from __future__ import annotations

import ast
import inspect
from types import CellType, CodeType, FunctionType
from typing import Any

_MARK = "ci-eval's redirect"
_PLAIN = "return {call}"
_GENERATOR = """\
ci_eval_steps = {call}
        while {wait} ci_eval_steps.advance():
            try:
                ci_eval_steps.sent = yield ci_eval_steps.item
            except ci_eval_steps.anything as ci_eval_error:
                ci_eval_steps.thrown = ci_eval_error
        return {value}"""
_KINDS = {
    inspect.CO_COROUTINE: ("async def", "call_async", "return await {call}"),
    inspect.CO_GENERATOR: ("def", "generate", _GENERATOR.format(call="{call}", wait="", value="ci_eval_steps.value")),
    inspect.CO_ASYNC_GENERATOR: (
        "async def",
        "generate_async",
        _GENERATOR.format(call="{call}", wait="await", value=""),
    ),
}


def redirected(code: CodeType, receiver: object) -> CodeType:
    """The receiver's method gets the arguments, after a function that has the globals and the closure of the tool."""
    kinds = (kind for flag, kind in _KINDS.items() if code.co_flags & flag)
    keyword, method, body = next(kinds, ("def", "call", _PLAIN))
    parameters, arguments = _parameters(code)
    free = "".join(f"{name}, " for name in code.co_freevars)
    call = f"{_MARK!r}.{method}(lambda: ({free}), {arguments})"
    tree = ast.parse(
        f"def outer({free}):\n    {keyword} inner({parameters}):\n        {_docstring(code)!r}\n        "
        + body.format(call=call)
    )
    # So that a traceback and `inspect.getsource` lead to the tool's own first line.
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            vars(node).update(
                lineno=code.co_firstlineno, end_lineno=code.co_firstlineno, col_offset=0, end_col_offset=0
            )
    inner = _first_inside(_first_inside(compile(tree, code.co_filename, "exec", dont_inherit=True)))
    names: dict[str, Any] = {name: getattr(code, name) for name in ("co_name", "co_qualname") if hasattr(code, name)}
    constants = tuple(receiver if constant == _MARK else constant for constant in inner.co_consts)
    # cloudpickle copies only the globals that it finds in a function's code.
    constants += (code,)
    flags = inner.co_flags | code.co_flags & inspect.CO_ITERABLE_COROUTINE
    return inner.replace(co_consts=constants, co_flags=flags, **names)


def _parameters(code: CodeType) -> tuple[str, str]:
    """As they are declared, and as a tuple and a dict to pass on. The function holds their defaults."""
    count, total = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
    positional, by_name, rest = list(code.co_varnames[:count]), code.co_varnames[count:total], code.co_varnames[total:]
    star = [f"*{rest[0]}"] if code.co_flags & inspect.CO_VARARGS else []
    stars = [f"**{rest[len(star)]}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    declared = [*positional, *(star or (["*"] if by_name else [])), *by_name, *stars]
    if code.co_posonlyargcount:
        declared.insert(code.co_posonlyargcount, "/")
    in_tuple = "".join(f"{each}, " for each in [*positional, *star])
    in_dict = ", ".join([*(f"{name!r}: {name}" for name in by_name), *stars])
    return ", ".join(declared), f"({in_tuple}), {{{in_dict}}}"


def _docstring(code: CodeType) -> str | None:
    """A function takes it from its code as it is defined."""
    return FunctionType(code, {}, closure=tuple(CellType() for _ in code.co_freevars)).__doc__


def _first_inside(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))
