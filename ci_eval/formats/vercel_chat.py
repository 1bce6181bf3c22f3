"""The messages that the Vercel AI SDK's `useChat` keeps in a browser, and posts whole at each turn."""

import mimetypes
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

from ci_eval.errors import NoResponse
from ci_eval.formats.base import Json, StreamEvent, parse_arguments
from ci_eval.formats.framing import Stream, objects
from ci_eval.formats.vercel import STATES
from ci_eval.worker import history
from ci_eval.worker.refusal import Refused

_TOOL_KEYS = "input", "output", "errorText", "providerExecuted", "title", "toolMetadata", "preliminary"
_APPROVAL_KEYS = {
    "approvalId": "id",
    "approvalDescriptor": "descriptor",
    **{key: key for key in ("approved", "inputSchemaInput", "isAutomatic", "signature")},
}
_WHOLE_PARTS = "file", "reasoning-file", "source-url", "source-document", "custom", "steering-message"


class UiChat:
    """One trial's conversation."""

    def __init__(self) -> None:
        self._messages: list[Json] = []
        # The calls that this turn approves, denies or gives the result of.
        self._answered: list[Json] = []

    def request(self, input: Any, session_id: str, context: Any) -> Json:
        """The body for this turn. Raises NoResponse if the input cannot be sent."""
        parts = self._messages[-1]["parts"] if self._messages else []
        self._answered = [part for part in parts if part.get("state") == "approval-requested"]
        for part in self._answered:
            part.update(state="approval-responded", approval=part["approval"] | {"approved": input is True})
        in_browser = _for_the_browser(parts)
        for part in in_browser:
            part.update(state="output-available", output=input)
        self._answered += in_browser
        body = {"id": session_id, "messages": self._messages, "trigger": "submit-message"}
        body |= {} if context is None else {"context": context}
        if in_browser or (self._answered and isinstance(input, bool)):
            return body | {"messageId": self._messages[-1]["id"]}
        try:
            given = input if input and history.is_messages(input) else [_from_user(input)]
            for message in _ui_messages(given):
                self._messages.append({"id": f"{session_id}-{len(self._messages)}"} | message)
        except Refused as error:
            raise NoResponse(f"The input cannot be sent: {error}") from None
        return body

    def take(self, response: Any) -> Any:
        """Adds the answer to the messages. Gives it after the calls that waited, whose names it does not repeat."""
        if self._messages[-1]["role"] != "assistant":
            self._messages.append({"id": f"{self._messages[-1]['id']}-answer", "role": "assistant", "parts": []})
        if not isinstance(response, Stream):
            if not isinstance(response, str):
                raise NoResponse("With `protocol: ai-sdk`, the route must answer with a UI message stream or text.")
            self._messages[-1]["parts"] += [{"type": "step-start"}, _text(response) | {"state": "done"}]
            return response
        whole = Stream([*(event for part in self._answered for event in _events_of(part)), *response])
        whole.is_cut = response.is_cut
        answer = _Answer(self._messages[-1])
        for event in objects(response):
            answer.add(event)
        # Such a call has not run, and waits for the user as one that needs approval does.
        for part in _for_the_browser(self._messages[-1]["parts"]):
            whole.append(StreamEvent("", {"type": "tool-approval-request", "toolCallId": part["toolCallId"]}))
        return whole


def _for_the_browser(parts: list[Json]) -> list[Json]:
    """The calls of the last step that the route left open, as it does for a tool with no `execute`."""
    last_step = takewhile(lambda part: part["type"] != "step-start", reversed(parts))
    return [part for part in last_step if part.get("state") == "input-available" and not part.get("providerExecuted")]


def _events_of(part: Json) -> list[StreamEvent]:
    name = part.get("toolName") or part["type"].removeprefix("tool-")
    events = [{"type": "tool-input-available", "toolName": name, "input": part.get("input")}]
    if part["state"] == "output-available":
        events.append({"type": "tool-output-available", "output": part["output"]})
    elif not part["approval"]["approved"]:
        events.append({"type": "tool-output-denied"})
    return [StreamEvent("", event | {"toolCallId": part["toolCallId"]}) for event in events]


class _Answer:
    """The assistant's message, as a stream builds it."""

    def __init__(self, message: Json) -> None:
        self._message, self._parts = message, message["parts"]
        self._open_texts: dict[tuple[str, str], Json] = {}

    def add(self, event: Json) -> None:
        kind = str(event.get("type"))
        if isinstance(metadata := event.get("messageMetadata"), dict):
            self._message["metadata"] = self._message.get("metadata", {}) | metadata
        if kind == "start" and event.get("messageId"):
            self._message["id"] = event["messageId"]
        elif kind == "start-step":
            self._parts.append({"type": "step-start"})
        elif kind == "reset-step":
            del self._parts[self._start_of_step() :]
        elif kind in _WHOLE_PARTS:
            self._parts.append(event)
        elif kind.startswith(("text-", "reasoning-")):
            self._add_text(kind, event)
        elif kind.startswith("tool-"):
            self._add_to_call(kind, event)
        elif kind.startswith("data-") and not event.get("transient"):
            same = (p for p in self._parts if event.get("id") and (p["type"], p.get("id")) == (kind, event["id"]))
            (next(same, None) or self._new({})).update(event)

    def _new(self, part: Json) -> Json:
        self._parts.append(part)
        return part

    def _start_of_step(self) -> int:
        return max((place + 1 for place, part in enumerate(self._parts) if part["type"] == "step-start"), default=0)

    def _add_text(self, kind: str, event: Json) -> None:
        name, _, stage = kind.partition("-")
        key = name, str(event.get("id"))
        if stage == "start" or key not in self._open_texts:
            id = {"id": event["id"]} if name == "reasoning" and "id" in event else {}
            self._open_texts[key] = self._new({"type": name, "text": "", "state": "streaming"} | id)
        part = self._open_texts[key]
        part["text"] += str(event.get("delta", ""))
        part |= _only(event, "providerMetadata", "citations") | ({"state": "done"} if stage == "end" else {})

    def _add_to_call(self, kind: str, event: Json) -> None:
        if not (part := self._call_for(kind, event)):
            return
        if part.pop("preliminary", None):
            part.pop("output", None)
        part.update(_only(event, *_TOOL_KEYS), state=STATES.get(kind, part["state"]))
        if "providerMetadata" in event:
            side = "result" if part["state"].startswith("output-") else "call"
            part[f"{side}ProviderMetadata"] = event["providerMetadata"]
        if kind.startswith("tool-approval-"):
            keys = _APPROVAL_KEYS | {"reason": "requestReason" if kind.endswith("request") else "reason"}
            part["approval"] = part.get("approval", {}) | {keys[key]: event[key] for key in keys if key in event}

    def _call_for(self, kind: str, event: Json) -> Json | None:
        if kind == "tool-approval-response":
            return next((p for p in self._parts if p.get("approval", {}).get("id") == event.get("approvalId")), None)
        id, is_input = event.get("toolCallId"), kind.startswith("tool-input-")
        # A later step may use an id again.
        parts = self._parts[self._start_of_step() if is_input else 0 :]
        found = next((part for part in reversed(parts) if id and part.get("toolCallId") == id), None)
        if found or not (is_input and id):
            return found
        name = event.get("toolName")
        named = {"type": "dynamic-tool", "toolName": name} if event.get("dynamic") else {"type": f"tool-{name}"}
        return self._new(named | {"toolCallId": id, "state": "input-streaming"})


def _only(event: Json, *keys: str) -> Json:
    return {key: event[key] for key in keys if key in event}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _from_user(input: Any) -> Json:
    is_message = isinstance(input, dict) and "role" in input and "parts" in input
    return input if is_message else {"role": "user", "content": history.as_content(input)}


def _ui_messages(messages: list[Json]) -> list[Json]:
    """From those of Chat Completions. One that has `parts` is already in the SDK's own form. Raises Refused."""
    history.call_names(messages)
    found: list[Json] = []
    calls: dict[str, Json] = {}
    for message in messages:
        role, content = message["role"], message.get("content", "")
        if isinstance(message.get("parts"), list):
            found.append(message | {"parts": [dict(part) for part in message["parts"]]})
        elif role == "tool":
            output = history.only_text(content)
            calls.get(message["tool_call_id"], {}).update(state="output-available", output=output)
        elif role == "user":
            parts = list(map(_ui_part, content)) if history.has_parts(content) else [_text(history.text_in(content))]
            found.append({"role": role, "parts": parts})
        else:
            parts = [_text(text)] if (text := history.only_text(content)) else []
            for id, name, arguments in history.calls_in(message):
                call = {"toolCallId": id, "state": "input-available", "input": parse_arguments(arguments)}
                calls[id] = {"type": f"tool-{name}"} | call
                parts.append(calls[id])
            found.append({"role": role if role == "assistant" else "system", "parts": parts})
    return found


def _ui_part(part: Json) -> Json:
    if part.get("type") == "file" and "mediaType" in part:
        return part
    file = part["file"] if isinstance(part.get("file"), dict) else {}
    if not (url := history.image_in(part) or file.get("file_data")):
        return _text(history.only_text([part]))
    media_type = url[5:].partition(";")[0] if url.startswith("data:") else mimetypes.guess_type(urlsplit(url).path)[0]
    return {"type": "file", "mediaType": media_type or "image/*", "url": url} | _only(file, "filename")
