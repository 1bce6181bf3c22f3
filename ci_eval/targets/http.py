"""An agent behind an HTTP endpoint."""

import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote, urlsplit

from ci_eval.errors import NoResponse, RunError, Unreadable
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.framing import Stream, objects
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import ANY, COMMAND, TEXT, Invalid, map_of
from ci_eval.syntax.templates import Escape, Fill, as_typed, compile_template
from ci_eval.targets.base import ENVELOPE, Connection, Env, Environment, Session, Target, TrialContext
from ci_eval.targets.observing import Observe, open_proxy
from ci_eval.targets.remote import URL, failure_of, post
from ci_eval.text import jsontext
from ci_eval.text.masking import shown_url
from ci_eval.text.wording import suggest

if TYPE_CHECKING:
    from ci_eval.system.web import Response
    from ci_eval.targets.processes.servers import Server

_PRINTABLE = "".join(map(chr, range(32, 127)))


_PORT = r"\{\{\s*port\s*\}\}"
_NAMES = (*ENVELOPE, "port")


class _Template:
    def __init__(self, node: Any, escape: Escape | None = None) -> None:
        self.node, self.uses_port, self.uses_messages = node, False, False
        self.fill: Fill = compile_template(node, self._source, lambda keys: escape) or (lambda envelope: node)

    def _source(self, name: str) -> Fill:
        path = Lookup(name)
        if path.first not in _NAMES:
            raise Invalid(f"unknown placeholder {{{{ {name} }}}}. {suggest(path.first, _NAMES)}")
        self.uses_port |= path.first == "port"
        self.uses_messages |= path.first == "messages"

        def get(envelope: dict[str, Any]) -> Any:
            try:
                return path.pick(envelope)
            except LookupError:
                raise NoResponse(f"The target uses {{{{ {name} }}}}, and this case has no such value.") from None

        return get


def _with_port(text: str, port: int | str) -> str:
    return re.sub(_PORT, str(port), text)


def _read_start(node: Any) -> Any:
    # The spaces inside the placeholder must not split it.
    return COMMAND.read(_with_port(node, "{{port}}") if isinstance(node, str) else node)


def _in_url(text: str) -> str:
    return quote(text, safe="")


class Http(Target):
    """A URL that takes a JSON POST, and answers with JSON, text or server-sent events."""

    kind = "http"
    value: Annotated[_Template, URL.then(lambda url: _Template(url, _in_url))]
    headers: Annotated[dict[str, _Template], map_of(TEXT.then(_Template)), "Request headers."] = {}
    body: Annotated[_Template | None, ANY.then(_Template), "By default {input, messages, session_id, context}."] = None
    session_id: Annotated[Lookup | None, PATH, "Where the response holds the session id, if the server issues it."] = (
        None
    )
    wait_for: Annotated[str | None, URL, "A URL that must answer before the first call."] = None
    start: Annotated[
        list[str], COMMAND._replace(read=_read_start), "The command that runs the server, on {{ port }}."
    ] = []
    env: Env = {}
    observe: Observe = {}

    def validate(self) -> None:
        super().validate()
        templates = self.value, self.body, *self.headers.values()
        if not self.start:
            if needy := self.given.keys() & {"observe", "env"}:
                raise Invalid(f"`{min(needy)}` needs `start`, since only a server that ci-eval starts gets variables")
            if any(part and part.uses_port for part in templates) or re.search(_PORT, self.wait_for or ""):
                raise Invalid("{{ port }} needs `start`, the command that runs the server")
        elif self.value.uses_port != any(re.search(_PORT, text) for text in (*self.start, *self.env.values())):
            raise Invalid("write {{ port }} both in the URL and in `start` or `env`")
        elif not self.value.uses_port and not self.fixed_port:
            raise Invalid("with `start`, the URL needs a port. Write {{ port }} there, and in `start` or `env`.")

    @property
    def fixed_port(self) -> int | None:
        with suppress(ValueError):
            return urlsplit(str(self.value.node)).port
        return None

    def recipe(self, port: int) -> tuple[list[str], dict[str, str]]:
        variables = {name: _with_port(value, port) for name, value in self.env.items() if re.search(_PORT, value)}
        return [_with_port(word, port) for word in self.start], variables

    def open(self, place: Environment) -> Connection:
        if self.start:
            return _OwnEndpoint(self, place)
        deadline = time.monotonic() + place.timeout
        while self.wait_for and (cause := _why_down(self.wait_for, min(5, place.timeout))):
            if time.monotonic() > deadline:
                raise RunError(f"{shown_url(self.wait_for)} was not up within {place.timeout:g} s: {cause}")
            time.sleep(0.1)
        return _Endpoint(self)


def _why_down(url: str, seconds: float) -> str | None:
    from ci_eval.system import web

    with web.new_session() as client:
        response = web.fetch(client, "GET", url, seconds=seconds)
    return None if 0 < response.status < 500 else response.failure or f"HTTP {response.status}"


class _Endpoint(Connection):
    target: Http

    def trial(self, brief: TrialContext) -> Session:
        return _Requests(self.target, brief)


class _OwnEndpoint(Connection):
    target: Http

    def __init__(self, target: Http, place: Environment) -> None:
        from ci_eval.targets.processes.servers import Servers

        super().__init__(target)
        self._proxy = open_proxy(target.observe, place.timeout)
        place = place._replace(environment=target.environment(place))
        self.servers = Servers(target.recipe, self._is_ready, place, self._proxy, target.fixed_port)
        try:
            self.servers.give_back(self.servers.take())
        except BaseException as error:
            self.close()
            raise (RunError(str(error)) if isinstance(error, NoResponse) else error) from None

    def _is_ready(self, port: int) -> bool:
        return not (self.target.wait_for and _why_down(_with_port(self.target.wait_for, port), 5))

    def trial(self, brief: TrialContext) -> Session:
        return _OwnRequests(self, brief)

    def close(self) -> None:
        super().close()
        self.servers.close()
        if self._proxy:
            self._proxy.close()


class _Requests(Session):
    target: Http

    def __init__(self, target: Http, brief: TrialContext) -> None:
        from ci_eval.system import web

        super().__init__(target, brief)
        # A client for each trial, so that no cookie outlives it.
        self._client = web.new_session()
        self._issued_id: Any = None

    def respond(self, input: Any) -> Evidence:
        return self._read_response(*self._post())

    def _post(self, **placeholders: Any) -> tuple["Response", str]:
        target = self.target
        keys = [key for key in ENVELOPE if key != "messages" or not target.body or target.body.uses_messages]
        envelope = self.envelope(keys) | ({"session_id": self._issued_id} if target.session_id else {})
        values = envelope | placeholders
        url = target.value.fill(values)
        headers = {name: quote(as_typed(t.fill(values)).strip(), _PRINTABLE) for name, t in target.headers.items()}
        body = jsontext.dump(target.body.fill(values) if target.body else envelope).encode()
        return post(self._client, url, headers, body, self.brief.timeout), url

    def _read_response(self, response: "Response", url: str) -> Evidence:
        target = self.target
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

    def _after_failure(self, failure: NoResponse, response: "Response") -> Evidence:
        if response.status // 100 == 2:
            return self.broke_off(failure, response.text, response.media_type)
        # The body of an HTTP error is no reply, but it may show what the agent had said and done.
        with suppress(Unreadable):
            if isinstance(value := self.target.reading.decode(response.text, response.media_type), dict | list):
                return Evidence(self.read(value).events).crash(failure)
        return Evidence().crash(failure)

    def close(self) -> None:
        self._client.close()


class _OwnRequests(_Requests):
    """To a server that this trial has to itself."""

    def __init__(self, endpoint: _OwnEndpoint, brief: TrialContext) -> None:
        super().__init__(endpoint.target, brief)
        self._servers, self._is_sound = endpoint.servers, True
        self._server: Server | None = None

    def prepare(self) -> None:
        self._server = self._server or self._servers.take()
        self.route = self._server.route

    def respond(self, input: Any) -> Evidence:
        server = self._server
        assert server
        response, url = self._post(port=server.port)
        self._is_sound &= not response.failure
        for observation in server.calls.take():
            self.inbox.deliver(observation)
        if (response.unsent or response.lost) and server.has_died():
            return self._after_failure(server.failure(server.ending()), response)
        draft = self._read_response(response, url)
        draft.log = server.take_log()
        return draft

    def close(self) -> None:
        super().close()
        if self._server:
            self._servers.give_back(self._server, is_sound=self._is_sound)
