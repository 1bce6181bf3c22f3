"""What is reported of a pydantic-ai run, whichever hooks its release has."""

from __future__ import annotations

import itertools
from typing import Any

from ci_eval.worker import attribution
from ci_eval.worker.frameworks import class_names
from ci_eval.worker.frameworks.pydantic_ai import toolsets
from ci_eval.worker.frameworks.watching import harmless, offer
from ci_eval.worker.recorder import observe

_keys = itertools.count()


def _sub_agent(context: Any) -> str | None:
    return attribution.sub_agent(getattr(getattr(context, "agent", None), "name", None))


def responded(context: Any, response: Any, definitions: list[Any]) -> None:
    observe("model", value=response, agent=_sub_agent(context))
    offer({tool.name: tool.parameters_json_schema for tool in definitions if tool.kind != "output"})
    observe("runnable", names=[tool.name for tool in definitions if tool.kind == "function"], is_sure=True)


@harmless
def started(context: Any, name: str, call_id: str | None, arguments: Any) -> tuple[str, str]:
    key = f"pydantic-ai {next(_keys)}"
    observe("start", key=key, id=call_id, name=name, arguments=arguments, agent=_sub_agent(context))
    return key, name


async def watched(start: tuple[str, str] | None, work: Any, arguments: Any = None) -> Any:
    """Await a tool, and report how it ends if its start was reported. With `arguments`, it is a toolset's."""
    if start is None:
        return await work
    (key, name), way = start, toolsets.Way(arguments)
    try:
        with attribution.inside(name), way:
            result = await work
    except Exception as error:
        paused = class_names(error) & {"pydantic_ai.ApprovalRequired", "pydantic_ai.CallDeferred"}
        ending = {} if paused else way.ending()
        observe("pause" if paused else "end", key=key, value=f"{type(error).__name__}: {error}", failed=True, **ending)
        raise
    observe("end", key=key, value=way.error or result, failed=bool(way.error), **way.ending())
    return result
