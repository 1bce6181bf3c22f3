"""An agent behind an HTTP endpoint."""

import time
from typing import Annotated, Any
from urllib.parse import quote

from ci_eval.errors import CannotGate, NoResponse, Unreadable
from ci_eval.formats.events import Stream, objects
from ci_eval.model.run import Run, crash
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import ANY, TEXT, Invalid, map_of
from ci_eval.syntax.templates import Escape, Fill, as_typed, compile_template
from ci_eval.targets.base import ENVELOPE, Place, Session
from ci_eval.targets.remote import URL, Remote, failure_of
from ci_eval.text import jsontext
from ci_eval.text.wording import suggest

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


class Http(Remote):
    """A URL that takes a JSON POST, and answers with JSON, text or server-sent events."""

    kind = "http"
    value: Annotated[Fill, URL.then(lambda url: _template(url, _in_url))]
    headers: Annotated[dict[str, Fill], map_of(TEXT.then(_template)), "Request headers."] = {}
    body: Annotated[Fill | None, ANY.then(_template), "By default {input, messages, session_id, context}."] = None
    session_id: Annotated[Lookup | None, PATH, "Where the response holds the session id, if the server issues it."] = (
        None
    )
    wait_for: Annotated[str | None, URL, "A URL that must answer before the first call."] = None

    def start(self, place: Place) -> None:
        from ci_eval.system import web

        deadline = time.monotonic() + place.timeout
        while self.wait_for:
            with web.new_session() as client:
                response = web.fetch(client, "GET", self.wait_for, seconds=min(5, place.timeout))
            if 0 < response.status < 500:
                return
            if time.monotonic() > deadline:
                cause = response.failure or f"HTTP {response.status}"
                raise CannotGate(f"{web.shown(self.wait_for)} was not up within {place.timeout:g} s: {cause}")
            time.sleep(0.1)

    def begin(self, session: Session) -> None:
        from ci_eval.system import web

        # A client for each trial, so that no cookie outlives it.
        session.state = {"client": web.new_session(), "issued": None}

    def respond(self, session: Session) -> Run:
        envelope = session.envelope() | ({"session_id": session.state["issued"]} if self.session_id else {})
        url = self.value(envelope)
        headers = {name: quote(as_typed(fill(envelope)).strip(), _PRINTABLE) for name, fill in self.headers.items()}
        body = self.body(envelope) if self.body else envelope
        response = self.post(session.state["client"], url, headers, body, time.monotonic() + session.timeout)
        if failure := failure_of(response, url):
            # The part that arrived may show a forbidden call or text. The body of an HTTP error is no reply.
            run, began_reply = crash(failure), response.status // 100 == 2 and bool(response.body)
            try:
                part = self.read(self.decode(response.text, response.media_type), session.sent)
                run.tool_calls, run.reply = part.tool_calls, part.reply if began_reply else ""
            except Unreadable:
                if began_reply:
                    run.unread = True
            return run
        value = self.decode(response.text, response.media_type)
        run = self.read(value, session.sent)
        if self.session_id:
            holders = objects(value) if isinstance(value, Stream) else [jsontext.opened(value)]
            issued = (found for holder in holders for found in self.session_id.find(holder) if found is not None)
            session.state["issued"] = next(issued, session.state["issued"])
            if session.state["issued"] is None:
                run.status, run.crashed = "error", True
                run.error = f"`session_id: {self.session_id.text}` finds nothing in the response."
        return run

    def end(self, session: Session) -> None:
        session.state["client"].close()
