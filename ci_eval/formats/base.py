"""The small conversions that every format needs."""

import re
from typing import Any, NamedTuple

from ci_eval.model.record import Offer
from ci_eval.text import jsontext
from ci_eval.worker.history import argument_names, is_parts, text_in

Json = dict[str, Any]


class StreamEvent(NamedTuple):
    """One event of a stream. Its data is parsed, if it is a JSON object."""

    name: str
    data: Any

    @property
    def is_unnamed(self) -> bool:
        return self.name in ("", "message")


def snake(key: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", key).lower()


def snake_fields(value: Json | None) -> Json:
    """The fields that are set, whether the wire's camelCase or an SDK's snake_case names them."""
    return {snake(key): item for key, item in (value or {}).items() if item is not None}


def parse_arguments(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return arguments
    return jsontext.opened(arguments) if arguments.strip() else {}


def error_text(error: Any) -> str:
    if isinstance(error, dict) and isinstance(error.get("message"), str):
        error = error["message"]
    elif isinstance(error, dict) and isinstance(error.get("content"), list):  # from an MCP server
        error = "".join(str(part.get("text", "")) for part in error["content"] if isinstance(part, dict)) or error
    return jsontext.as_text(error) if error and error is not True else "failed"


def user_texts(value: Any) -> list[str]:
    """The user messages that an input amounts to. An input may itself be a list of messages."""
    if isinstance(value, str):
        return [value]
    if is_parts(value):
        return [text_in(value)]
    texts = [text_in(m.get("content")) for m in messages_in(value) if m.get("role") == "user"]
    return texts or [jsontext.as_text(value)]


def messages_in(input: Any) -> list[Json]:
    messages = input.get("messages") if isinstance(input, dict) else input
    return [m for m in messages if isinstance(m, dict)] if isinstance(messages, list) else []


def read_offer(definitions: Any) -> Offer:
    """The tools in a list of definitions, as any provider writes them."""
    offer: Offer = {}
    for entry in definitions if isinstance(definitions, list) else ():
        fields = snake_fields(entry) if isinstance(entry, dict) else {}
        offer |= read_offer(fields.get("function_declarations"))
        for key in "function", "custom", "tool_spec":
            if isinstance(fields.get(key), dict):
                fields = snake_fields(fields[key])
        if isinstance(fields.get("name"), str):
            schema = fields.get("parameters") or fields.get("input_schema") or fields.get("parameters_json_schema")
            offer[fields["name"]] = argument_names(schema) or None
    return offer
