"""The keys that describe a trial's world, and the user who is simulated in it."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from ci_eval import limits
from ci_eval.syntax.options import Record, read_record, record_shape, variant
from ci_eval.syntax.shapes import COMMAND, ENTRY_POINT, FILE, NAME, Invalid, Shape, either, is_mapping, number, plain

if TYPE_CHECKING:
    from pathlib import Path

    from ci_eval.system.folders.source import Source


class PythonHook(Record):
    """A function, which gets context, session_id and folder if it declares them."""

    kind = "python"
    value: Annotated[str, ENTRY_POINT]


class CommandHook(Record):
    """A program, which gets context, session_id and folder as JSON on stdin."""

    kind = "command"
    value: Annotated[list[str], COMMAND]


Hook = PythonHook | CommandHook
_NOTHING = Shape(lambda node: None, lambda: {"type": "null"})


def _or_nothing(shape: Shape) -> Shape:
    """With null, a case does without what the manifest's world has."""
    return either(shape, _NOTHING, lambda node: plain(node) is None)


_HOOK = _or_nothing(variant("hook", {"python": PythonHook, "command": CommandHook}))


def _source(path: "Path") -> "Source":
    from ci_eval.system.folders.source import source_at
    from ci_eval.system.folders.walking import Unusable

    try:
        return source_at(path)
    except Unusable as error:
        raise Invalid(str(error)) from None


class World(Record):
    setup: Annotated[Hook | None, _HOOK, "Runs before each trial."] = None
    state: Annotated[Hook | None, _HOOK, "Gives the state as JSON, before and after the agent acts."] = None
    teardown: Annotated[Hook | None, _HOOK, "Runs after each trial, however it ends."] = None
    files: Annotated[Any, _or_nothing(FILE.then(_source)), "A folder that is copied afresh for each trial."] = None

    @property
    def has_state(self) -> bool:
        return bool(self.state or self.files)

    def overridden_by(self, other: "World | None") -> "World":
        return World(self.given | other.given) if other else self

    @cached_property
    def identity(self) -> dict[str, Any]:
        return {key: value.digest if key == "files" else value.given for key, value in self.given.items() if value}


class User(Record):
    instructions: Annotated[str, NAME, "Who the user is, what they want, and what they know."]
    max_turns: Annotated[int, number(1, limits.TURNS, whole=True), "The most messages that they send."] = 20


WORLD = record_shape(World)
USER = either(NAME.then(lambda text: read_record(User, {"instructions": text})), record_shape(User), is_mapping)
