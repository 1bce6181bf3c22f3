"""A prompt and tools, against an OpenAI-compatible endpoint."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import UNSET
from msgspec.structs import replace

from ci_eval import limits
from ci_eval.errors import NoResponse, Outage, RunError, Unreadable
from ci_eval.formats.base import read_offer
from ci_eval.formats.evidence import Evidence, ModelRequest
from ci_eval.formats.reading import Turn
from ci_eval.model.record import ToolCall
from ci_eval.syntax import context_keys
from ci_eval.syntax.options import Record, record_shape
from ci_eval.syntax.shapes import ANY, FILE, NAME, TEXT, Invalid, list_of, map_of, number
from ci_eval.system import files
from ci_eval.targets.base import Connection, Session, Target
from ci_eval.targets.context import Environment, Message, TrialContext
from ci_eval.targets.fakes import Fakes
from ci_eval.targets.mcp_servers import McpServers
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.remote import URL, failure_of, post
from ci_eval.text import credentials, jsontext, masking
from ci_eval.text.wording import quote, suggest
from ci_eval.worker.history import as_content, is_messages

if TYPE_CHECKING:
    from ci_eval.mcp.relay import Servers
    from ci_eval.targets.served_tools import ServedTools

_OPENAI = "https://api.openai.com/v1"


def _read_prompt(path: Path) -> str:
    try:
        return files.read_text(path)
    except RunError as error:
        raise Invalid(str(error)) from None


class Tool(Record):
    name: Annotated[str, NAME, "The name that the model calls."]
    description: Annotated[str, TEXT, "What the tool does, for the model."] = ""
    parameters: Annotated[dict[str, Any], map_of(ANY), "Its JSON Schema."] = {"type": "object", "properties": {}}
    returns: Annotated[Any, ANY, "The canned result. Without one, a call ends the turn."] = None


class Chat(Target):
    """A model on an OpenAI-compatible endpoint. Its tools return canned results, or are on MCP servers."""

    kind = "chat"
    value: Annotated[str, NAME]
    base_url: Annotated[str, URL, "The URL before /chat/completions."] = _OPENAI
    api_key: Annotated[str | None, TEXT, "Write it as ${NAME}. For OpenAI itself, OPENAI_API_KEY by default."] = None
    system: Annotated[str | None, TEXT, "The system prompt."] = None
    system_file: Annotated[str | None, FILE.then(_read_prompt), "A file that holds the system prompt."] = None
    params: Annotated[dict[str, Any], map_of(ANY), "Sampling settings, such as temperature."] = {}
    tools: Annotated[list[Tool], list_of(record_shape(Tool), empty=True), "The tools that the model is offered."] = []
    mcp: McpServers = {}
    max_steps: Annotated[int, number(1, 1000, whole=True), "The most model requests in one turn."] = 10
    headers: Annotated[dict[str, str], map_of(TEXT), "Request headers, such as a gateway's key."] = {}

    def validate(self) -> None:
        super().validate()
        if self.system is not None and self.system_file is not None:
            raise Invalid("give `system` or `system_file`, not both")
        if taken := self.params.keys() & {"model", "messages", "tools", "stream"}:
            raise Invalid(f"`params` is for sampling settings, and cannot set {min(taken)}")
        if self.reply or self.tool_calls or self.format:
            raise Invalid("reads the endpoint's own format. To check part of a JSON reply, use `of: reply.KEY`.")
        if len({tool.name for tool in self.tools}) < len(self.tools):
            raise Invalid("two tools have the same name")

    @property
    def sees_model(self) -> bool:
        return True

    def prompt_for(self, context: Any) -> str:
        try:
            return context_keys.filled(self.system or self.system_file or "", context)
        except Invalid as error:
            raise RunError(f"system: {error.problems[0]}") from None

    def fault_in_fakes(self, names: Sequence[str]) -> str | None:
        tools = [tool.name for tool in self.tools]
        unknown = next((name for name in names if name not in tools and not self.mcp), None)
        return f"the target has no tool {quote(unknown)}. {suggest(unknown, tools)}" if unknown else None

    def open(self, environment: Environment) -> Connection:
        return _Model(self, environment)


class _Model(Connection):
    target: Chat
    # A request has no side effects, so the loop repeats only that, and keeps what it has paid for.
    repeats_trials = False

    def __init__(self, target: Chat, environment: Environment) -> None:
        from ci_eval.system import web

        super().__init__(target)
        # So that a trial does not begin with a TLS handshake.
        self.adapter = web.SystemTrust(pool_maxsize=limits.CONCURRENCY)
        key = target.api_key
        # The key in the environment is OpenAI's, so no other server gets it unasked.
        if key is None and target.base_url == _OPENAI:
            key = environment.variables.get("OPENAI_API_KEY")
            if not key:
                raise RunError("OPENAI_API_KEY is not set. Set it, or give the target `api_key` or `base_url`.")
        if key and len(key) >= 8:
            masking.add(key)
        self.tools = {tool.name: tool for tool in target.tools}
        self.headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self.headers |= {name: value.strip() for name, value in target.headers.items()}
        base, mark, query = target.base_url.partition("?")
        self.url = f"{base.rstrip('/')}/chat/completions{mark}{query}"
        self.functions: list[dict[str, Any]] = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters} for tool in target.tools
        ]
        credentials.remember(target.params)
        self.servers: Servers | None = None
        if target.mcp:
            from ci_eval.mcp import relay

            self.servers = relay.Servers(target.mcp, environment.folder, environment.variables, self.closing)

    def session(self, trial: TrialContext) -> Session:
        return _Loop(self, trial)


class _Loop(Session):
    reports_calls_apart = True

    def __init__(self, model: _Model, trial: TrialContext) -> None:
        from ci_eval.system import web

        super().__init__(model.target)
        self._model, self._trial, self._client = model, trial, web.new_session(model.adapter)
        self._fakes = Fakes(trial.fakes or {})
        system = model.target.prompt_for(trial.context)
        self._messages: list[Any] = [{"role": "system", "content": system}] if system else []
        # Of this turn: the model's own time, without outages and the waits after them, and what it answered.
        self._seconds = 0.0
        self._requests: list[ModelRequest] = []
        self.takes_folder = bool(model.servers)
        self._served: ServedTools | None = None
        self._functions = model.functions
        # How an MCP server has failed, which ends the trial.
        self._failure: NoResponse | None = None

    def prepare(self, message: Message) -> Observers:
        if self._model.servers and not self._served:
            from ci_eval.targets.served_tools import ServedTools

            self._served = ServedTools(self._model.servers, self._trial.timeout)
            self._functions = self._served.connect(message.folder, self._model.functions, self._fakes.rules)
        return Observers()

    def respond(self, message: Message) -> Evidence:
        input, self._seconds, self._requests = message.input, 0.0, []
        self._messages += input if input and is_messages(input) else [{"role": "user", "content": as_content(input)}]
        steps: list[Evidence] = []
        for _ in range(self._model.target.max_steps):
            try:
                step = self._ask()
            except NoResponse as error:
                step = self.broke_off(message, error)
            steps.append(step)
            self._tell_of_calls(message, steps, step.calls, have_ended=False)
            for place, event in enumerate(step.events):
                if isinstance(event, ToolCall):
                    events = (*steps[-1].events[:place], self._answered(event), *step.events[place + 1 :])
                    steps[-1] = replace(step, events=events)
                    self._tell_of_calls(message, steps, [event], have_ended=True)
            if self._served and (words := self._served.failure):
                self._failure = NoResponse(words)
            if self._failure:
                steps[-1] = steps[-1].crashed(self._failure, waivable=True)
            if steps[-1].status != "completed" or not step.calls or not all(map(self._has_result, step.calls)):
                break
        else:
            steps[-1] = replace(steps[-1], status="truncated")
        offered, aliases = read_offer(self._functions), self._served.aliases if self._served else {}
        return replace(
            _joined(steps), offered=offered, aliases=aliases, seconds=self._seconds, requests=tuple(self._requests)
        )

    def _tell_of_calls(
        self, message: Message, steps: list[Evidence], calls: Sequence[ToolCall], *, have_ended: bool
    ) -> None:
        def so_far() -> list[Evidence]:
            return [Evidence(tuple(call for step in steps for call in step.calls), source="chat", covers="all calls")]

        if on_calls := message.trial.on_calls:
            on_calls([call.name for call in calls], so_far, have_ended=have_ended)

    def with_own_sources(self, response: Evidence) -> list[Evidence]:
        return [response, Evidence(source="chat", covers="all calls")]

    def _request(self) -> tuple[Any, Outage | None]:
        """The answer's JSON, or the NoResponse in its place."""
        from ci_eval.evidence.exchange import Exchange

        model, trial, started = self._model, self._trial, time.perf_counter()
        tools = [{"type": "function", "function": function} for function in self._functions]
        request = {"model": model.target.value, **model.target.params, **({"tools": tools} if tools else {})}
        body = jsontext.dump(request | {"messages": self._messages}).encode()
        exchange, failure = Exchange("POST", model.url, model.headers, body), None
        if stored := trial.cassette.recall(trial.role, exchange):
            exchange.take_stored(stored)
        else:
            response = post(self._client, exchange.url, model.headers, exchange.body, trial.timeout - self._seconds)
            exchange.take(response, time.perf_counter() - started)
            trial.cassette.keep(trial.role, exchange)
            outage = exchange.outage
            is_refusal = outage and outage.is_refusal
            failure = outage if is_refusal else failure_of(response, model.url, is_outage=bool(outage))
        self._requests.append(exchange.as_request())
        if isinstance(failure, Outage):
            return failure, failure
        self._seconds += time.perf_counter() - started
        return failure or jsontext.opened(exchange.text, jsontext.UNAMBIGUOUS), None

    def _ask(self) -> Evidence:
        value = self._model.pacer.run(self._trial.case, self._request)
        if isinstance(value, NoResponse):
            raise value
        try:
            message = dict(value["choices"][0]["message"])
        except (TypeError, LookupError, ValueError):
            is_error = isinstance(value, dict) and value.get("error") and not value.get("choices")
            cause = f"The endpoint did not answer with a chat completion: {quote(value, 1500)}"
            raise (NoResponse if is_error else Unreadable)(cause) from None
        self._give_ids(message)
        step = self.target.reading.read(value, Turn())
        self._messages.append(message)
        return step

    def _give_ids(self, message: dict[str, Any]) -> None:
        """Some servers send a call with no id, and then refuse a result with none. Mistral takes nine characters."""
        calls = message.get("tool_calls")
        for place, call in enumerate(calls if isinstance(calls, list) else ()):
            if isinstance(call, dict) and not call.get("id"):
                call["id"] = f"c{len(self._messages):05}{place:03}"

    def _has_result(self, call: ToolCall) -> bool:
        tool = self._model.tools.get(call.name)
        is_served = self._served is not None and call.name in self._served.tools
        return is_served or call.name in self._fakes.rules or (tool is not None and "returns" in tool.given)

    def _answered(self, event: ToolCall) -> ToolCall:
        """Every call gets a message, or the next turn's request would be refused."""
        # We play the tool ourselves.
        event = replace(event, unproved=UNSET)
        content, names = None, [event.name, self._served.aliases.get(event.name) if self._served else None]
        if faked := next((name for name in names if name in self._fakes.rules), None):
            answer = self._fakes.answer(faked, event.arguments)
            call = replace(event, result=answer.get("returns"), error=answer.get("raises"), faked=True)
        elif self._served and event.name in self._served.tools:
            call, content = self._call_server(self._served, event)
        elif tool := self._model.tools.get(event.name):
            call = replace(event, result=tool.returns)
        else:
            call = replace(event, error="There is no such tool.")
        if content is None:
            content = call.error or (jsontext.as_text(call.result) if self._has_result(call) else "(no result)")
        self._messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return call

    def _call_server(self, served: "ServedTools", call: ToolCall) -> tuple[ToolCall, str]:
        started = time.perf_counter()
        try:
            return served.call(call, max(self._trial.timeout - self._seconds, 0.001))
        except NoResponse as error:
            self._failure = self._failure or error
            return replace(call, unproved="success"), str(error)
        finally:
            self._seconds += time.perf_counter() - started

    def finish(self) -> str:
        """Before the world's state is read, since a server may save its work as it exits."""
        if served := self._served:
            self._served = None
            served.close()
        return ""

    def close(self) -> None:
        self.finish()
        self._client.close()


def _joined(steps: list[Evidence]) -> Evidence:
    return replace(
        steps[-1],
        events=tuple(event for step in steps for event in step.events),
        gaps=tuple(gap for step in steps for gap in step.gaps),
        suspicions=tuple(suspicion for step in steps for suspicion in step.suspicions),
        charges=tuple(charge for step in steps for charge in step.charges or [None]),
        cost=None,
    ).with_reply(steps[-1].reply)
