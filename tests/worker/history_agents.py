"""An agent in each of three frameworks, whose model answers with what it was sent, as `role:text` with | between."""

OWN_PROMPT = "Be brief."


def issue_refund(order_id: str) -> str:
    """Refund an order."""
    return "refunded"


def _line(role, content):
    if not isinstance(content, str):
        content = "".join(part if isinstance(part, str) else _part(part) for part in content)
    return f"{role}:{content}"


def _part(part):
    return part.get("text", "<picture>") if isinstance(part, dict) else "<picture>"


def langgraph(**options):
    from langchain.agents import create_agent
    from langchain_core.language_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage, convert_to_openai_messages
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Model(FakeMessagesListChatModel):
        def _generate(self, messages, *arguments, **named):
            reply = AIMessage(_retold(convert_to_openai_messages(messages)))
            return ChatResult(generations=[ChatGeneration(message=reply)])

    return create_agent(Model(responses=[]), [], system_prompt=OWN_PROMPT, **options)


def _retold(messages):
    lines = []
    for message in messages:
        if message.get("content"):
            lines.append(_line(message["role"], message["content"]))
        lines += [_line("call", call["function"]["name"]) for call in message.get("tool_calls") or ()]
    return "|".join(lines)


def pydantic_ai():
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    roles = {"system-prompt": "system", "user-prompt": "user", "text": "assistant", "tool-return": "tool"}

    def model(messages, info):
        lines = [
            _line("call", part.tool_name)
            if part.part_kind == "tool-call"
            else _line(roles[part.part_kind], part.content)
            for message in messages
            for part in message.parts
        ]
        return ModelResponse([TextPart("|".join(lines))])

    return Agent(FunctionModel(model), system_prompt=OWN_PROMPT, tools=[issue_refund])


def openai_agents():
    from agents import Agent, Model, ModelResponse, Usage
    from agents.models.chatcmpl_converter import Converter
    from openai.types import responses

    class Scripted(Model):
        async def get_response(self, system_instructions, input, *arguments, **options):
            # The SDK's own conversion, which is strict about its items.
            text = _retold([{"role": "system", "content": system_instructions}, *Converter.items_to_messages(input)])
            part = responses.ResponseOutputText(type="output_text", text=text, annotations=[])
            item = responses.ResponseOutputMessage(
                id="m", type="message", role="assistant", status="completed", content=[part]
            )
            return ModelResponse(output=[item], usage=Usage(), response_id=None)

        def stream_response(self, *arguments, **options):
            raise NotImplementedError

    return Agent(name="support", model=Scripted(), instructions=OWN_PROMPT)
