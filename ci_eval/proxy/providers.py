"""The providers that can be observed, and the variables from which their SDKs take an address and a key."""

from collections.abc import Mapping
from typing import NamedTuple


class Provider(NamedTuple):
    address_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    usual_address: str | None = None


PROVIDERS = {
    "openai": Provider(
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY", "CODEX_API_KEY"), "https://api.openai.com/v1"
    ),
    "azure": Provider(("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"), ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY")),
    "anthropic": Provider(
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        ("ANTHROPIC_API_KEY",),
        "https://api.anthropic.com",
    ),
    "gemini": Provider(
        ("GOOGLE_GEMINI_BASE_URL",), ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "https://generativelanguage.googleapis.com"
    ),
}
# Their SDKs sign each request for its host, or take no address from a variable.
UNSUPPORTED = "vertex", "bedrock"


def addresses_in(variables: Mapping[str, str]) -> dict[str, str]:
    """Where each provider is, for an agent with these variables."""
    found = {}
    for name, provider in PROVIDERS.items():
        if address := _first(variables, provider.address_variables) or provider.usual_address:
            found[name] = address
    openai = PROVIDERS["openai"]
    if "azure" in found and not _first(variables, openai.address_variables + openai.key_variables):
        # Azure's clients would take OpenAI's variable for their own address, and Node's refuses to have both.
        del found["openai"]
    return found


def _first(variables: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    return next(filter(None, (variables.get(name, "").strip() for name in names)), None)
