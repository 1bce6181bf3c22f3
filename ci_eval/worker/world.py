"""Calling a world's hooks. They are no turn, so nothing is recorded and no fake applies."""

from __future__ import annotations

import contextlib
import inspect
import marshal
from collections.abc import Callable
from typing import Any, TypeVar

from ci_eval.worker import attribution
from ci_eval.worker.factories import Made
from ci_eval.worker.functions import Session, UserFunction
from ci_eval.worker.states import to_exact_json

T = TypeVar("T")


class Hooks:
    def __init__(self, wait: Callable[[Any], Any]) -> None:
        self._wait = wait
        # A `setup` that has yielded, or has been entered.
        self._fixture: Made | None = None
        self._last_json, self._last_image = "", b""

    def call(self, step: str, hook: Any, extras: dict[str, Any], session: Session, if_same: str | None) -> str:
        """Gives JSON. The step "turn" reads the state between turns, and "close" runs the rest of `setup`.

        `if_same` stands for a state that is as it was the last time, which saves sending and comparing a large one.
        """
        with attribution.Aside():
            if step == "setup":
                return self._set_up(hook if _is_manager(hook) else self._result(hook, extras, session))
            if step in ("state", "turn"):
                return self.inside(lambda: self._state(self._result(hook, extras, session), step, if_same))
            if step == "close":
                fixture, self._fixture = self._fixture, None
                if fixture:
                    fixture.close()
            elif _has_not_run(value := self.inside(lambda: self._result(hook, extras, session))):
                Made(value, self._wait).close()
            return "null"

    def inside(self, function: Callable[[], T]) -> T:
        """Call it with the context variables that an async `setup` has set."""
        return self._fixture.run(function) if self._fixture and self._fixture.has_variables else function()

    def _state(self, value: Any, step: str, if_same: str | None) -> str:
        last_json, last_image = self._last_json, self._last_image
        # Most turns change nothing, and marshal shows that in a tenth of the time. No verdict rests on it.
        image = _image_of(value) if step == "turn" else b""
        text = last_json if image and image == last_image else to_exact_json(value)
        self._last_json, self._last_image = text, image
        return to_exact_json(if_same) if if_same and text == last_json else text

    def _set_up(self, value: Any) -> str:
        """Whether there is a rest to run."""
        self._fixture = Made(value, self._wait) if _has_not_run(value) or _is_manager(value) else None
        return "true" if self._fixture else "false"

    def _result(self, hook: Any, extras: dict[str, Any], session: Session) -> Any:
        function = UserFunction(hook)
        value = hook(**function.arguments(extras, session, everything=function.takes_any))
        while inspect.isawaitable(value):
            value = self._wait(value)
        return value


def _image_of(value: Any) -> bytes:
    try:
        return marshal.dumps(value)
    except ValueError:  # It holds more than plain data.
        return b""


def _is_manager(value: Any) -> bool:
    return hasattr(type(value), "__enter__") or hasattr(type(value), "__aenter__")


def _has_not_run(value: Any) -> bool:
    """Calling a function that yields runs none of its code."""
    is_decorated = isinstance(value, contextlib._GeneratorContextManagerBase)
    return is_decorated or inspect.isgenerator(value) or inspect.isasyncgen(value)
