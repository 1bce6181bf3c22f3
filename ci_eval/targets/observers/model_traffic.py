"""`observe`: the agent's traffic with its model."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

from ci_eval.formats.evidence import Evidence
from ci_eval.proxy.providers import PROVIDERS, UNSUPPORTED, addresses_in
from ci_eval.syntax.shapes import FLAG, Invalid, Shape, either, is_mapping, map_of
from ci_eval.targets.context import Environment, TrialContext
from ci_eval.targets.observers.base import Observer
from ci_eval.targets.remote import URL
from ci_eval.text.wording import quote, suggest

if TYPE_CHECKING:
    from ci_eval.proxy.route import ProxyRoute


def _known(addresses: dict[str, str]) -> dict[str, str]:
    for provider in addresses:
        if provider in UNSUPPORTED:
            raise Invalid(
                f"{quote(provider)} is not supported. Let the agent return its messages, or record its calls."
            )
        if provider not in PROVIDERS:
            raise Invalid(f"unknown provider {quote(provider)}. {suggest(provider, PROVIDERS)}")
    if not addresses:
        raise Invalid('needs true, or a provider and its address, such as {openai: "https://api.openai.com/v1"}')
    return addresses


def _schema() -> dict[str, object]:
    providers = {
        name: URL.schema() | {"description": f"The address that {provider.address_variables[0]} would hold."}
        for name, provider in PROVIDERS.items()
    }
    return {"type": "object", "properties": providers, "additionalProperties": False}


Observe = Annotated[
    bool | dict[str, str],
    either(FLAG, Shape(map_of(URL).then(_known).read, _schema), is_mapping),
    "Read the agent's traffic with its model: true, or the address of each of openai, azure, anthropic and gemini.",
]


class ModelTraffic(Observer):
    def __init__(self, route: "ProxyRoute", *, holds_keys: bool) -> None:
        self._route, self._holds_keys = route, holds_keys

    @classmethod
    def open(
        cls, options: Mapping[str, Any], environment: Environment, closing: ExitStack
    ) -> Callable[[], Observer] | None:
        if not options.get("observe"):
            return None
        from ci_eval.proxy.server import Proxy

        usual = addresses_in({**environment.variables, **options.get("env", {})})
        proxy = Proxy(usual if options["observe"] is True else options["observe"], environment.timeout)
        closing.callback(proxy.close)
        return lambda: cls(proxy.new_route(environment.cassette), holds_keys=not options.get("calls_complete"))

    def variables(self, inherited: Mapping[str, str]) -> Mapping[str, str]:
        return self._route.variables(inherited, holds_keys=self._holds_keys)

    def begin(self, trial: TrialContext) -> None:
        self._route.begin(trial.role, trial.cassette, trial.offer_fault, trial.on_calls)

    def wait_until_quiet(self, seconds: float) -> None:
        self._route.wait_until_quiet(seconds)

    def end(self) -> Evidence:
        return self._route.end()

    def close(self) -> None:
        self._route.close()
