"""OpenAI Chat Completions, and the {role, content} message that most formats share."""

from collections import defaultdict
from typing import Any

from ci_eval.formats import endings
from ci_eval.formats.base import Json, StreamEvent
from ci_eval.formats.framing import DONE, objects
from ci_eval.formats.transcript import Format, Transcript
from ci_eval.text import jsontext

_KEYS = ("tool_calls", "function_call", "tool_call_id", "tool_name")
_ROLES = ("assistant", "model", "user", "tool", "function", "system", "developer")


def response(value: Json, into: Transcript) -> bool:
    choices = value.get("choices")
    if not (isinstance(choices, list) and choices and isinstance(choices[0], dict) and "message" in choices[0]):
        return False
    _assistant(choices[0]["message"], into)
    into.end_of_response(choices[0], "finish_reason", choices[0].get("error"))
    for other in choices[1:]:
        _note_other_choice(other["message"], other["message"].get("content"), into)
    into.spent(value.get("usage"), value.get("model"))
    return True


def _note_other_choice(message: Json, content: Any, into: Transcript) -> None:
    if calls_in(message):
        into.suspect("a further choice", None)
    if content:
        into.suspect("a further choice", jsontext.as_text(content))


def message(value: Json, into: Transcript) -> bool:
    role = value.get("role")
    if role not in _ROLES or not value.keys() & {"content", "parts", "refusal", *_KEYS}:
        return False
    content = _content(value)
    if role in ("assistant", "model"):
        _assistant(value, into)
        into.stop(value.get("finish_reason") or value.get("stop_reason"))
        return True
    if role == "user":
        into.user(content)
    elif role in ("tool", "function"):
        name = value.get("tool_name") or value.get("name")
        if value.get("tool_call_id") or name or not isinstance(content, list):
            into.result(value.get("tool_call_id"), content, failed=_has_failed(value), name=name)
        else:
            into.user(content)
    into.note_unknown_keys(value, _KEYS[2:])
    return True


def _has_failed(result: Json) -> bool | None:
    """The format has no mark for failure, but some frameworks add one."""
    if result.get("status") == "error" or result.get("is_error") is True:
        return True
    return False if result.get("status") == "success" or result.get("is_error") is False else None


def _content(value: Json) -> Any:
    return value.get("parts") or value.get("content")


def _reasoning(value: Json) -> Any:
    return value.get("reasoning_content") or value.get("reasoning") or value.get("thinking")


def _assistant(value: Json, into: Transcript) -> None:
    into.step(continues=value.get("type") == "message")
    into.thought(_reasoning(value))
    into.blocks(_content(value) or (value.get("audio") or {}).get("transcript"))
    if value.get("refusal"):
        into.refusal(value["refusal"])
    for call in calls_in(value):
        tool_call(call, into)
    into.note_unknown_keys(value, _KEYS)


def calls_in(value: Json) -> list[Json]:
    legacy = [{"function": value["function_call"]}] if value.get("function_call") else []
    return [*(value.get("tool_calls") or []), *legacy]


def tool_call(call: Json, into: Transcript) -> None:
    if custom := call.get("custom"):
        into.call(custom.get("name"), custom.get("input"), call.get("id"), free_text=True)
    else:
        function = call.get("function") or call
        into.call(function.get("name"), function.get("arguments", function.get("args")), call.get("id"))


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    if not any(
        isinstance(c.get("choices"), list) and c["choices"] and "delta" in c["choices"][0] for c in objects(events)
    ):
        return False
    # An agent may stream several completions, one after another.
    completions, others = [_Completion()], defaultdict[Any, _Completion](_Completion)
    for chunk in into.own_events(events, lambda data: "choices" in data or "usage" in data):
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            if choice.get("index"):
                others[choice["index"]].add(delta, None)
                continue
            opens = delta.get("role") and not choice.get("finish_reason") and not chunk.get("usage")
            if completions[-1].finish and (opens or delta.get("content") or calls_in(delta)):
                completions.append(_Completion())
            into.note_unknown_keys(delta, _KEYS)
            completions[-1].add(delta, choice.get("finish_reason"))
        completions[-1].usage = chunk.get("usage") or completions[-1].usage
        completions[-1].model = chunk.get("model") or completions[-1].model
    for completion in completions:
        completion.write(into)
    for other in others.values():
        _note_other_choice({"tool_calls": other.calls}, "".join(filter(None, other.content)), into)
    if not completions[-1].finish:
        if all(event.data != DONE for event in events):
            into.cut_off()
        into.gap(endings.NO_FINISH_REASON)
    return True


class _Completion:
    def __init__(self) -> None:
        self.content: list[Any] = []
        self.reasoning: list[Any] = []
        self.refusal: list[str] = []
        self.calls: list[Json] = []
        self.by_index: dict[Any, Json] = {}
        self.finish: str | None = None
        self.usage: Json | None = None
        self.model: str | None = None

    def add(self, delta: Json, finish: str | None) -> None:
        self.finish = finish or self.finish
        self.reasoning.append(_reasoning(delta))
        content = delta.get("content")
        self.content += content if isinstance(content, list) else [content]
        self.refusal.append(delta.get("refusal") or "")
        for fragment in calls_in(delta):
            call = self.by_index.get(fragment.get("index"))
            # Some servers give every call index 0, or none.
            if call is None or _starts_another(fragment, call):
                call = self.by_index[fragment.get("index")] = {"id": None, "name": "", "text": [], "custom": False}
                self.calls.append(call)
            part = fragment.get("function") or fragment.get("custom") or {}
            call["id"] = call["id"] or fragment.get("id")
            call["custom"] |= bool(fragment.get("custom"))
            if part.get("name") not in (None, call["name"]):
                call["name"] += part["name"]
            call["text"].append(part.get("arguments") or part.get("input") or "")

    def write(self, into: Transcript) -> None:
        into.step()
        for piece in filter(None, self.reasoning):
            into.thought(piece)
        into.blocks(self.content)
        if refusal := "".join(self.refusal):
            into.refusal(refusal)
        for call in self.calls:
            into.call(call["name"], "".join(call["text"]), call["id"], free_text=call["custom"])
        into.stop(self.finish)
        into.spent(self.usage, self.model)


def _starts_another(fragment: Json, call: Json) -> bool:
    if fragment.get("id") and call["id"] not in (None, fragment["id"]):
        return True
    # A name comes before its arguments, or is repeated with each piece of them.
    function = fragment.get("function") or {}
    if not (name := function.get("name")) or not call["name"]:
        return False
    earlier = "".join(call["text"]).strip()
    if name != call["name"]:
        return bool(earlier) or (fragment.get("index") is None and not call["id"])
    is_whole = earlier.endswith("}") and isinstance(jsontext.opened(earlier), dict)
    return is_whole and not fragment.get("id") and bool(function.get("arguments"))


FORMAT = Format(response=response, message=message, stream=stream)
