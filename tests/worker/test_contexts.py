from __future__ import annotations

import datetime
import enum
from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel

from ci_eval import evaluate


class Tier(enum.Enum):
    GOLD = "gold"


class Card(BaseModel):
    number: int = 0


class Address(TypedDict):
    town: str
    floor: NotRequired[int]


@dataclass
class Customer:
    name: str
    tier: Tier = Tier.GOLD
    since: datetime.date | None = None
    plan: Literal["free", "paid"] = "free"


@dataclass
class Shop:
    customers: list[Customer] = field(default_factory=list)
    card: Card | None = None
    address: Address | None = None


def given_to_agent(kind, context):
    received = []

    def agent(text, context):
        received.append(context)
        return "ok"

    agent.__annotations__["context"] = kind
    result = evaluate(agent, "hi", ["succeeded"], context=context)
    return received[0] if received else result.run.error


ADA = {"name": "Ada", "tier": "gold", "since": "2026-01-02"}


@pytest.mark.parametrize(
    ("kind", "context", "built"),
    [
        ("Shop", {"customers": [ADA]}, Shop([Customer("Ada", Tier.GOLD, datetime.date(2026, 1, 2))])),
        ("Shop", {"card": {"number": 4}, "address": {"town": "Ely"}}, Shop([], Card(number=4), {"town": "Ely"})),
        ("Shop", None, Shop()),
        ("Card", None, Card()),
        ("Shop | None", None, None),
        ("Customer", None, None),
        ("Card", Card(number=2), Card(number=2)),
        ("dict[str, str]", {"a": 1}, {"a": 1}),
        ("OnlyForTypeCheckers", {"a": 1}, {"a": 1}),
    ],
)
def test_context_is_built(kind, context, built):
    assert given_to_agent(kind, context) == built


@pytest.mark.parametrize(
    ("context", "problem"),
    [
        ({"customers": [{}]}, "context.customers.0.name is missing"),
        ({"customers": [{"name": 7}]}, "context.customers.0.name must be str, but is 7"),
        ({"customers": [{**ADA, "tier": "tin"}]}, "context.customers.0.tier must be Tier"),
        ({"customers": [{**ADA, "plan": "x"}]}, "context.customers.0.plan must be 'free' or 'paid'"),
        ({"card": {"number": "x"}}, "context.card.number does not fit Card"),
        ({"card": {"numbr": 1}}, "context.card.numbr is not a field of Card"),
        ({"address": {"floor": 1}}, "context.address.town is missing"),
        ("text", "context must be an object with the fields of Shop"),
    ],
)
def test_mismatch_names_the_field(context, problem):
    assert problem in given_to_agent(Shop, context)
