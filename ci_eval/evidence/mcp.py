"""A client may put its server's name before a tool's. It is still one tool, and one call."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ci_eval.formats.evidence import Evidence
from ci_eval.model.record import ToolCall

_FORMS = "mcp__{}__{}", "mcp_{}_{}", "{}_{}", "{}__{}", "{}-{}", "{}.{}", "{}/{}", "{}:{}"


def prefixed_names(server: str, tool: str) -> list[str]:
    """Providers allow few characters in a name, so clients replace the others."""
    names = [form.format(server, tool) for form in _FORMS]
    return [*names, *(re.sub(r"[^\w-]", "_", name) for name in names)]


def may_be_prefixed(name: str, tool: str) -> bool:
    return name.endswith(tool) and name.removesuffix(tool).endswith(tuple("_-./:"))


def without_prefixes(seen: Evidence, relayed: Sequence[ToolCall], tools: Mapping[str, str]) -> Evidence:
    """Another source, in the servers' names. `tools` has the tool for each name that is known to mean one."""
    meant = {name: tools[name] for name in (*(seen.offered or ()), *(c.name for c in seen.calls)) if name in tools}
    # The agent may know a server by any name, and then only the call itself shows which tool was meant.
    shown = [(meant.get(call.name, call.name), call.arguments or {}) for call in seen.calls]
    for call in relayed:
        if (call.name, call.arguments) not in shown:
            for name, arguments in shown:
                if arguments == call.arguments and name not in tools and may_be_prefixed(name, call.name):
                    meant[name] = call.name
    if not (meant := {name: tool for name, tool in meant.items() if name != tool}):
        return seen
    events = (
        replace(event, name=meant[event.name], alias=event.name)
        if isinstance(event, ToolCall) and event.name in meant
        else event
        for event in seen.events
    )
    return replace(
        seen,
        events=tuple(events),
        offered=seen.offered and {meant.get(name, name): arguments for name, arguments in seen.offered.items()},
        aliases={**{tool: name for name, tool in meant.items()}, **seen.aliases},
        denied=tuple((meant.get(name, name), id) for name, id in seen.denied),
    )
