"""One request to a model's provider, and its response."""

import re
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ci_eval import limits
from ci_eval.errors import CapReached, Outage, Unreadable
from ci_eval.formats import endings
from ci_eval.formats.evidence import Evidence, ModelRequest
from ci_eval.formats.framing import Stream, error_in
from ci_eval.formats.reading import Reading, Turn
from ci_eval.model.answers import Answer
from ci_eval.system.hints import wait_asked
from ci_eval.text import jsontext
from ci_eval.text.masking import shown_url
from ci_eval.text.wording import clip

if TYPE_CHECKING:
    from ci_eval.system.web import Response

_GENERATES = r"(/chat/completions|/responses|/messages|:(streamG|g)enerateContent)/?$"
# These cannot ask for a tool. What any other path answers, we cannot tell.
_HARMLESS = (
    r"(?i)(/embeddings|:(batch)?embedContents?|/moderations|count_?tokens|/input_tokens|/models(/[^/:]*)?|/v1/?)$"
    r"|^(/upload)?(/v\d\w*)?/(audio|images|files|uploads|vector_stores|cachedContents|conversations|traces)\b"
    r"|^/api/(hello|event_logging)"
)


def narrowed_encodings(accepted: str) -> str:
    """Those that the agent accepts and we can read."""
    names = [name.strip() for name in accepted.split(",") if name.partition(";")[0].strip() in ("gzip", "deflate")]
    return ", ".join(names) or "identity"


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
        # Why the response did not arrive whole, and whether that is because the provider went away or was never there.
        self.failure: str | None = None
        self.is_lost = self.unreached = False
        self.is_reused = False
        # Why it was not sent.
        self.cap: CapReached | None = None

    def receive(self, piece: bytes) -> None:
        if len(self.received) <= limits.RESPONSE_BYTES:
            self.received += piece

    def take(self, response: "Response", seconds: float) -> None:
        """The response to a request that we sent ourselves."""
        self.status, self.seconds, self.received = response.status, seconds, bytearray(response.text.encode())
        self.failure, self.ended = response.failure, not response.failure
        self.is_lost, self.unreached = response.unsent or response.lost, response.unsent

    def take_stored(self, answer: Answer) -> None:
        self.status, self.seconds, self.received = 200, answer.seconds, bytearray(answer.body.encode())
        self.answer_headers, self.ended, self.is_reused = {"content-type": answer.media_type}, True, True

    @property
    def is_answered(self) -> bool:
        return self.status // 100 == 2

    @property
    def path(self) -> str:
        return self.url.partition("?")[0]

    @property
    def generates(self) -> bool:
        """Whether it asks a model for an answer that we can read."""
        return self.method == "POST" and bool(re.search(_GENERATES, self.path))

    @property
    def is_harmless(self) -> bool:
        return not self.generates and (self.method in ("HEAD", "OPTIONS") or bool(re.search(_HARMLESS, self._below)))

    @property
    def media_type(self) -> str:
        return self.answer_headers.get("content-type", "application/json")

    @cached_property
    def request_text(self) -> str:
        encoding = next((value for name, value in self.headers.items() if name.lower() == "content-encoding"), "")
        return _decoded(self.body, encoding) or ""

    @cached_property
    def request(self) -> dict[str, Any]:
        value = jsontext.opened(self.request_text)
        return value if isinstance(value, dict) else {}

    # These are for a response that has ended, or that nobody waits for any longer.

    @cached_property
    def text(self) -> str | None:
        """None if it is too large, or compressed in a way that we cannot read."""
        return _decoded(bytes(self.received), self.answer_headers.get("content-encoding", ""))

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

    def as_request(self) -> ModelRequest:
        return ModelRequest(self.is_reused, self.seconds, self.answer.usage if self.answer else None)

    @property
    def is_whole(self) -> bool:
        answer = self.answer if self.ended else None
        return answer is not None and answer.status != "error" and not answer.gaps

    @property
    def outage(self) -> Outage | None:
        text = self.text or ""
        if self.is_answered:
            is_busy = any(map(endings.says_not_now, _errors_in(self.value)))
        else:
            # A server may also refuse a malformed call of its model's with a 500.
            is_busy = endings.is_busy_status(self.status) and not endings.is_rejected_call(text)
        if not is_busy and not self.is_lost:
            return None
        return Outage(self.complaint, wait_asked(self.answer_headers, text), unreached=self.unreached)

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


def _decoded(data: bytes, encoding: str) -> str | None:
    if encoding.strip().lower() in ("gzip", "deflate"):
        try:
            data = zlib.decompressobj(wbits=47).decompress(data, limits.RESPONSE_BYTES + 1)
        except zlib.error:
            return None
    elif encoding.strip().lower() not in ("", "identity"):
        return None
    return data.decode(errors="replace") if len(data) <= limits.RESPONSE_BYTES else None
