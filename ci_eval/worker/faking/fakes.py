"""A trial's fakes, and which trial's fakes the running code must obey."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, NoReturn

from ci_eval.worker import attribution
from ci_eval.worker.faking.names import may_mean
from ci_eval.worker.leftovers import tracking
from ci_eval.worker.recorder import observe
from ci_eval.worker.refusal import Refused

Answer = Callable[[str, Any], dict[str, Any]]
# It is given the faked names that we stand in front of, and gives those that something outside this process does.
Share = Callable[[list[str]], list[str]]

_open: list[Fakes] = []
# In a worker, the last trial's fakes, whose work may go on until the process is ended.
lingering: list[Fakes] = []


class Raised(Exception):
    """The fake's `raises`, which each framework turns into an error result."""


class Fakes:
    def __init__(self, names: Iterable[str], answer: Answer, share: Share | None = None) -> None:
        self.names, self._answer, self._share = frozenset(names), answer, share
        # The faked names that are known to be tools, and so are no slips.
        self.found: set[str] = set()
        # Those that a fake answers though no framework has offered them.
        self.fronted: set[str] = set()
        # The agent's entry point, which is not stopped whatever its name.
        self.spared: Collection[Any] = ()
        self.failure: str | None = None
        _open.append(self)

    def close(self) -> None:
        if self in _open:
            _open.remove(self)

    def unfound(self) -> list[str]:
        if self.names - self.found:
            self.share()
        return sorted(self.names - self.found)

    def share(self) -> None:
        """Before the model is asked, since the proxy refuses a faked tool that nothing stands in front of."""
        with suppress(EOFError):  # No turn is running, and the next will share them.
            relayed = self._share(sorted(self.found | self.fronted)) if self._share else ()
            self.found.update(relayed)
            self.fronted.update(relayed)

    def answer(self, name: str, arguments: Any) -> Any:
        if not any(turn.fakes is self for turn in list(attribution.active)):
            _refuse([self], f"{name} has a fake, and was called while no turn of its trial was running.")
        try:
            outcome = self._answer(name, arguments)
            observe("faked", name=name)
            if "raises" not in outcome:
                return outcome["returns"]
        except Exception as error:
            _refuse([self], f"the fake of {name} could not answer ({type(error).__name__}: {error}).")
        raise Raised(outcome["raises"])


def _suspects() -> list[Fakes | None]:
    """The fakes of each trial that the running code may be working for. A trial without any gives None."""
    origin, turns = attribution.current(), list(attribution.active)
    own = origin.turn if origin else None
    if own:
        is_current = attribution.is_inherited() and (own in turns or own.fakes in _open)
        if is_current or own in attribution.aside or (own.is_abandoned and tracking.is_one_off()):
            return [own.fakes]
    found: list[Fakes | None] = [turn.fakes for turn in turns] or [*_open, *lingering]
    if own and own.fakes and own.fakes not in found and (own.is_abandoned or not turns):
        found.append(own.fakes)
    return found


def in_force() -> list[Fakes]:
    return list(filter(None, _suspects()))


def _refuse(suspects: list[Fakes | None], reason: str) -> NoReturn:
    """The agent may catch the error, so its turn is marked as well."""
    for fakes in filter(None, suspects):
        fakes.failure = fakes.failure or reason
    for turn in list(attribution.active):
        if turn.fakes in suspects:
            turn.failure = turn.failure or reason
    raise Refused(reason)


def refuse(reason: str) -> None:
    """Stop the trial, if it has fakes."""
    if found := in_force():
        _refuse([*found], reason)


def is_faked(*names: str) -> bool:
    return any(fakes.names.intersection(names) for fakes in in_force())


def is_faked_anywhere(*names: str) -> bool:
    """By any trial of this process."""
    return any(not fakes.names.isdisjoint(names) for fakes in (*_open, *lingering))


def is_fronted(name: str) -> bool:
    """Whether its fake would answer even if the agent ran it by hand."""
    for fakes in (found := in_force()):
        fakes.share()
    return all(name in fakes.fronted for fakes in found)


def note_tools(names: Iterable[str]) -> None:
    known = set(names)
    for fakes in in_force():
        if new := (fakes.names & known) - fakes.found:
            fakes.found |= new
            fakes.share()


def for_call(*names: str) -> Callable[[Any], Any] | None:
    """What answers a call's arguments in place of the tool with these names. With None, the real one may run."""
    suspects = _suspects()
    for fakes in filter(None, suspects):
        if fakes.failure and fakes in _open:
            raise Refused(fakes.failure)
        if name := next(filter(fakes.names.__contains__, names), None):
            if len(suspects) > 1:
                _refuse(
                    suspects,
                    f"{name} has a fake, and was called from a thread or task whose trial is not known. Run one trial "
                    "at a time, have it wait for its work, or start the work with contextvars.copy_context().run.",
                )
            fakes.found.add(name)
            return lambda arguments: fakes.answer(name, arguments)
    rule_out_slip(names[0], *names[1:])
    return None


def rule_out_slip(name: str, *other_names: str) -> None:
    """Before a tool runs for real."""
    for fakes in in_force():
        for faked in fakes.unfound():
            if faked in other_names or may_mean(faked, name):
                _refuse(
                    [fakes],
                    f"no tool named {faked} has been on offer, and {name} was about to run for real. If the fake is "
                    f"meant for it, name the fake {name}. If they are two tools, fake both.",
                )


def rule_out(names: Iterable[str], what: str) -> None:
    """Before a model is offered tools that we cannot stand in for. `what` says what they are."""
    for name in names:
        for fakes in in_force():
            if name in fakes.names or any(may_mean(faked, name) for faked in fakes.unfound()):
                _refuse([fakes], f"{name} cannot be faked, since it is {what}.")


def rule_out_server(tools: Any) -> None:
    """The same for an MCP server that the provider calls, with the list of its allowed tools if it has one."""
    if isinstance(tools, dict):
        tools = tools.get("tool_names")
    if tools is not None:
        rule_out(tools, "on an MCP server that the provider calls")
        return
    for fakes in in_force():
        for name in fakes.unfound():
            _refuse(
                [fakes],
                f"{name} may be on the MCP server that the provider calls, where it cannot be faked. "
                "List that server's allowed tools, or connect to it from the agent.",
            )
