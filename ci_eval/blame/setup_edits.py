"""Edits to a request's model, settings and tools, each with the way to undo it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ci_eval.blame.prompts import MODEL_IN_URL, Prompt, Tool
from ci_eval.model.edits import Edit
from ci_eval.text import jsontext

Undo = Callable[[Prompt], None]
# The agent reads the answer by these, so it would not understand one to the baseline's request.
_SHAPE_THE_ANSWER = r"stream.*|n|text|include|store|background|response_?(format|mime_?type|(json_?)?schema)|output_.*"
_SHAPE_THE_ANSWER += r"|tool_?(choice|config)|candidate_?count|modalities|mcp_servers"
_ABSENT: Any = object()


def setup_edits(old: Prompt, new: Prompt) -> Iterator[tuple[Edit, Undo | None]]:
    if old.api != new.api:
        yield Edit(where="the address", before=old.api, after=new.api, untested="it is another API or provider"), None
    if old.model != new.model:
        untested = "it is at another address" if old.api != new.api else None
        edit = Edit(where="the model", before=old.model, after=new.model, untested=untested)
        yield edit, lambda prompt: _set_model(prompt, old.model)
    # Another API spells the same things in other ways.
    if old.api.rpartition("/")[2] == new.api.rpartition("/")[2]:
        yield from _setting_edits(old.settings, new.settings)
        for name in dict.fromkeys([*old.tools, *new.tools]):
            yield from _tool_edits(name, old.tools.get(name), new.tools.get(name))


def _set_model(prompt: Prompt, model: str) -> None:
    prompt.url = re.sub(MODEL_IN_URL, lambda _: model, prompt.url)
    if "model" in prompt.body:
        prompt.body["model"] = model


def _setting_edits(
    old: dict[tuple[str, ...], Any], new: dict[tuple[str, ...], Any]
) -> Iterator[tuple[Edit, Undo | None]]:
    for path in dict.fromkeys([*old, *new]):
        before, after = old.get(path, _ABSENT), new.get(path, _ABSENT)
        if before != after:
            is_unsafe = re.fullmatch(_SHAPE_THE_ANSWER, path[-1], re.IGNORECASE)
            untested = "the agent may not understand the answer without it" if is_unsafe else None
            edit = Edit(where=f"the setting {path[-1]}", before=_shown(before), after=_shown(after), untested=untested)
            yield edit, _setting_to(path, before)


def _shown(value: Any) -> str:
    return "" if value is _ABSENT else jsontext.canonical(value)


def _setting_to(path: tuple[str, ...], value: Any) -> Undo:
    def undo(prompt: Prompt) -> None:
        holder = prompt.body.setdefault(path[0], {}) if path[1:] else prompt.body
        if value is _ABSENT:
            del holder[path[-1]]
        else:
            holder[path[-1]] = value

    return undo


def _tool_edits(name: str, old: Tool | None, new: Tool | None) -> Iterator[tuple[Edit, Undo | None]]:
    where = f"the tool {name}"
    if old and new:
        yield from _rewordings(name, old.definition, new.definition, ())
        before, after = (jsontext.canonical(_unworded(tool.definition)) for tool in (old, new))
        if before != after:
            untested = "the agent may not take the arguments that the old one asks for"
            yield Edit(where=f"the schema of {name}", before=before, after=after, untested=untested), None
    elif old:
        yield Edit(where=where, before=_summary(name, old), after="", untested="the agent no longer has it"), None
    elif new:
        yield Edit(where=where, before="", after=_summary(name, new)), lambda prompt: _remove_tool(prompt, name)


def _summary(name: str, tool: Tool) -> str:
    description = tool.definition.get("description")
    return f"{name}: {description}" if description else name


def _is_wording(key: str, value: Any) -> bool:
    """An argument may also be called "description"."""
    return key == "description" and isinstance(value, str)


def _unworded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key: _unworded(item) for key, item in value.items() if not _is_wording(key, item) and key != "cache_control"
    }


def _rewordings(
    name: str, old: dict[str, Any], new: dict[str, Any], path: tuple[str, ...]
) -> Iterator[tuple[Edit, Undo | None]]:
    before, after = (side.get("description", "") for side in (old, new))
    if before != after and isinstance(before, str) and isinstance(after, str):

        def undo(prompt: Prompt) -> None:
            holder = prompt.tools[name].definition
            for key in path:
                holder = holder[key]
            holder["description"] = before

        where = f"the description of {path[-1]} in {name}" if path else f"the description of {name}"
        yield Edit(where=where, before=before, after=after), undo
    for key, inner in new.items():
        if isinstance(inner, dict) and isinstance(old.get(key), dict):
            yield from _rewordings(name, old[key], inner, (*path, key))


def _remove_tool(prompt: Prompt, name: str) -> None:
    _, entry, within = prompt.tools.pop(name)
    within[:] = [each for each in within if each is not entry]
    # Providers refuse an empty list of tools, and settings that are about none.
    for key in () if prompt.tools else ("tools", "tool_choice", "parallel_tool_calls", "toolConfig", "tool_config"):
        prompt.body.pop(key, None)
