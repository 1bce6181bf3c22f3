"""Messages and tools in the form of OpenAI's Chat Completions."""

from __future__ import annotations

import json

from ci_eval.worker.refusal import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TEXT_TYPES = "text", "input_text", "output_text"
# Each type of part, with the keys of which one holds its content.
_PART_KEYS = {
    "text": ("text",),
    "input_text": ("text",),
    "image_url": ("image_url",),
    "input_image": ("image_url", "file_id"),
    "image": ("source", "url", "base64"),
    "input_audio": ("input_audio",),
    "file": ("file", "mediaType", "base64"),
    "input_file": ("file_data", "file_id", "file_url"),
}
_FORM = "Write the history as messages of OpenAI's Chat Completions."


def is_messages(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(m, dict) and "role" in m for m in value)


def is_history(value: Any) -> bool:
    """Whether an input is a list of messages that ends with the user's."""
    return is_messages(value) and bool(value) and value[-1]["role"] == "user" and "content" in value[-1]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def has_parts(content: Any) -> bool:
    return isinstance(content, list) and all(isinstance(p, dict) and ("type" in p or "text" in p) for p in content)


def is_parts(value: Any) -> bool:
    """Whether an input is one message in parts, such as text and a picture, and not just any JSON."""
    return has_parts(value) and bool(value) and all(_is_part(part) for part in value)


def _is_part(part: dict[str, Any]) -> bool:
    kind = part.get("type")
    keys = _PART_KEYS.get(kind, ()) if isinstance(kind, str) else ()
    return any(key in part for key in keys)


def as_content(input: Any) -> Any:
    """What a user's message holds, for an input that is not itself a list of messages."""
    return input if is_parts(input) else as_text(input)


def is_text(part: dict[str, Any]) -> bool:
    return part.get("type", "text") in TEXT_TYPES and isinstance(part.get("text"), str)


def text_in(content: Any) -> str:
    """A message's words, without its pictures and other parts."""
    if has_parts(content):
        return "".join(part["text"] for part in content if is_text(part))
    return "" if content is None else as_text(content)


def only_text(content: Any) -> str:
    """Refuses a part that would be lost, since the agent would then be tested on another conversation."""
    for part in content if has_parts(content) else ():
        if not is_text(part):
            raise Refused(f'the history has a part of the type "{part.get("type")}", which cannot be sent. {_FORM}')
    return text_in(content)


def image_in(part: dict[str, Any]) -> str | None:
    """Its URL, if the part is a picture."""
    image = part.get("image_url")
    return image.get("url") if isinstance(image, dict) else image


def calls_in(message: dict[str, Any]) -> list[tuple[str, str, str]]:
    """The id, the name and the arguments of each."""
    try:
        calls = [(call["id"], call["function"]) for call in message.get("tool_calls") or ()]
        return [(id, function["name"], as_text(function.get("arguments") or {})) for id, function in calls]
    except (KeyError, TypeError):
        raise Refused(f"a call in the history needs an `id`, and a `function` with a `name`. {_FORM}") from None


def call_names(history: list[dict[str, Any]]) -> dict[str, str]:
    """The name of each call, by its id. Refuses a result that answers none of them."""
    names = {id: name for message in history for id, name, _ in calls_in(message)}
    if any(message["role"] == "tool" and message.get("tool_call_id") not in names for message in history):
        raise Refused(f"a tool message in the history has no `tool_call_id` that a call has. {_FORM}")
    return names


def copied(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For an agent, which may change them. Most hold only text, and need no deep copy."""
    return [
        message.copy() if len(message) == 2 and type(message.get("content")) is str else json.loads(json.dumps(message))
        for message in messages
    ]


def argument_names(schema: Any) -> list[str] | None:
    """Those of a tool with this JSON Schema, if they are all that it takes."""
    is_closed = isinstance(schema, dict) and not schema.get("additionalProperties")
    return list(schema["properties"]) if is_closed and isinstance(schema.get("properties"), dict) else None
