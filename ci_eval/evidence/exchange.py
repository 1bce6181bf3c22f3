"""One request to a model's provider, and its response."""

import base64
import re
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ci_eval import limits
from ci_eval.errors import CapReached, Outage, Unreadable
from ci_eval.formats import endings
from ci_eval.formats.base import read_offer
from ci_eval.formats.evidence import Evidence, ModelRequest
from ci_eval.formats.framing import Stream, error_in
from ci_eval.formats.reading import Reading, Turn
from ci_eval.formats.usage import Charge, read_input_charge, summed
from ci_eval.model.answers import Answer
from ci_eval.model.record import Offer
from ci_eval.system.hints import wait_asked
from ci_eval.text import jsontext
from ci_eval.text.masking import shown_url
from ci_eval.text.wording import clip
from ci_eval.worker.outages import is_refusal

if TYPE_CHECKING:
    from ci_eval.system.web import Response

GENERATES = r"(/chat/completions|/responses|/messages|:(streamG|g)enerateContent)/?$"
_FREE = (
    r"(?i)(/moderations|count_?tokens|/input_tokens|/models(/[^/:]*)?|/v1/?)$"
    r"|^(/upload|/openai)?(/v\d\w*)?/(files|uploads|vector_stores|conversations|traces)\b"
    r"|^/api/(hello|event_logging)|/cachedContents/"
)
# These are billed, and cannot ask for a tool. What any other path answers, we cannot tell.
_NO_CALLS = (
    r"(?i)(/embeddings|:(batch)?embedContents?|/cachedContents)$"
    r"|^(/openai(/deployments/[^/]+)?)?(/v\d\w*)?/(audio|images)\b"
)
# These leave nothing at the provider, so they reach the model only through a later request.
_LOOKUP = r"(?i)(/embeddings|:(batch)?embedContents?|/moderations|count_?tokens|/input_tokens|/models(/[^/:]*)?)$"
# Telemetry and checks that the provider is there, which a client sends whenever it likes.
_ASIDE = r"^(/v\d\w*)?/traces\b|^/api/(hello|event_logging)"
_POLL = r"/responses/([^/]+)(/cancel)?$"


def is_lookup(method: str, path: str) -> bool:
    return method in ("GET", "POST") and bool(re.search(_LOOKUP, path))


class Exchange:
    def __init__(self, method: str, url: str, headers: Mapping[str, str], body: bytes = b"", below: str = "") -> None:
        """`below` is the part of the URL that the agent added to its provider's address."""
        self.method, self.url, self.body = method, url, body
        self._below = below.partition("?")[0]
        self.headers = headers
        self.status, self.seconds = 0, 0.0
        self.answer_headers: Mapping[str, str] = {}
        self.received = bytearray()
        self.ended = False
        # The longest wait for the response's next bytes.
        self.silence, self._last_heard = 0.0, time.monotonic()
        # Why the response did not arrive whole, and whether that is because the provider went away or was never there.
        self.failure: str | None = None
        self.is_lost = self.unreached = False
        self.is_reused = False
        # The agent had hung up before the answer began.
        self.is_abandoned = False
        # Why it was not sent.
        self.cap: CapReached | None = None

    def rewrite(self, url: str, request: dict[str, Any]) -> None:
        """Before it is sent."""
        self.url, self.body = url, jsontext.dump(request).encode()
        outdated = "content-encoding", "content-length"
        self.headers = {name: value for name, value in self.headers.items() if name.lower() not in outdated}
        self.request_text, self.request = self.body.decode(), request

    def receive(self, piece: bytes) -> None:
        now = time.monotonic()
        self.silence, self._last_heard = max(self.silence, now - self._last_heard), now
        if len(self.received) <= limits.RESPONSE_BYTES:
            self.received += piece

    def take(self, response: "Response", seconds: float) -> None:
        """The response to a request that we sent ourselves."""
        self.status, self.seconds, self.received = response.status, seconds, bytearray(response.text.encode())
        self.failure, self.ended = response.failure, not response.failure
        self.is_lost, self.unreached = response.unsent or response.lost, response.unsent

    def take_stored(self, answer: Answer) -> None:
        self.status, self.seconds, self.silence = answer.status, answer.seconds, answer.silence or 0.0
        self.received = bytearray(answer.body.encode())
        if answer.is_base64:
            with suppress(ValueError):
                self.received = bytearray(base64.b64decode(answer.body))
        self.answer_headers = {"content-type": answer.media_type} | answer.headers
        self.ended = self.is_reused = True

    def header(self, name: str) -> str:
        """One of the request's, by its name in lower case. Empty if it has none."""
        return next((value for written, value in self.headers.items() if written.lower() == name), "")

    @property
    def is_answered(self) -> bool:
        return self.status // 100 == 2

    @property
    def path(self) -> str:
        return self.url.partition("?")[0]

    @property
    def generates(self) -> bool:
        """Whether it asks a model for an answer that we can read."""
        return self.method == "POST" and bool(re.search(GENERATES, self.path))

    @property
    def compacts(self) -> bool:
        return self.method == "POST" and self.path.endswith("/responses/compact")

    @property
    def polled_id(self) -> str | None:
        """That of the background response that it asks after."""
        found = re.search(_POLL, self.path)
        return found[1] if found and self.method == ("POST" if found[2] else "GET") else None

    @property
    def is_free(self) -> bool:
        is_look = self.method in ("HEAD", "OPTIONS", "DELETE") or (self.method == "GET" and self._has_no_calls)
        return not self.generates and (is_look or bool(re.search(_FREE, self._below)))

    @property
    def is_aside(self) -> bool:
        """Whether it is no part of the agent's work, so that it is neither stored nor counted."""
        return self.method in ("HEAD", "OPTIONS") or bool(re.search(_ASIDE, self._below))

    @property
    def is_upload(self) -> bool:
        return self._below.startswith("/upload/") and "upload_id=" in self.url

    @property
    def is_harmless(self) -> bool:
        """Whether its answer cannot ask for a tool."""
        return self.is_free or (not self.generates and self._has_no_calls)

    @property
    def _has_no_calls(self) -> bool:
        return bool(re.search(_NO_CALLS, self._below))

    @property
    def media_type(self) -> str:
        return self.answer_headers.get("content-type", "application/json")

    @cached_property
    def request_text(self) -> str:
        return (_decoded(self.body, self.header("content-encoding")) or b"").decode(errors="replace")

    @cached_property
    def request(self) -> dict[str, Any]:
        value = jsontext.opened(self.request_text)
        return value if isinstance(value, dict) else {}

    @property
    def offered(self) -> Offer:
        return read_offer(self.request.get("tools") or self.request.get("functions"))

    # These are for a response that has ended, or that nobody waits for any longer.

    @cached_property
    def content(self) -> bytes | None:
        """None if it is too large, or compressed in a way that we cannot read."""
        return _decoded(bytes(self.received), self.answer_headers.get("content-encoding", ""))

    @cached_property
    def text(self) -> str | None:
        return None if self.content is None else self.content.decode(errors="replace")

    @cached_property
    def value(self) -> Any:
        try:
            return Reading().decode(self.text or "", self.media_type.partition(";")[0].strip().lower())
        except Unreadable:
            return None

    @cached_property
    def answer(self) -> Evidence | None:
        """What the model said and asked for."""
        return Turn().recognise(self.value) if self.is_answered else None

    @cached_property
    def charge(self) -> Charge | None:
        if self.is_free or not self.is_answered:
            return None
        if self.answer and not self.is_harmless:
            charge = summed(self.answer.charges)
        else:
            body = self.value if isinstance(self.value, dict) else {}
            charge = read_input_charge(body.get("usage") or body.get("usageMetadata"), body.get("model"))
        asked = self._asked_model
        return charge and charge._replace(asked=asked, models=charge.models or ((asked,) if asked else ()))

    @property
    def _asked_model(self) -> str | None:
        in_path = re.search(r"/(?:models|deployments)/([^/:]+)", self.path)
        model = self.request.get("model")
        return model if isinstance(model, str) else in_path[1] if in_path else None

    def as_request(self) -> ModelRequest:
        return ModelRequest(self.is_reused, self.seconds, self.charge)

    @property
    def is_whole(self) -> bool:
        answer = self.answer if self.ended else None
        return answer is not None and answer.status != "error" and not answer.gaps

    @property
    def is_storable(self) -> bool:
        is_queued = self.request.get("background") is True and not isinstance(self.value, Stream)
        if self.generates and not is_queued:
            return self.is_whole
        # That the provider has no such thing is an answer too.
        is_missing = self.method == "GET" and self.status in (404, 405)
        is_read = self.ended and self.content is not None
        return is_read and (is_missing or (self.is_answered and not any(_errors_in(self.value))))

    @property
    def outage(self) -> Outage | None:
        text = self.text or ""
        if self.status // 100 == 4 and is_refusal(self.status, text):
            return Outage(self.complaint, is_refusal=True)
        if self.is_answered:
            is_busy = any(map(endings.says_not_now, _errors_in(self.value))) or self._broke_off
        else:
            # A server may also refuse a malformed call of its model's with a 500.
            is_busy = endings.is_busy_status(self.status) and not endings.is_rejected_call(text)
        if not is_busy and not self.is_lost:
            return None
        return Outage(self.complaint, wait_asked(self.answer_headers, text), unreached=self.unreached)

    @property
    def _broke_off(self) -> bool:
        """Whether the provider itself ended an answer before the model had finished."""
        error = self.answer.error if self.generates and self.ended and self.answer else None
        is_cut = error == endings.CUT_OFF and isinstance(self.value, Stream)
        return is_cut or (endings.is_providers_stop(error or "") and not endings.is_rejected_call(self.text or ""))

    @property
    def complaint(self) -> str:
        """What went wrong with it."""
        text = clip((self.text or "").strip(), 1500)
        cause = f"failed: {self.failure}" if self.failure else f"gave HTTP {self.status}: {text}"
        return f"{self.method} {shown_url(self.url)} {cause}"


def _errors_in(value: Any) -> list[Any]:
    """Some gateways have sent their 200 before they learn of the error."""
    if isinstance(value, Stream):
        last = value[-1].data if value and isinstance(value[-1].data, dict) else {}
        return [*map(error_in, value), *_errors_in(last.get("response"))]
    if not isinstance(value, dict):
        return []
    holders = [value, *(value["choices"][:1] if isinstance(value.get("choices"), list) else ())]
    return [holder.get("error") for holder in holders if isinstance(holder, dict)]


def _decoded(data: bytes, encoding: str) -> bytes | None:
    if encoding.strip().lower() in ("gzip", "deflate"):
        try:
            data = zlib.decompressobj(wbits=47).decompress(data, limits.RESPONSE_BYTES + 1)
        except zlib.error:
            return None
    elif encoding.strip().lower() not in ("", "identity"):
        return None
    return data if len(data) <= limits.RESPONSE_BYTES else None
