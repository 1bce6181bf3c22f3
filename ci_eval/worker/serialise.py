"""From what a Python agent returns to JSON. SDK objects are known by their attributes, so none is imported."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Set
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NOT_TEXT = " bytes that are not text)"


def _has(value: object, *names: str) -> bool:
    return all(hasattr(type(value), name) or name in getattr(value, "__dict__", ()) for name in names)


def _item(item: Any) -> dict[str, Any]:
    origin = getattr(getattr(item, "tool_origin", None), "type", None)
    output = getattr(item, "output", None)
    return {"type": item.type, "raw_item": item.raw_item, "output": output, "tool_origin": {"type": origin}}


def tokens(usage: Any) -> dict[str, int]:
    details = getattr(usage, "input_tokens_details", None)
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": getattr(details, "cached_tokens", 0) or getattr(usage, "cache_read_tokens", 0),
        "cache_write_tokens": getattr(details or usage, "cache_write_tokens", 0),
    }


def convert(value: Any) -> Any:
    """One step towards JSON. Raises TypeError for an object that has no data to give."""
    if _has(value, "new_items", "final_output"):  # OpenAI Agents SDK
        return {
            "final_output": value.final_output,
            "answered_by": getattr(getattr(value, "last_agent", None), "name", None),
            "new_items": [_item(item) for item in value.new_items],
            "interruptions": [_item(item) for item in getattr(value, "interruptions", [])],
            "context_wrapper": {"usage": tokens(value.context_wrapper.usage)},
        }
    if _has(value, "output", "new_messages"):  # pydantic-ai
        usage = value.usage if hasattr(value.usage, "input_tokens") else value.usage()
        return {"output": value.output, "messages": value.new_messages(), "usage": tokens(usage)}
    if _has(value, "value", "interrupts"):  # LangGraph, with version="v2"
        state = value.value if isinstance(value.value, Mapping) else convert(value.value)
        return {**state, "__interrupt__": list(value.interrupts)}
    if _has(value, "model_dump"):
        return _model(value)
    if _has(value, "__dataclass_fields__"):
        return {name: getattr(value, name, None) for name in value.__dataclass_fields__}
    if _has(value, "__struct_fields__"):
        return {name: getattr(value, name) for name in value.__struct_fields__}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set) or type(value).__name__ == "deque":
        return list(value)
    if isinstance(value, (bytes, bytearray)):
        return value.decode() if is_text(value) else f"({len(value)}{_NOT_TEXT}"
    if "enum" in sys.modules and isinstance(value, sys.modules["enum"].Enum):
        return value.value
    for method in "isoformat", "tolist", "to_dict", "dict":
        if _has(value, method):
            return getattr(value, method)()
    if type(value).__name__ in ("Decimal", "UUID", "PosixPath", "WindowsPath"):
        return str(value)
    if type(value).__name__ == "SimpleNamespace":
        return vars(value)
    raise TypeError(f"it returned a {type(value).__name__}, which has no JSON form. Return text, a dict or a response.")


def is_text(data: bytes | bytearray, encoding: str = "utf-8") -> bool:
    with suppress(UnicodeError):
        return "\0" not in data.decode(encoding)
    return False


def holds_bytes(text: str) -> bool:
    """Whether a part of this text stands for bytes that are none."""
    return _NOT_TEXT in text


def _model(value: Any) -> Any:
    # A state's messages are declared as their base class, and a dump by declared type would lose their calls.
    if isinstance(getattr(value, "messages", None), list):
        return dict(value)
    try:
        # For these SDKs, what was set is what the server sent.
        as_sent = type(value).__module__.partition(".")[0] in ("openai", "anthropic")
        with suppress(ValueError):  # It holds an object of the user's own.
            # So that a time is spelled as pydantic writes it, which is what its users expect.
            return value.model_dump(mode="json", warnings=False, exclude_unset=as_sent)
        return value.model_dump(warnings=False, exclude_unset=as_sent)
    except TypeError:
        return value.model_dump()


def _convert_or_describe(value: Any) -> Any:
    try:
        return convert(value)
    except TypeError:
        return str(value)


_ENCODER = json.JSONEncoder(default=_convert_or_describe)


def nested_to_json(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except TypeError:  # The encoder has no hook for keys.
        return _ENCODER.encode(_with_text_keys(value))


def _with_text_keys(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [_with_text_keys(item) for item in value]
    if not isinstance(value, dict):
        return _with_text_keys(_convert_or_describe(value))
    converted = {}
    for key, item in value.items():
        name = _with_text_keys(key)
        name = name if isinstance(name, str) else json.dumps(name, ensure_ascii=False)
        # Two keys may read the same.
        while name in converted:
            name += " "
        converted[name] = _with_text_keys(item)
    return converted


def to_json(value: Any) -> str:
    """Only the outermost object must have a JSON form: its repr would pass every check that forbids something."""
    if value is not None and not isinstance(value, (str, dict, list, tuple, int, float)):
        value = convert(value)
    return nested_to_json(value)


def observation_to_json(observation: dict[str, Any]) -> str:
    try:
        return to_json(observation)
    except Exception as error:  # such as arguments that contain themselves
        reason = (
            f"A tool call or a model's message could not be written as JSON ({type(error).__name__}). "
            "Give tools plain data as arguments and results."
        )
        return to_json({"kind": "gap", "about": ["calls"], "reason": reason})
