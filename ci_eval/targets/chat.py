"""A prompt and canned tools, against an OpenAI-compatible endpoint."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ci_eval.errors import CannotGate, NoResponse, Unreadable
from ci_eval.model.run import Run, ToolCall, crash, total_usage
from ci_eval.syntax.options import Record, record
from ci_eval.syntax.shapes import ANY, FILE, NAME, TEXT, Invalid, list_of, map_of, number
from ci_eval.system import files
from ci_eval.targets.base import Place, Session
from ci_eval.targets.remote import URL, Remote, failure_of
from ci_eval.text import jsontext, masking
from ci_eval.text.wording import quote

if TYPE_CHECKING:
    from ci_eval.system.web import Response

_OPENAI = "https://api.openai.com/v1"


def _read_prompt(path: Path) -> str:
    try:
        return files.read_text(path)
    except CannotGate as error:
        raise Invalid(str(error)) from None


class Tool(Record):
    name: Annotated[str, NAME, "The name that the model calls."]
    description: Annotated[str, TEXT, "What the tool does, for the model."] = ""
    parameters: Annotated[dict[str, Any], map_of(ANY), "Its JSON Schema."] = {"type": "object", "properties": {}}
    returns: Annotated[Any, ANY, "The canned result. Without one, a call ends the turn."] = None


class Chat(Remote):
    """A model on an OpenAI-compatible endpoint. Tools return canned results, so nothing has side effects."""

    kind = "chat"
    value: Annotated[str, NAME]
    base_url: Annotated[str, URL, "The URL before /chat/completions."] = _OPENAI
    api_key: Annotated[str | None, TEXT, "Write it as ${NAME}. For OpenAI itself, OPENAI_API_KEY by default."] = None
    system: Annotated[str | None, TEXT, "The system prompt."] = None
    system_file: Annotated[str | None, FILE.then(_read_prompt), "A file that holds the system prompt."] = None
    params: Annotated[dict[str, Any], map_of(ANY), "Sampling settings, such as temperature."] = {}
    tools: Annotated[list[Tool], list_of(record(Tool), empty=True), "The tools that the model is offered."] = []
    max_steps: Annotated[int, number(1, 1000, whole=True), "The most model requests in one turn."] = 10

    def prepare(self) -> None:
        super().prepare()
        if self.system is not None and self.system_file is not None:
            raise Invalid("give `system` or `system_file`, not both")
        if taken := self.params.keys() & {"model", "messages", "tools", "stream"}:
            raise Invalid(f"`params` is for sampling settings, and cannot set {min(taken)}")
        if self.reply or self.tool_calls or self.format:
            raise Invalid("reads the endpoint's own format. To check part of a JSON reply, use `of: reply.KEY`.")
        self.by_name = {tool.name: tool for tool in self.tools}
        if len(self.by_name) < len(self.tools):
            raise Invalid("two tools have the same name")

    def start(self, place: Place) -> None:
        key = self.api_key
        # The key in the environment is OpenAI's, so no other server gets it unasked.
        if key is None and self.base_url == _OPENAI and not (key := place.environment.get("OPENAI_API_KEY")):
            raise CannotGate("OPENAI_API_KEY is not set. Set it, or give the target `api_key` or `base_url`.")
        if key and len(key) >= 8:
            masking.add(key)
        self.headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        base, mark, query = self.base_url.partition("?")
        self.url = f"{base.rstrip('/')}/chat/completions{mark}{query}"
        functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in self.tools]
        offered = {"tools": [{"type": "function", "function": function} for function in functions]} if functions else {}
        self.request = {"model": self.value, **self.params, **offered}

    def is_retried(self, response: "Response") -> bool:
        return super().is_retried(response) or response.status >= 500

    def begin(self, session: Session) -> None:
        from ci_eval.system import web

        system = self.system or self.system_file
        session.state = web.new_session(), [{"role": "system", "content": system}] if system else []

    def respond(self, session: Session) -> Run:
        deadline, messages = time.monotonic() + session.timeout, session.state[1]
        given = session.input
        is_messages = isinstance(given, list) and given and all(isinstance(m, dict) and "role" in m for m in given)
        messages += given if is_messages else [{"role": "user", "content": jsontext.as_text(given)}]
        steps: list[Run] = []
        for _ in range(self.max_steps):
            try:
                step = self._ask(session, deadline)
            except NoResponse as error:
                step = crash(error)
                step.calls_complete = True
            steps.append(step)
            answered = [self._answer(call, messages) for call in step.tool_calls]
            if step.status != "completed" or not answered or not all(answered):
                break
        else:
            step.status = "truncated"
        step.tool_calls = tuple(call for each in steps for call in each.tool_calls)
        step.calls_complete = all(each.calls_complete for each in steps)
        step.usage = total_usage([each.usage for each in steps])
        return step

    def _ask(self, session: Session, deadline: float) -> Run:
        client, messages = session.state
        response = self.post(client, self.url, self.headers, self.request | {"messages": messages}, deadline)
        if failure := failure_of(response, self.url):
            raise failure
        value = jsontext.opened(response.text)
        try:
            message = dict(value["choices"][0]["message"])
        except (TypeError, LookupError, ValueError):
            raise Unreadable(f"The endpoint did not answer with a chat completion: {quote(value)}") from None
        step = self.read(value, (), vouched=True)
        messages.append({key: item for key, item in message.items() if item or key == "content"})
        return step

    def _answer(self, call: ToolCall, messages: list[Any]) -> bool:
        """Whether the loop goes on. Every call gets a message, or the next turn's request would be refused."""
        tool = self.by_name.get(call.name)
        is_canned = tool is not None and "returns" in tool.given
        if tool:
            call.result = tool.returns
        else:
            call.error = "There is no such tool."
        content = jsontext.as_text(call.result) if is_canned else call.error or "(no result)"
        messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return is_canned

    def end(self, session: Session) -> None:
        session.state[0].close()
