"""The parts of a request that the agent wrote, in Chat Completions, Responses, Anthropic's Messages and Gemini."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ci_eval.text import jsontext

MODEL_IN_URL = r"(?<=/models/)[^/:?]+|(?<=/deployments/)[^/:?]+"
_SYSTEM_KEYS = "system", "instructions", "systemInstruction", "system_instruction"
_HISTORY_KEYS = "messages", "input", "contents"
_SETTINGS_KEYS = "generationConfig", "generation_config"
_DECLARATIONS_KEYS = "functionDeclarations", "function_declarations"
# These refer to what the provider holds, or only route the request.
_NO_SETTINGS = {"model", "tools", "previous_response_id", "conversation", "cachedContent", "container"}
_NO_SETTINGS |= {"user", "metadata", "prompt_cache_key", "safety_identifier", "client_metadata", "labels"}
_TEXT_KEYS = "content", "text", "output", "parts", "result"


class Place(NamedTuple):
    """Where a value stands, and the list from which its holder can be taken out."""

    holder: dict[str, Any]
    key: str
    within: list[Any] | None = None


class Section(NamedTuple):
    """Texts that are compared as one, with those of the baseline that have the same section."""

    where: str
    # The arguments of the call that they follow, or the number of the user's turn.
    which: str = ""


SYSTEM, OPENING = Section("the system prompt"), Section("the first message")
LATER = "a later message"


class Prompt:
    """It refers into `body`, so that an edit can be undone there."""

    def __init__(self, url: str, body: dict[str, Any]) -> None:
        self.url, self.body = url, body
        self.sections: dict[Section, list[Place]] = {SYSTEM: []}
        for key in _SYSTEM_KEYS:
            self.sections[SYSTEM] += _texts(Place(body, key))
        self._read_history()
        self.tools = dict(_tools(body.get("tools")))

    @property
    def api(self) -> str:
        """Its address, without the model."""
        return re.sub(MODEL_IN_URL, "MODEL", self.url.partition("?")[0])

    @property
    def model(self) -> str:
        in_url = re.search(MODEL_IN_URL, self.url)
        return in_url[0] if in_url else jsontext.as_text(self.body.get("model", ""))

    @property
    def settings(self) -> dict[tuple[str, ...], Any]:
        """By their paths in the body."""
        found: dict[tuple[str, ...], Any] = {}
        for key, value in self.body.items():
            if key in _SETTINGS_KEYS and isinstance(value, dict):
                found |= {(key, inner): each for inner, each in value.items()}
            elif key not in {*_NO_SETTINGS, *_SYSTEM_KEYS, *_HISTORY_KEYS}:
                found[key,] = value
        return found

    def lines(self, section: Section) -> tuple[str, ...]:
        return tuple(line for holder, key, _ in self.sections.get(section, ()) for line in holder[key].split("\n"))

    def _read_history(self) -> None:
        key = next((key for key in _HISTORY_KEYS if key in self.body), "")
        history = self.body.get(key)
        section = Section(LATER) if self.body.get("previous_response_id") else OPENING
        if not isinstance(history, list):
            self.sections[section] = list(_texts(Place(self.body, key)))
            return
        calls: dict[str, tuple[str, str]] = {}
        for item in filter(_is_object, history):
            role = item.get("role") or ("user" if str(item.get("type")).endswith("_output") else None)
            if role in ("system", "developer"):
                self.sections[SYSTEM] += _texts_of(item, history)
            elif role in ("user", "tool") or (key == "contents" and role is None):
                section = self._read_message(item, history, section, calls)
            else:
                calls |= dict(_calls(item))
                section = Section(LATER, str(sum(each.where == LATER for each in self.sections)))

    def _read_message(
        self, message: dict[str, Any], history: list[Any], section: Section, calls: dict[str, tuple[str, str]]
    ) -> Section:
        """Gives the section of what follows. A skill's text may follow the result of the call that loaded it."""
        parts = message.get("content", message.get("parts"))
        within = parts if isinstance(parts, list) and not _result_id(message) else history
        for part in [message] if within is history else filter(_is_object, within):
            response = part.get("functionResponse")
            if id := _result_id(part):
                name, arguments = calls.get(id, ("a tool", ""))
                result = response.get("response") if isinstance(response, dict) else part
                self.sections[Section(f"the result of {name}", arguments)] = list(_texts_of(result, None))
                section = Section(f"the message after {name}", arguments)
            else:
                self.sections.setdefault(section, []).extend(_texts_of(part, within))
        return section


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _texts(place: Place) -> Iterator[Place]:
    value = place.holder.get(place.key)
    if isinstance(value, str):
        yield place
    for part in value if isinstance(value, list) else [value]:
        yield from _texts_of(part, value if isinstance(value, list) else None)


def _texts_of(holder: Any, within: list[Any] | None) -> Iterator[Place]:
    for key in _TEXT_KEYS if isinstance(holder, dict) else ():
        yield from _texts(Place(holder, key, within))


def _result_id(part: dict[str, Any]) -> str | None:
    response = part.get("functionResponse")
    id = part.get("tool_call_id") or part.get("tool_use_id") or part.get("call_id")
    return str(response.get("name")) if isinstance(response, dict) else id and str(id)


def _calls(item: dict[str, Any]) -> Iterator[tuple[str, tuple[str, str]]]:
    """From what a result refers to, which in Gemini is the name, to the call's name and arguments."""
    lists = (item.get(key) for key in ("tool_calls", "content", "parts"))
    for part in filter(_is_object, [item, *(part for each in lists if isinstance(each, list) for part in each)]):
        call = part.get("function") or part.get("functionCall") or part
        if isinstance(call, dict) and isinstance(name := call.get("name"), str):
            arguments = jsontext.opened(call.get("arguments") or call.get("input") or call.get("args") or {})
            id = name if "functionCall" in part else part.get("call_id") or part.get("id")
            yield str(id), (name, jsontext.dump(arguments))


class Tool(NamedTuple):
    definition: dict[str, Any]
    # What stands for it in a list of tools, and that list.
    entry: dict[str, Any]
    within: list[Any]


def _tools(entries: Any) -> Iterator[tuple[str, Tool]]:
    for entry in filter(_is_object, entries) if isinstance(entries, list) else ():
        if key := next((key for key in _DECLARATIONS_KEYS if key in entry), None):
            yield from _tools(entry[key])
            continue
        inner = entry.get("function") or entry.get("custom")
        definition = inner if isinstance(inner, dict) else entry
        # A provider's own tool may have no name.
        name = definition.get("name") or entry.get("type") or next(iter(entry), "")
        yield str(name), Tool(definition, entry, entries)
