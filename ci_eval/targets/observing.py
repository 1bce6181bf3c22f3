"""The `observe` option, which the targets that start an agent share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from ci_eval.proxy.providers import VARIABLES
from ci_eval.syntax.shapes import Invalid, Shape, map_of
from ci_eval.targets.remote import URL
from ci_eval.text.wording import quote, suggest

if TYPE_CHECKING:
    from ci_eval.proxy.server import Proxy


def _known(addresses: dict[str, str]) -> dict[str, str]:
    for provider in addresses:
        if provider not in VARIABLES:
            raise Invalid(f"unknown provider {quote(provider)}. {suggest(provider, VARIABLES)}")
    if not addresses:
        raise Invalid('needs a provider and its address, such as {openai: "https://api.openai.com/v1"}')
    return addresses


def _schema() -> dict[str, object]:
    providers = {
        provider: URL.schema() | {"description": f"The address that {names[0]} would hold."}
        for provider, names in VARIABLES.items()
    }
    return {"type": "object", "properties": providers, "additionalProperties": False}


Observe = Annotated[
    dict[str, str],
    Shape(map_of(URL).then(_known).read, _schema),
    "The address of each provider whose traffic with the agent is to be read: openai, anthropic or gemini.",
]


def open_proxy(addresses: Mapping[str, str], seconds: float) -> "Proxy | None":
    if not addresses:
        return None
    from ci_eval.proxy.server import Proxy

    return Proxy(addresses, seconds)
