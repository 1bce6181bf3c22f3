"""`mcp`: the agent's traffic with its MCP servers."""

import re
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ci_eval import limits
from ci_eval.evidence.mcp import may_be_prefixed, without_prefixes
from ci_eval.formats.base import read_offer
from ci_eval.formats.evidence import Evidence
from ci_eval.model.record import Gap
from ci_eval.targets.context import Environment, TrialContext
from ci_eval.targets.fakes import Fakes
from ci_eval.targets.mcp_servers import MCP_PLACEHOLDER
from ci_eval.targets.observers.base import Observer
from ci_eval.text import masking
from ci_eval.text.wording import quote, suggest

if TYPE_CHECKING:
    from ci_eval.mcp.calls import Calls, TrialTerms
    from ci_eval.mcp.relay import Relay

_DIRECT = (
    'The agent started the MCP server "{name}" itself, so calls to that one were not seen. '
    "Give each of its clients {{{{ mcp.{name} }}}}."
)


class McpRelay(Observer):
    def __init__(self, relay: "Relay", calls: "Calls", options: Mapping[str, Any]) -> None:
        self._calls, self._options = calls, options
        self._routes = {name: relay.new_route(name, calls) for name in calls.servers}
        self._trial: TrialTerms | None = None
        self._unreached: list[str] = []
        self._direct, self._pid = relay.direct, 0

    @classmethod
    def open(
        cls, options: Mapping[str, Any], environment: Environment, closing: ExitStack
    ) -> Callable[[], Observer] | None:
        if not (written := options.get("mcp")):
            return None
        from ci_eval.mcp.calls import Calls
        from ci_eval.mcp.relay import Relay, Servers

        servers = Servers(written, environment.folder, {**environment.variables, **options.get("env", {})}, closing)
        is_shown = any(re.search(MCP_PLACEHOLDER, word) for word in options.get("command") or options.get("start", ()))
        relay = Relay(servers, max(environment.timeout, limits.START_SECONDS), closing, is_on_command_line=is_shown)
        return lambda: cls(relay, Calls(written, environment.unchecked, environment.faked), options)

    def filled(self, text: str) -> str:
        return re.sub(MCP_PLACEHOLDER, lambda match: self._routes[match[1]].address, text)

    def variables(self, inherited: Mapping[str, str]) -> Mapping[str, str]:
        given = self._options.get("env", {})
        return {name: self.filled(inherited[name]) for name in given if re.search(MCP_PLACEHOLDER, given[name])}

    def note_process(self, pid: int) -> None:
        self._pid = pid

    def move_to(self, folder: str | None) -> None:
        self._calls.note_late_calls()
        for route in self._routes.values():
            route.folder = folder

    def begin(self, trial: TrialContext) -> None:
        from ci_eval.mcp.calls import TrialTerms

        if not self._trial or self._trial.id != trial.session_id:
            fakes = Fakes(trial.fakes or {})
            self._trial = TrialTerms(
                trial.session_id,
                trial.case,
                fakes.rules,
                fakes.answer,
                trial.watched,
                trial.can_fake,
                trial.minds_late_work,
            )
        for route in self._routes.values():
            route.begin()
        tell = trial.on_calls
        self._calls.on_call = (lambda name, ended: tell([name], self._so_far, have_ended=ended)) if tell else None
        self._calls.begin(self._trial)

    def _so_far(self) -> list[Evidence]:
        return [replace(self._calls.so_far(), covers=frozenset(self._tools))]

    def can_fake(self, name: str) -> bool:
        return self._calls.has_tool(name) or any(may_be_prefixed(name, tool) for tool in self._tools)

    @property
    def _tools(self) -> list[str]:
        return [tool for server in self._calls.servers.values() for tool in server.tools]

    def wait_until_quiet(self, seconds: float) -> None:
        now = time.monotonic()
        deadline = now + seconds + limits.QUIET_SECONDS
        # With `observe`, the quiet after the response has just been waited for.
        earliest = now if self._calls.is_in_turn and not self._options.get("observe") else 0
        while True:
            quiet = min(max(earliest, self._calls.last_call_time) + limits.QUIET_SECONDS, deadline)
            if (left := quiet - time.monotonic()) <= 0:
                return
            time.sleep(left)

    def end(self) -> Evidence:
        reached = {name: route.end() for name, route in self._routes.items()}
        self._unreached = [name for name, tools in reached.items() if tools is None]
        tools = [tool for listed in reached.values() for tool in (listed or {}).values()]
        gaps = [
            Gap("calls", _DIRECT.format(name=name), tool=tool)
            for name in self._started_directly()
            for tool in reached[name] or ()
        ]
        if not tools:
            return self._calls.end()
        seen = replace(self._calls.end(), covers=frozenset(tool["name"] for tool in tools), offered=read_offer(tools))
        return seen.with_gaps(*gaps)

    def _started_directly(self) -> list[str]:
        folder = next(iter(self._routes.values())).folder
        return sorted(self._direct.take(self._pid, folder)) if self._direct else []

    def reconciled(self, sources: list[Evidence]) -> list[Evidence]:
        response, own = sources[0], next(seen for seen in sources if seen.source == "mcp")
        servers = self._calls.servers.values()
        names = {name: tool for server in servers for tool in server.tools for name in server.names_of(tool)}
        names |= {tool: tool for tool in self._tools}
        fault = own.fault or (self._idle_fake() if response.has_response else None)
        response, *others = (
            replace(own, fault=fault) if seen is own else without_prefixes(seen, own.calls, names) for seen in sources
        )
        if self._unreached:
            explained = (replace(gap, reason=f"{self._why_unreached()} {gap.reason}") for gap in response.limits)
            response = replace(response, limits=tuple(explained))
        return [response, *others]

    def _idle_fake(self) -> str | None:
        """Nothing shows that its tool did not run some other way."""
        if not (name := next(filter(self._calls.is_idle, self._trial.faked if self._trial else ()), None)):
            return None
        if self._unreached:
            return f"{self._why_unreached()} So the fake of {name} may have stood in front of nothing."
        # A Python agent has other ways to fake a tool, which look after themselves.
        if "python" in self._options:
            return None
        return f"No MCP server has the faked tool {name}. {suggest(name, self._tools)}"

    def _why_unreached(self) -> str:
        name = self._unreached[0]
        return f"No client connected to the MCP server {quote(name)} through {{{{ mcp.{name} }}}}."

    def forget(self) -> None:
        self._calls.forget()
        self._started_directly()

    def close(self) -> None:
        for route in self._routes.values():
            route.close()
        for words in self._calls.left_over():
            print(masking.mask(f"Warning: {words} No trial shows that call."), file=sys.stderr)
