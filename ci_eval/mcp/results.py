"""A tool's result: reading a server's, and writing a fake's."""

from typing import Any

from ci_eval.formats.base import Json, error_text
from ci_eval.mcp.messages import part
from ci_eval.text import jsontext
from ci_eval.text.wording import clip


def outcome_of(response: Json) -> tuple[Any, str | None]:
    """The result as a check sees it, or the error."""
    result = part(response, "result")
    if response.get("error") is not None:
        return None, error_text(response["error"])
    return (None, error_text(result)) if result.get("isError") else (_value_of(result), None)


def _value_of(result: Json) -> Any:
    text, structured = _text_of(result), result.get("structuredContent")
    # Servers put a value that is no object under one key.
    if isinstance(structured, dict) and (list(structured) == ["result"] or list(structured.values()) == [text]):
        return next(iter(structured.values()))
    if structured is not None:
        return structured
    return result.get("content") if text is None else text


def _text_of(result: Json) -> str | None:
    """If its content is nothing but text."""
    if not isinstance(blocks := result.get("content"), list):
        return None
    texts: list[Any] = [block.get("text") if isinstance(block, dict) else None for block in blocks]
    return "\n".join(texts) if all(isinstance(text, str) for text in texts) else None


def text_for_model(result: Json) -> str:
    """A message of the role `tool` holds only text."""
    blocks = result["content"] if isinstance(result.get("content"), list) else []
    texts = [_block_as_text(block) for block in blocks if isinstance(block, dict)]
    return "\n".join(texts) or jsontext.as_text(result.get("structuredContent", ""))


def _block_as_text(block: Json) -> str:
    text = block.get("text", part(block, "resource").get("text"))
    return text if isinstance(text, str) else f"[{block.get('type')} {block.get('uri') or block.get('mimeType', '')}]"


def failure(words: str) -> Json:
    return {"content": [{"type": "text", "text": words}], "isError": True}


def refusal_of(arguments: Any, tool: Json) -> Json | None:
    """As a fake's answer. Servers convert values of the wrong type, but none makes up a missing one."""
    required, given = part(tool, "inputSchema").get("required"), arguments if isinstance(arguments, dict) else {}
    missing = [key for key in required if isinstance(key, str) and key not in given] if type(required) is list else []
    return {"raises": f"Missing required arguments: {', '.join(missing)}"} if missing else None


def result_of_fake(value: Any, schema: Json) -> Json:
    """Raises ValueError if the tool's `outputSchema` allows no form of the value, since clients would refuse it."""
    if _is_whole_result(value):
        if not schema or value.get("isError"):
            return dict(value)
        return {**value, "structuredContent": _fitted(value.get("structuredContent", _text_of(value)), schema)}
    result = {"content": [{"type": "text", "text": jsontext.as_text(value)}], "isError": False}
    if schema:
        return result | {"structuredContent": _fitted(value, schema)}
    return result | {"structuredContent": value} if isinstance(value, dict) else result


def _is_whole_result(value: Any) -> bool:
    if not isinstance(value, dict) or value.keys() - {"content", "structuredContent", "isError", "_meta"}:
        return False
    blocks = value.get("content")
    return isinstance(blocks, list) and all(isinstance(block, dict) and "type" in block for block in blocks)


def _fitted(value: Any, schema: Json) -> Any:
    import jsonschema
    import referencing

    forms = [value, jsontext.opened(value)]
    try:
        keys = schema.get("required") or list(part(schema, "properties"))
        forms += [{keys[0]: form} for form in (*forms, jsontext.as_text(value))] if len(keys) == 1 else []
        kind: Any = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        # This registry fetches nothing.
        validator = kind(schema, registry=referencing.Registry())
        errors = [jsonschema.exceptions.best_match(validator.iter_errors(form)) for form in forms]
    except Exception:  # The schema is at fault, which is for the client to say.
        return value
    if None in errors:
        return forms[errors.index(None)]
    raise ValueError(f"at {errors[0].json_path}: {clip(errors[0].message)}")
