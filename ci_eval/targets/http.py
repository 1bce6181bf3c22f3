"""An agent behind an HTTP endpoint."""

import re
import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from ci_eval.errors import NoResponse, RunError, Unreadable
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.framing import Stream, objects
from ci_eval.model.record import NOT_TEXT
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import ANY, TEXT, Invalid, choice, map_of
from ci_eval.syntax.templates import Escape, Fill, as_typed, compile_template
from ci_eval.targets.base import Connection, Env, Session, Target
from ci_eval.targets.context import ENVELOPE, Environment, Message, TrialContext
from ci_eval.targets.mcp_servers import COMMAND_WITH_PLACEHOLDERS, McpServers
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.observers.known import open_observers
from ci_eval.targets.observers.model_traffic import Observe
from ci_eval.targets.processes.pool import Lease, Pool
from ci_eval.targets.remote import URL, failure_of, post
from ci_eval.text import jsontext
from ci_eval.text.masking import shown_url
from ci_eval.text.wording import suggest
from ci_eval.worker.clock import Clock
from ci_eval.worker.serialise import is_text

if TYPE_CHECKING:
    from ci_eval.system.web import Response
    from ci_eval.targets.processes.servers import Server

_PRINTABLE = "".join(map(chr, range(32, 127)))


_PORT = r"\{\{\s*port\s*\}\}"
_NAMES = (*ENVELOPE, "port")


class _Template:
    def __init__(self, node: Any, escape: Escape | None = None) -> None:
        self.node, self.uses_port, self.uses_messages = node, False, False
        self._fill = compile_template(node, self._source, lambda keys: escape)

    def fill(self, envelope: dict[str, Any]) -> Any:
        try:
            return self._fill(envelope) if self._fill else self.node
        except Invalid as error:
            raise NoResponse(f"The request cannot be made: {error.problems[0]}.") from None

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
    protocol: Annotated[str | None, choice("ai-sdk"), "With ai-sdk, it posts as the AI SDK's useChat does."] = None
    wait_for: Annotated[str | None, URL, "A URL that must answer before the first call."] = None
    start: Annotated[list[str], COMMAND_WITH_PLACEHOLDERS, "The command that runs the server, on {{ port }}."] = []
    env: Env = {}
    observe: Observe = False
    mcp: McpServers = {}

    def validate(self) -> None:
        super().validate()
        if self.protocol and self.body and not isinstance(self.body.node, dict):
            raise Invalid("with `protocol`, `body` gives keys to add to the request")
        templates = self.value, self.body, *self.headers.values()
        if not self.start:
            if needy := self.given.keys() & {"observe", "env", "mcp"}:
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

    def open(self, environment: Environment) -> Connection:
        if self.start:
            return _OwnEndpoint(self, environment)
        deadline = time.monotonic() + environment.timeout
        while self.wait_for and (cause := _why_down(self.wait_for, min(5, environment.timeout))):
            if time.monotonic() > deadline:
                raise RunError(f"{shown_url(self.wait_for)} was not up within {environment.timeout:g} s: {cause}")
            time.sleep(0.1)
        return _Endpoint(self)


def _why_down(url: str, seconds: float) -> str | None:
    from ci_eval.system import web

    with web.new_session() as client:
        response = web.fetch(client, "GET", url, seconds=seconds)
    return None if 0 < response.status < 500 else response.failure or f"HTTP {response.status}"


class _Endpoint(Connection):
    target: Http

    def session(self, trial: TrialContext) -> Session:
        return _Requests(self.target)


class _OwnEndpoint(Connection):
    target: Http

    def __init__(self, target: Http, environment: Environment) -> None:
        from ci_eval.targets.processes.servers import server_pool

        super().__init__(target)
        new_observers = open_observers(target.given, environment, self.closing)
        environment = environment._replace(variables=target.variables(environment))
        self.new_pool = partial(
            server_pool, target.recipe, self._is_ready, environment, new_observers, target.fixed_port
        )
        self.pool = self.new_pool()
        # Each has the one server of a trial that has a folder.
        self.trials_pools: set[Pool[Server]] = set()
        self.closing.callback(self._close_pools)
        try:
            self.pool.give_back(self.pool.take())
        except BaseException as error:
            self.close()
            raise (RunError(str(error)) if isinstance(error, NoResponse) else error) from None

    def _close_pools(self) -> None:
        for pool in self.pool, *self.trials_pools.copy():
            pool.close()

    def _is_ready(self, port: int) -> bool:
        return not (self.target.wait_for and _why_down(_with_port(self.target.wait_for, port), 5))

    def session(self, trial: TrialContext) -> Session:
        return _OwnRequests(self)


class _Requests(Session):
    target: Http

    def __init__(self, target: Http) -> None:
        from ci_eval.formats.vercel_chat import UiChat
        from ci_eval.system import web

        super().__init__(target)
        # A client for each trial, so that no cookie outlives it.
        self._client = web.new_session()
        self._issued_id: Any = None
        self._chat = UiChat() if target.protocol else None

    def respond(self, message: Message) -> Evidence:
        return self._read_response(message, *self._post(message))

    def _post(self, message: Message, **placeholders: Any) -> tuple["Response", str]:
        target = self.target
        keys = [key for key in ENVELOPE if key != "messages" or not target.body or target.body.uses_messages]
        envelope = message.envelope(keys) | ({"session_id": self._issued_id} if target.session_id else {})
        posted = self._chat and self._chat.request(message.input, message.trial.session_id, message.trial.context)
        values = envelope | placeholders | (posted or {})
        url = target.value.fill(values)
        headers = {name: quote(as_typed(t.fill(values)).strip(), _PRINTABLE) for name, t in target.headers.items()}
        fields = target.body.fill(values) if target.body else posted or envelope
        body = jsontext.dump(posted | fields if posted else fields).encode()
        return post(self._client, url, headers, body, message.trial.timeout), url

    def _read_response(self, message: Message, response: "Response", url: str) -> Evidence:
        target = self.target
        # After any other failure, the agent may have acted.
        if failure := failure_of(response, url, is_outage=response.unsent or response.status in (429, 503)):
            return self._after_failure(message, failure, response)
        value = target.reading.decode(response.text, response.media_type)
        value = self._chat.take(value) if self._chat else value
        gaps = [] if is_text(response.body, response.encoding) else [NOT_TEXT]
        evidence = self.read(message, value).with_gaps(*gaps)
        if target.session_id:
            holders = objects(value) if isinstance(value, Stream) else [jsontext.opened(value)]
            issued = (found for holder in holders for found in target.session_id.find(holder) if found is not None)
            self._issued_id = next(issued, self._issued_id)
            if self._issued_id is None:
                return evidence.crashed(
                    NoResponse(f"`session_id: {target.session_id.text}` finds nothing in the response.")
                )
        return evidence

    def _after_failure(self, message: Message, failure: NoResponse, response: "Response") -> Evidence:
        if response.status // 100 == 2:
            return self.broke_off(message, failure, response.text, response.media_type)
        # The body of an HTTP error is no reply, but it may show what the agent had said and done.
        with suppress(Unreadable):
            if isinstance(value := self.target.reading.decode(response.text, response.media_type), dict | list):
                return Evidence(self.read(message, value).events).crashed(failure)
        return Evidence().crashed(failure)

    def close(self) -> None:
        self._client.close()


def _minds_late_work(trial: TrialContext) -> bool:
    """A late call to a faked tool must not meet a case that lets the real one run."""
    return trial.minds_late_work or bool(trial.fakes)


class _OwnRequests(_Requests):
    """To a server that this trial has to itself."""

    takes_folder = True

    def __init__(self, endpoint: _OwnEndpoint) -> None:
        super().__init__(endpoint.target)
        self._endpoint, self._lease, self._closing = endpoint, Lease(endpoint.pool), ExitStack()

    def move_to(self, folder: str) -> None:
        """A process cannot be moved, so the trial gets a new one."""
        if self.target.fixed_port:
            # Holding the only server gives this trial its turn at the port.
            self._closing.callback(self._lease.close)
            self._lease.process.is_reusable = False
            self._lease.process.stop()
        self._endpoint.trials_pools.add(pool := self._endpoint.new_pool(folder))
        self._closing.callback(self._endpoint.trials_pools.discard, pool)
        self._closing.callback(pool.close)
        self._lease = Lease(pool)
        pool.give_back(pool.take())

    def prepare(self, message: Message) -> Observers:
        observers = self._lease.process.observers
        if _minds_late_work(message.trial):
            observers.wait_until_quiet(message.trial.timeout)
        observers.move_to(message.folder)
        return observers

    def respond(self, message: Message) -> Evidence:
        server, started = self._lease.process, Clock.now()
        response, url = self._post(message, port=server.port)
        # One that did not finish its answer may still be at work on it.
        server.is_reusable &= not response.failure
        if (response.unsent or response.lost) and server.has_died():
            return self._after_failure(message, server.failure(server.ending()), response)
        seconds = Clock.now() - started
        if _minds_late_work(message.trial) and server.is_reusable:
            server.observers.wait_until_quiet(message.trial.timeout - seconds)
        return replace(self._read_response(message, response, url), log=server.take_log(), seconds=seconds)

    def close(self) -> None:
        super().close()
        self._lease.close()
        self._closing.close()
