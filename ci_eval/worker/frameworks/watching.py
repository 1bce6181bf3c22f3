"""What the hooks of every framework share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ci_eval.worker.history import argument_names
from ci_eval.worker.outages import busy_in
from ci_eval.worker.patching import wrap
from ci_eval.worker.recorder import gap, is_recording, observe


def harmless(hook: Callable[..., Any]) -> Callable[..., Any]:
    """A hook never breaks the agent: its failure is a gap, and it then gives None. Outside an eval it does nothing."""

    @functools.wraps(hook)
    def guarded(*arguments: Any, **named: Any) -> Any:
        try:
            return hook(*arguments, **named) if is_recording() else None
        except Exception as error:
            reason = f"ci-eval's hook on the agent's framework failed ({type(error).__name__}: {error})."
            observe(**gap(f"{reason} Upgrade ci-eval and the framework."))
            return None

    return guarded


def before(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Show each call of a function to a hook, and leave the call as it is."""
    guarded = harmless(hook)

    def both(original: Any, /, *arguments: Any, **named: Any) -> Any:
        guarded(*arguments, **named)
        return original(*arguments, **named)

    wrap(owner, name, both)


@harmless
def report_outage(error: BaseException | None, agent: str | None) -> None:
    """The agent may yet catch it, and apologise."""
    if error and (busy := busy_in(error)):
        observe(**busy, agent=agent)


def offer(schemas: dict[str, Any]) -> None:
    """Report the tools on offer, given the JSON Schema of each one's arguments."""
    if schemas:
        observe("offer", tools={name: argument_names(schema) for name, schema in schemas.items()})
