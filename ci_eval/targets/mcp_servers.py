"""The `mcp` key, and `{{ mcp.NAME }}`."""

import re
from collections.abc import Collection
from typing import Annotated, Any

from ci_eval.syntax.shapes import COMMAND, Invalid, either, line_of, map_of
from ci_eval.syntax.templates import PLACEHOLDER, Fill, compile_template
from ci_eval.targets.remote import URL
from ci_eval.text.wording import suggest

MCP_PLACEHOLDER = r"\{\{\s*mcp\.([^{}]*?)\s*\}\}"


def _is_url(node: Any) -> bool:
    return isinstance(node, str) and bool(re.match(r"\s*\w+://", node))


McpServers = Annotated[
    dict[str, str | list[str]],
    map_of(either(COMMAND, URL, _is_url)),
    "MCP servers whose tools are watched and can be faked. Each name has a command or a URL.",
]


def _read_command(node: Any) -> Any:
    # The spaces inside a placeholder must not split it.
    def closed_up(match: re.Match[str]) -> str:
        return f"{{{{{match[1]}}}}}" if match[1] == "port" or match[1].startswith("mcp.") else match[0]

    return COMMAND.read(PLACEHOLDER.sub(closed_up, node) if isinstance(node, str) else node)


COMMAND_WITH_PLACEHOLDERS = COMMAND._replace(read=_read_command)


def require_known_servers(target: dict[str, Any], servers: Collection[str]) -> None:
    """In a target as it is written. Raises Invalid."""

    def source(name: str) -> Fill:
        kind, _, server = name.partition(".")
        if kind == "mcp" and server not in servers:
            advice = suggest(server, servers) if servers else "Give the target `mcp`."
            raise Invalid(f"{{{{ {name} }}}} names no server. {advice}")
        return str

    problems = []
    for key in "command", "start", "env":
        try:
            compile_template(target.get(key), source)
        except Invalid as error:
            problems += error.at(line_of(target, key), key)
    if problems:
        raise Invalid(*problems)
