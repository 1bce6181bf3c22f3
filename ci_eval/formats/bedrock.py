"""Bedrock Converse, whose blocks have no type: the key is the type."""

from ci_eval.formats.base import Json
from ci_eval.formats.transcript import Format, Transcript

_SILENT = {"image", "document", "video", "audio", "cachePoint", "guardContent", "searchResult"}


def response(value: Json, into: Transcript) -> bool:
    if "stream" in value and "ResponseMetadata" in value:
        into.lose("A ConverseStream cannot be read. Call converse instead.")
        return True
    if "stopReason" not in value or not isinstance(value.get("output"), dict):
        return False
    into.step()
    into.blocks(value["output"].get("message", {}).get("content"))
    into.end_of_response(value, "stopReason")
    into.spent(value.get("usage"))
    return True


def block(value: Json, into: Transcript) -> bool:
    if len(value) != 1:
        return False
    if use := value.get("toolUse"):
        into.call(use.get("name"), use.get("input"), use.get("toolUseId"))
    elif result := value.get("toolResult"):
        content = result.get("content") or []
        content = content[0]["json"] if len(content) == 1 and "json" in content[0] else content
        into.result(result.get("toolUseId"), content, failed=result.get("status") == "error")
    elif "reasoningContent" in value:
        into.thought(value["reasoningContent"])
    elif cited := value.get("citationsContent"):
        into.blocks(cited.get("content"))
    else:
        return value.keys() <= _SILENT
    return True


FORMAT = Format(response=response, block=block)
