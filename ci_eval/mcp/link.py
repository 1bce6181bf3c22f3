"""One client's messages with one server, whatever carries them. What is not changed passes on byte for byte."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

from ci_eval.errors import NoResponse
from ci_eval.formats.base import Json
from ci_eval.mcp import messages, tasks
from ci_eval.mcp.calls import Calls, Server
from ci_eval.mcp.messages import Packet, era_of, id_of, is_request, part
from ci_eval.model.record import ToolCall
from ci_eval.text import masking
from ci_eval.text.wording import quote

# An older server may ignore the first, and the others last as long as they like.
_MAY_STAY_OPEN = "server/discover", "subscriptions/listen", "tasks/result"
_MOST_PAGES = 1000


@dataclass
class _Request:
    message: Json
    call: ToolCall | None = None
    # Fakes' answers to the same batch, which go back with this one's.
    held: list[Json] = field(default_factory=list)
    is_ours: bool = False
    response: Json | None = None

    def __str__(self) -> str:
        name = part(self.message, "params").get("name")
        return f"the call to {name}" if self.message["method"] == "tools/call" else str(self.message["method"])


class Link:
    def __init__(self, server: Server, calls: Calls, seconds: float) -> None:
        """`seconds` limits the wait for an answer to a request of our own."""
        self.server, self.calls, self.seconds = server, calls, seconds
        # The server has given the client a result.
        self.is_reached = False
        self.has_left = self.has_cancelled = False
        # Why the server is of no use for the rest of this turn.
        self.failure: str | None = None
        self.era: Json = {}
        # What the server answered to an `initialize` of our own.
        self.version: str | None = None
        self._open: dict[str, _Request] = {}
        # How many of the client's packets have arrived, and are not yet among the open requests.
        self._arriving = 0
        self._changed, self._listing = threading.Condition(), threading.Lock()

    def send(self, message: Json, seconds: float) -> None:
        """One of our own."""
        raise NotImplementedError

    def start_in(self, folder: str | None) -> None:
        """If it is ours to start."""

    def give_up(self, what: str) -> None:
        """The server has failed. `what` is the rest of a sentence."""
        self.fail(what)

    def close(self) -> None:
        self.has_left = True

    def hang_up(self) -> None:
        """Where we are the client."""
        self.close()

    def from_client(self, data: bytes) -> tuple[bytes, bytes]:
        """What to pass on, and what to answer at once. Either may be empty."""
        with self._changed:
            self._arriving += 1
        try:
            return self._divided(data)
        finally:
            with self._changed:
                self._arriving -= 1
                self._changed.notify_all()

    def _divided(self, data: bytes) -> tuple[bytes, bytes]:
        try:
            packet = messages.parse(data)
        except ValueError as error:
            # The server might read a call in it.
            words = f"The agent sent the MCP server {quote(self.server.name)} something that is no JSON-RPC: {error}"
            self.calls.fail(words)
            return b"", messages.encoded(messages.error_for({}, words, messages.PARSE_ERROR))
        passed, answers, requests = [], [], []
        for message in packet.messages:
            call, answer = self._take(message)
            if not answer:
                passed.append(message)
            if is_request(message) and answer:
                answers.append(answer)
            elif is_request(message):
                requests.append(_Request(message, call))
        if requests:
            requests[0].held, answers = answers, []
        with self._changed:
            self._open |= {id_of(request.message): request for request in requests}
        self.note_cancellations(packet)
        onward = data if len(passed) == len(packet.messages) else Packet(passed, packet.is_batch).encoded()
        return onward, Packet(answers, packet.is_batch).encoded()

    def note_cancellations(self, packet: Packet) -> None:
        """A server should not answer a request that is cancelled, and the client ignores an answer that still comes."""
        notices = (message for message in packet.messages if message.get("method") == "notifications/cancelled")
        with self._changed:
            for id in (id_of({"id": part(notice, "params").get("requestId")}) for notice in notices):
                # The client still waits for the answers that are held.
                if (request := self._open.get(id)) and not request.held:
                    del self._open[id]
                    self.has_cancelled = True
                    if request.call:
                        self.calls.note_cancelled(request.call)
            self._changed.notify_all()

    def _take(self, message: Json) -> tuple[ToolCall | None, Json | None]:
        """The call that it makes, and the answer if the server is not to get it."""
        method, params = message.get("method", ""), part(message, "params")
        call, result = None, None
        if is_request(message):
            self.era = era_of(message)
        if method == "tools/call" and not (call := tasks.resumed(self.server, params)):
            self.list_tools(self.seconds)
            call, result = self.calls.add(self.server, str(params.get("name")), params.get("arguments") or {})
            result = result and tasks.as_asked(self.server, message, result)
        elif method.startswith("tasks/"):
            result = tasks.answer_for_fake(self.server, message)
        if result:
            return call, messages.result_for(message, result)
        return call, messages.error_for(message, self.failure) if self.failure else None

    def from_server(self, data: bytes) -> bytes:
        """What to pass on. Raises ValueError if it is no JSON-RPC."""
        packet, passed, answered = messages.parse(data), [], []
        with self._changed:
            for message in packet.messages:
                request = None if "method" in message else self._open.pop(id_of(message), None)
                if request:
                    request.response = message
                    self._note_answer(request, message)
                    answered.append(request.call)
                elif message.get("method") == "notifications/tools/list_changed":
                    self.server.is_listed = False
                elif message.get("method", "").startswith("notifications/tasks"):
                    tasks.note_state(self.server, part(message, "params"))
                if not request:
                    passed.append(message)
                elif not request.is_ours:
                    passed += [message, *request.held]
            self._changed.notify_all()
        for call in filter(None, answered):
            self.calls.tell_of(call, has_ended=True)
        return data if passed == packet.messages else Packet(passed, packet.is_batch or len(passed) > 1).encoded()

    def _note_answer(self, request: _Request, response: Json) -> None:
        server, method, result = self.server, request.message["method"], part(response, "result")
        self.is_reached |= "result" in response
        about = part(result, "serverInfo") or part(part(result, "_meta"), f"{messages.META_PREFIX}serverInfo")
        if isinstance(about.get("name"), str):
            server.prefixes.add(about["name"])
        if request.call:
            tasks.note_answer(server, request.call, response)
        elif method == "tools/list" and isinstance(result.get("tools"), list):
            listed = (tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str))
            server.tools = server.tools | {tool["name"]: tool for tool in listed}
            server.is_listed = not result.get("nextCursor")
        elif method == "tasks/result":
            tasks.note_result(server, request.message, response)
        elif method.startswith("tasks/"):
            tasks.note_state(server, result)

    def ask(self, method: str, params: Json, seconds: float) -> Json:
        """The response to a request of our own, which the client never sees. Raises NoResponse."""
        params = params | {"_meta": self.era} if self.era else params
        message = {"jsonrpc": "2.0", "id": f"ci-eval-{uuid4().hex}", "method": method, "params": params}
        if not self.failure:
            with self._changed:
                self._open[id_of(message)] = request = _Request(message, is_ours=True)
            # A server that has stopped reading, or that trickles, would hold this thread beyond the time.
            threading.Thread(target=self.send, args=[message, seconds], daemon=True).start()
            with self._changed:
                self._changed.wait_for(lambda: request.response or self.failure, seconds)
            if request.response:
                return request.response
            self.give_up(f"did not answer {request} within {seconds:.3g} s")
        raise NoResponse(self.failure)

    def greet(self, params: Json) -> bool:
        """Whether the server accepts an `initialize`. Raises NoResponse."""
        self.era = {}
        result = part(self.ask("initialize", params, self.seconds), "result")
        if is_accepted := bool(result):
            self.version = result.get("protocolVersion")
            self.send({"jsonrpc": "2.0", "method": "notifications/initialized"}, self.seconds)
        return is_accepted

    def list_tools(self, seconds: float) -> None:
        """A client need not ask, and we must know which tools we stand in front of, and their schemas."""
        params: Json = {}
        with self._listing, suppress(NoResponse):
            for _ in range(0 if self.server.is_listed else _MOST_PAGES):
                if not (cursor := part(self.ask("tools/list", params, seconds), "result").get("nextCursor")):
                    self.server.is_listed = True
                    break
                params = {"cursor": cursor}

    def awaited_in(self, sent: bytes) -> list[Json]:
        """The requests in it that have no answer yet."""
        requests = filter(is_request, messages.parse(sent).messages) if sent and self._open else ()
        return [request for request in requests if id_of(request) in self._open]

    def unanswered(self, seconds: float | None = 0) -> str | None:
        """The first request that is still open after that wait."""

        def first() -> str | None:
            return next((str(r) for r in self._open.values() if r.message["method"] not in _MAY_STAY_OPEN), None)

        with self._changed:
            self._changed.wait_for(lambda: not first() and not self._arriving, seconds)
            return first()

    def fail(self, what: str, last_output: str = "") -> list[Json]:
        """Make it the trial's error. Gives the answers that the client still waits for."""
        with self._changed:
            if not self.failure:
                self.failure = masking.mask(f"The MCP server {quote(self.server.name)} {what}. {last_output}".strip())
                self.calls.fail(self.failure)
            requests, self._open = [r for r in self._open.values() if not r.is_ours], {}
            self._changed.notify_all()
            return [each for r in requests for each in (messages.error_for(r.message, self.failure), *r.held)]
