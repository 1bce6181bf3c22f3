"""Calling a user's function with the extras that it declares."""

from __future__ import annotations

import inspect

from ci_eval.worker.history import copied, is_history

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

EXTRAS = ("messages", "session_id", "context", "folder")


class Session:
    """One trial. Its context is one object for each type that is declared for it."""

    def __init__(self, id: str | None) -> None:
        self.id = id
        self._contexts: list[tuple[Any, Any]] = []

    def context_as(self, kind: Any, given: Any) -> Any:
        for known, context in self._contexts:
            if known == kind:
                return context
        if kind is not None:
            from ci_eval.worker.contexts import build

            given = build(kind, self.context_as(None, given))
        self._contexts.append((kind, given))
        return given


class UserFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        try:
            self.declared = dict(inspect.signature(function).parameters)
            self.takes_nothing = not self.declared
        except ValueError:  # a built-in
            self.declared, self.takes_nothing = {}, False
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in self.declared.values())
        self.context_type = annotation(function, self.declared.get("context"))
        self.folder_is_path = "folder" in self.declared and "Path" in str(self.declared["folder"].annotation)
        # The input goes first, unless that place is taken. `def agent(messages)` has no use for it.
        self.input_is_first = next(iter(self.declared), None) not in EXTRAS
        others = [p for p in self.declared.values() if p.name not in EXTRAS and p.default is p.empty]
        self.input_names = [p.name for p in others if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)][:1]

    def arguments(self, given: dict[str, Any], session: Session, *, everything: bool = False) -> dict[str, Any]:
        named = {name: value for name, value in given.items() if everything or name in self.declared}
        if "context" in named:
            named["context"] = session.context_as(self.context_type, named["context"])
        if self.folder_is_path and named.get("folder"):
            from pathlib import Path

            named["folder"] = Path(named["folder"])
        return named

    def answer(self, input: Any, given: dict[str, Any], session: Session) -> Any:
        named = self.arguments(given, session)
        if "messages" in named:
            named["messages"] = copied(named["messages"])
            # A function that is not given the messages has only the input to learn its history from.
            input = input[-1]["content"] if is_history(input) else input
        if self.input_is_first:
            return self.function(input, **named)
        return self.function(**named, **dict.fromkeys(self.input_names, input))


def annotation(function: Any, parameter: inspect.Parameter | None) -> Any:
    """The parameter's type, or None if it has none that exists at run time."""
    if parameter is None or parameter.annotation is parameter.empty:
        return None
    from ci_eval.worker.contexts import resolve

    inner = inspect.unwrap(getattr(function, "func", function))
    home = getattr(inner, "__globals__", None) or getattr(inspect.getmodule(inner), "__dict__", {})
    return resolve(parameter.annotation, home)
