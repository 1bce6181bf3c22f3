"""The agent gets a stand-in for each key, so a client that goes round the proxy is refused instead of going unseen."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote

from ci_eval.proxy.providers import PROVIDERS


class Keys:
    def __init__(self, providers: Iterable[str] = (), variables: Mapping[str, str] | None = None) -> None:
        names = [name for provider in providers for name in PROVIDERS[provider].key_variables]
        self._real = {name: key for name in names if (key := (variables or {}).get(name, "").strip())}
        self.stand_ins = {name: f"ci-eval-stand-in-for-{name}" for name in self._real}

    def in_header(self, value: str) -> str:
        for name, key in self._real.items():
            value = value.replace(self.stand_ins[name], key)
        return value

    def in_url(self, url: str) -> str:
        for name, key in self._real.items():
            url = url.replace(self.stand_ins[name], quote(key, safe=""))
        return url
