"""What a request was billed for, under the names that providers and frameworks give it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ci_eval.formats.base import Json, snake_fields
from ci_eval.model.record import Usage, total_usage
from ci_eval.text.jsontext import is_amount

# For each style, the keys that add up to the input and those that add up to the output. The first of each is needed.
_STYLES = (
    (("prompt_tokens",), ("completion_tokens",)),
    (
        ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "cache_write_input_tokens"),
        ("output_tokens",),
    ),
    (("prompt_eval_count",), ("eval_count",)),
    (("prompt_token_count", "tool_use_prompt_token_count"), ("candidates_token_count", "thoughts_token_count")),
)
_CACHED = (
    *("cached_tokens", "cached_input_tokens", "cached_content_token_count", "prompt_cache_hit_tokens"),
    *("cache_read_input_tokens", "cache_read_tokens", "cache_read"),
)
_CACHE_WRITE = "cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens", "cache_creation"
_REASONING = "reasoning_tokens", "reasoning"
_TOTAL = "total_tokens", "total_token_count"
# xAI states a cost in these.
_TICKS_IN_A_DOLLAR = 1e10


class Charge(NamedTuple):
    """Of one request, or of several where only their total is known."""

    usage: Usage
    # Parts of the input.
    cached: int = 0
    cache_write: int = 0
    # Those that answered, as far as that is known.
    models: tuple[str, ...] = ()
    # The name that the request gave, which may be an alias or a deployment.
    asked: str | None = None
    # As the provider states it.
    cost: float | None = None


def usage_in(charges: Sequence[Charge | None]) -> Usage | None:
    return total_usage([charge and charge.usage for charge in charges])


def models_in(charges: Sequence[Charge | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(model for charge in charges if charge for model in charge.models))


def summed(charges: Sequence[Charge | None]) -> Charge | None:
    if not (usage := usage_in(charges)):
        return None
    known = [charge for charge in charges if charge]
    costs = [charge.cost for charge in known if charge.cost is not None]
    cached, cache_write = sum(charge.cached for charge in known), sum(charge.cache_write for charge in known)
    return Charge(usage, cached, cache_write, models_in(known), cost=sum(costs) if len(costs) == len(known) else None)


def read_usage(usage: Any) -> Usage | None:
    return usage_in([read_charge(usage)])


def read_charge(usage: Any, model: Any = None) -> Charge | None:
    if not isinstance(usage, dict):
        return None
    fields = snake_fields(usage)
    charge = _tokens(fields, model)
    if charge and isinstance(steps := fields.get("iterations"), list) and steps:
        # Anthropic's own counts leave out the steps in which it compacts or asks an advisor.
        parts = [_tokens(snake_fields(s), s.get("model") or model) if isinstance(s, dict) else None for s in steps]
        whole = summed(parts)
        charge = charge if whole and whole.usage.total <= charge.usage.total else whole
    return charge and charge._replace(cost=_stated_cost(fields))


def read_input_charge(usage: Any, model: Any = None) -> Charge | None:
    """For a request, such as an embedding, that may count no output."""
    fields = snake_fields(usage) if isinstance(usage, dict) else {}
    read = next((fields[key] for key in ("prompt_tokens", "input_tokens", *_TOTAL) if key in fields), None)
    return read_charge(usage, model) or read_charge(fields | {"prompt_tokens": read, "completion_tokens": 0}, model)


def _tokens(fields: Json, model: Any) -> Charge | None:
    if "prompt_token_count" in fields:
        # Gemini leaves out a count of 0.
        fields = {"candidates_token_count": 0, **fields}
    for inputs, outputs in _STYLES:
        if is_amount(fields.get(inputs[0])) and is_amount(fields.get(outputs[0])):
            holders = [fields, *(snake_fields(value) for value in fields.values() if isinstance(value, dict))]
            cached, cache_write = _detail(holders, _CACHED), _detail(holders, _CACHE_WRITE)
            read = _including(_sum(fields, inputs), cached + cache_write)
            written = _including(_sum(fields, outputs), _detail(holders, _REASONING))
            usage = Usage(read, max(written, _sum(fields, _TOTAL) - read))
            return Charge(usage, cached, cache_write, (model,) if model and isinstance(model, str) else ())
    return None


def _stated_cost(fields: Json) -> float | None:
    cost: Any = fields.get("cost", fields.get("estimated_cost"))
    cost = cost.get("total_cost") if isinstance(cost, dict) else cost
    if is_amount(fields.get("cost_in_usd_ticks")):
        return float(fields["cost_in_usd_ticks"]) / _TICKS_IN_A_DOLLAR
    if not is_amount(cost):
        return None
    # With the customer's own key, OpenRouter states its fee apart from the provider's bill.
    details = fields.get("cost_details") if fields.get("is_byok") else None
    upstream: Any = details.get("upstream_inference_cost") if isinstance(details, dict) else None
    return float(cost) + (float(upstream) if is_amount(upstream) else 0.0)


def _sum(fields: Json, keys: tuple[str, ...]) -> int:
    return int(sum(fields[key] for key in keys if is_amount(fields.get(key))))


def _detail(holders: list[Json], keys: tuple[str, ...]) -> int:
    return int(max((holder[key] for holder in holders for key in keys if is_amount(holder.get(key))), default=0))


def _including(count: int, part: int) -> int:
    """Most providers include cached or reasoning tokens. A part that is larger than the count was counted apart."""
    return count + part if part > count else count
