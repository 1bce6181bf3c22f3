"""Embeddings and the like that are no one trial's: an agent asks them as it starts, or only once in its process."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ci_eval.evidence.exchange import is_lookup
from ci_eval.model.answers import Answer
from ci_eval.reuse import differences, responses, values
from ci_eval.reuse.matching import Pairs
from ci_eval.reuse.requests import Request, finder_for
from ci_eval.reuse.rules import MatchRules

if TYPE_CHECKING:
    from ci_eval.evidence.exchange import Exchange


class Lookups:
    """Those of one suite. They leave nothing at the provider, so one answer serves any process any number of times."""

    def __init__(self, rules: MatchRules, stored: Iterable[Answer]) -> None:
        self._variables, self._finder = rules.variables, finder_for(rules)
        self._lock = threading.Lock()
        self._by_key: dict[str, list[Answer]] = defaultdict(list)
        for answer in stored:
            self._by_key[answer.key].append(answer)
        self._used: dict[tuple[str, str], Answer] = {}

    @property
    def used(self) -> list[Answer]:
        with self._lock:
            return list(self._used.values())

    def find(self, exchange: "Exchange") -> Answer | None:
        if not is_lookup(exchange.method, exchange.path):
            return None
        asked, pairs = self._request(exchange), Pairs(())
        with self._lock, suppress(LookupError):
            found = next((each for each in self._by_key[asked.key] if not pairs.misfit(each, asked)), None)
            if found and not differences.of_timeout(found, asked):
                given = responses.to_give(found, exchange.url, self._finder, {})
                self._used[found.key, found.values] = found
                return given
        return None

    def add(self, exchange: "Exchange") -> None:
        """One that was sent outside any trial."""
        if not is_lookup(exchange.method, exchange.path) or not exchange.is_storable:
            return
        asked = self._request(exchange)
        unanswered = replace(asked.unanswered, values=values.written(asked.values))
        if answer := responses.to_store(unanswered, exchange, self._finder, asked.own_names):
            with self._lock:
                self._by_key[answer.key].append(answer)
                self._used.setdefault((answer.key, answer.values), answer)

    def _request(self, exchange: "Exchange") -> Request:
        return Request("target", exchange, self._finder, self._variables)
