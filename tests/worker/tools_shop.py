"""Tools of every kind. Each real run leaves a line in ran.log."""

import functools
import os
from os.path import basename  # noqa: F401  (imported, so no tool)

LOG = os.path.join(os.path.dirname(__file__), "ran.log")


def _ran(name):
    with open(LOG, "a") as log:
        print(name, file=log)


def _logged(function):
    def wrapper(*arguments, **named):
        return function(*arguments, **named)

    return wrapper


class _Tool:
    def __init__(self, func):
        self.func, self.name = func, "send_mail"


def verify(who):
    if who == "eve":
        raise LookupError("no such customer")


def refund(who, amount=5):
    """Pays."""
    _ran(who)
    return "real"


def shapes(a, /, b=2, *rest, c, d=4, **more):
    return [a, b, rest, c, d, more]


def echo(value):
    return value


async def fetch(key):
    return key * 2


def rows(count):
    try:
        for number in range(count):
            count = (yield number) or count
    except KeyError:
        yield "caught"
    return count


async def pages(count):
    for number in range(count):
        yield number


@_logged
def hidden(key):
    return key


@_Tool
def mail(to):
    _ran(to)


@functools.cache
def settings():
    return {}


def warm():
    pass


class Base:
    def pay(self, amount):
        return amount


class Bank(Base):
    def pay(self, amount):
        return super().pay(amount) + 1

    @staticmethod
    def rate(currency):
        return 2

    @classmethod
    async def open(cls, name):
        return cls.__name__


class LockTool:
    name = "lock_card"

    def _run(self, card):
        return "locked"


def _make(prefix):
    def tool(text):
        return prefix + text

    return tool


upper, lower = _make("U"), _make("l")


@functools.singledispatch
def notify(who):
    raise TypeError(who)


@notify.register
def _(who: str):
    _ran(who)


if __name__ == "__main__":
    refund("a")
