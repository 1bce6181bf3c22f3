"""What a turn cost: as the agent or the provider states it, or else by `price`."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec.structs import replace

from ci_eval.formats.evidence import PARTLY_COSTED, Evidence
from ci_eval.formats.usage import Charge, models_in
from ci_eval.model.record import Gap
from ci_eval.syntax.options import Record, record_shape
from ci_eval.syntax.shapes import either, map_of, number
from ci_eval.text.wording import listed, quote

# A gateway's prefix, and the date of a snapshot.
_DECORATION = r"^.*/|[-@](\d{4}-\d\d-\d\d|\d{8}|latest)$"


class Price(Record):
    input: Annotated[float, number(), "The price of a million input tokens."]
    output: Annotated[float, number(), "The price of a million output tokens."]
    cached: Annotated[float | None, number(), "That of those read from the provider's cache. By default `input`."] = (
        None
    )
    cache_write: Annotated[float | None, number(), "That of those written to the cache. By default `input`."] = None

    def of(self, charge: Charge) -> float:
        parts = [
            (charge.usage.input_tokens - charge.cached - charge.cache_write, self.input),
            (charge.cached, self.input if self.cached is None else self.cached),
            (charge.cache_write, self.input if self.cache_write is None else self.cache_write),
            (charge.usage.output_tokens, self.output),
        ]
        return sum(tokens * price for tokens, price in parts) / 1e6


def _is_by_model(node: Any) -> bool:
    return isinstance(node, dict) and any(isinstance(value, dict) for value in node.values())


Prices = Price | dict[str, Price] | None
PRICES = either(record_shape(Price), map_of(record_shape(Price)), _is_by_model)


def cost_of(prices: Prices, charge: Charge) -> float | None:
    if charge.cost is not None:
        return charge.cost
    price = _price_by_model(prices, charge) if isinstance(prices, dict) else prices
    return price.of(charge) if price else None


def priced(evidence: Evidence, prices: Prices, earlier_models: Sequence[str] = ()) -> Evidence:
    """With its cost, or with a gap that says why that is not known."""
    if evidence.cost is None and not evidence.charges:
        return evidence
    charges = [charge for charge in evidence.charges if charge] if evidence.usage else []
    if evidence.cost is not None and PARTLY_COSTED not in evidence.gaps:
        # The agent's figure may be its own estimate.
        return replace(evidence, cost=max(evidence.cost, round(sum(charge.cost or 0 for charge in charges), 12)))
    if doubt := _doubt(prices, [charge for charge in charges if charge.cost is None], earlier_models):
        return evidence.with_gaps(Gap("cost", doubt))
    costs = [cost for charge in charges if (cost := cost_of(prices, charge)) is not None]
    if not charges or len(costs) < len(charges):
        return evidence
    gaps = tuple(gap for gap in evidence.gaps if gap != PARTLY_COSTED)
    return replace(evidence, cost=max(evidence.cost or 0, round(sum(costs), 12)), gaps=gaps)


def _doubt(prices: Prices, unstated: Sequence[Charge], earlier_models: Sequence[str]) -> str | None:
    if isinstance(prices, dict):
        charge = next((charge for charge in unstated if not _price_by_model(prices, charge)), None)
        if charge and len(_distinct(charge.models)) == 1:
            return f"`price` has no model {quote(charge.models[0], 80)}. Add it."
        if charge:
            return "`price` is given by model, and it is not known which model spent which tokens. Set `observe`."
    elif prices and unstated and len(models := _distinct([*earlier_models, *models_in(unstated)])) > 1:
        return (
            f"Several models answered under one price: {listed(quote(model, 80) for model in models)}. "
            "Give each its own, as in `price: {MODEL: {input: 1, output: 5}}`."
        )
    return None


def _price_by_model(prices: dict[str, Price], charge: Charge) -> Price | None:
    """A name is never matched by its start: gpt-5-mini is not gpt-5."""
    if len(_distinct(charge.models)) > 1:
        return None
    for name in filter(None, [*charge.models, charge.asked]):
        alike = [price for key, price in prices.items() if _plain(key) == _plain(name)]
        if found := prices.get(name) or prices.get(_plain(name)) or (alike[0] if len(alike) == 1 else None):
            return found
    return None


def _distinct(models: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(_plain, models)))


def _plain(model: str) -> str:
    return re.sub(_DECORATION, "", model)
