"""An MCP server marks a tool's failure in its result, and many frameworks pass on only the result's text."""

from __future__ import annotations

from typing import Any

from ci_eval.worker.frameworks.watching import harmless
from ci_eval.worker.patching import wrap_everywhere
from ci_eval.worker.recorder import observe


def watch(client: type) -> None:
    """For a class whose `call_tool` gives an MCP result."""
    wrap_everywhere(client, {"call_tool": _call_tool})


async def _call_tool(original: Any, client: Any, /, *arguments: Any, **named: Any) -> Any:
    result = await original(client, *arguments, **named)
    _report(result, *arguments, **named)
    return result


@harmless
def _report(result: Any, /, *arguments: Any, **named: Any) -> None:
    if getattr(result, "is_error", None) is True or getattr(result, "isError", None) is True:
        name = arguments[0] if arguments else named.get("name") or named["tool_name"]
        observe("failure", name=name, value="".join(getattr(part, "text", "") for part in result.content))
