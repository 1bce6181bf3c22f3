"""An agent behind an HTTP endpoint."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

from ci_eval.errors import CannotGate, NoResponse, Unreadable
from ci_eval.formats.draft import Draft
from ci_eval.formats.framing import Stream, objects
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import ANY, TEXT, Invalid, map_of
from ci_eval.syntax.templates import Escape, Fill, as_typed, compile_template
from ci_eval.targets.base import ENVELOPE, Brief, Connection, Dialogue, Place, Target
from ci_eval.targets.remote import URL, failure_of, post
from ci_eval.text import jsontext
from ci_eval.text.masking import shown_url
from ci_eval.text.wording import suggest

if TYPE_CHECKING:
    from ci_eval.system.web import Response

_PRINTABLE = "".join(map(chr, range(32, 127)))


def _source(name: str) -> Fill:
    path = Lookup(name)
    if path.first not in ENVELOPE:
        raise Invalid(f"unknown placeholder {{{{ {name} }}}}. {suggest(path.first, ENVELOPE)}")

    def get(envelope: dict[str, Any]) -> Any:
        try:
            return path.pick(envelope)
        except LookupError:
            raise NoResponse(f"The target uses {{{{ {name} }}}}, and this case has no such value.") from None

    return get


def _template(node: Any, escape: Escape | None = None) -> Fill:
    return compile_template(node, _source, lambda keys: escape) or (lambda envelope: node)


def _in_url(text: str) -> str:
    return quote(text, safe="")


class Http(Target):
    """A URL that takes a JSON POST, and answers with JSON, text or server-sent events."""

    kind = "http"
    value: Annotated[Fill, URL.then(lambda url: _template(url, _in_url))]
    headers: Annotated[dict[str, Fill], map_of(TEXT.then(_template)), "Request headers."] = {}
    body: Annotated[Fill | None, ANY.then(_template), "By default {input, messages, session_id, context}."] = None
    session_id: Annotated[Lookup | None, PATH, "Where the response holds the session id, if the server issues it."] = (
        None
    )
    wait_for: Annotated[str | None, URL, "A URL that must answer before the first call."] = None

    def open(self, place: Place) -> Connection:
        if self.wait_for:
            _wait_for(self.wait_for, place.timeout)
        return _Endpoint(self)


def _wait_for(url: str, seconds: float) -> None:
    from ci_eval.system import web

    deadline = time.monotonic() + seconds
    while True:
        with web.new_session() as client:
            response = web.fetch(client, "GET", url, seconds=min(5, seconds))
        if 0 < response.status < 500:
            return
        if time.monotonic() > deadline:
            cause = response.failure or f"HTTP {response.status}"
            raise CannotGate(f"{shown_url(url)} was not up within {seconds:g} s: {cause}")
        time.sleep(0.1)


class _Endpoint(Connection):
    target: Http

    def trial(self, brief: Brief) -> Dialogue:
        return _Requests(self.target, brief)


class _Requests(Dialogue):
    target: Http

    def __init__(self, target: Http, brief: Brief) -> None:
        from ci_eval.system import web

        super().__init__(target, brief)
        # A client for each trial, so that no cookie outlives it.
        self._client = web.new_session()
        self._issued_id: Any = None

    def respond(self, input: Any) -> Draft:
        target = self.target
        envelope = self.envelope() | ({"session_id": self._issued_id} if target.session_id else {})
        url = target.value(envelope)
        headers = {name: quote(as_typed(fill(envelope)).strip(), _PRINTABLE) for name, fill in target.headers.items()}
        body = target.body(envelope) if target.body else envelope
        response = post(self._client, url, headers, body, self.brief.timeout)
        # After any other failure, the agent may have acted.
        if failure := failure_of(response, url, is_outage=response.unsent or response.status in (429, 503)):
            return self._after_failure(failure, response)
        value = target.reading.decode(response.text, response.media_type)
        draft = self.read(value)
        if target.session_id:
            holders = objects(value) if isinstance(value, Stream) else [jsontext.opened(value)]
            issued = (found for holder in holders for found in target.session_id.find(holder) if found is not None)
            self._issued_id = next(issued, self._issued_id)
            if self._issued_id is None:
                draft.crash(NoResponse(f"`session_id: {target.session_id.text}` finds nothing in the response."))
        return draft

    def _after_failure(self, failure: NoResponse, response: "Response") -> Draft:
        if response.status // 100 == 2:
            return self.broke_off(failure, response.text, response.media_type)
        # The body of an HTTP error is no reply, but it may show what the agent had said and done.
        with suppress(Unreadable):
            if isinstance(value := self.target.reading.decode(response.text, response.media_type), dict | list):
                return Draft(self.read(value).events).crash(failure)
        return Draft().crash(failure)

    def close(self) -> None:
        self._client.close()
