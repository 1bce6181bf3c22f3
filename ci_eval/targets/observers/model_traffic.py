"""`observe`: the agent's traffic with its model."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

from ci_eval.formats.evidence import Evidence
from ci_eval.proxy.providers import VARIABLES
from ci_eval.syntax.shapes import Invalid, Shape, map_of
from ci_eval.targets.context import Environment, TrialContext
from ci_eval.targets.observers.base import Observer
from ci_eval.targets.remote import URL
from ci_eval.text.wording import quote, suggest

if TYPE_CHECKING:
    from ci_eval.proxy.route import ProxyRoute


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


class ModelTraffic(Observer):
    def __init__(self, route: "ProxyRoute") -> None:
        self._route = route

    @classmethod
    def open(
        cls, options: Mapping[str, Any], environment: Environment, closing: ExitStack
    ) -> Callable[[], Observer] | None:
        if not options.get("observe"):
            return None
        from ci_eval.proxy.server import Proxy

        proxy = Proxy(options["observe"], environment.timeout)
        closing.callback(proxy.close)
        return lambda: cls(proxy.new_route())

    def variables(self, inherited: Mapping[str, str]) -> Mapping[str, str]:
        return self._route.variables(inherited)

    def begin(self, trial: TrialContext) -> None:
        self._route.begin(trial.role, trial.cassette)

    def end(self) -> Evidence:
        return self._route.end()

    def close(self) -> None:
        self._route.close()
