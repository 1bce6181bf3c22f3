"""An agent whose input is the Python that it runs."""

import asyncio  # noqa: F401
import importlib  # noqa: F401
import inspect
import multiprocessing
import os  # noqa: F401
import runpy  # noqa: F401
import subprocess
import sys
import threading  # noqa: F401
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor  # noqa: F401
from unittest import mock

import shop
from shop import refund, verify  # noqa: F401

from ci_eval import record_tool_call  # noqa: F401

TABLE = {"refund": refund}
shop.warm()
pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
cycle = []
cycle.append(cycle)


class Hostile:
    def __getattr__(self, name):
        raise RuntimeError(name)

    __str__ = __repr__ = None


def _cancel(order):
    shop._ran(order)


HANDLERS = {"cancel_order": _cancel}


def finish(worker):
    worker.start()
    worker.join()


def python(*arguments, **options):
    subprocess.run([sys.executable, *arguments], check=False, **options)


def program(code, **options):
    python("-c", f"import shop; {code}", **options)


def copy(file=None):
    """The tools' module, loaded again with no loader."""
    source, scope = inspect.getsource(shop), {"__name__": "copy", "__file__": shop.__file__}
    exec(compile(source, file, "exec") if file else source, scope)
    return scope


def by_value(function):
    """As cloudpickle copies one: with only the globals that its code names."""
    codes = [function.__code__, *filter(inspect.iscode, function.__code__.co_consts)]
    scope = {name: vars(shop)[name] for code in codes for name in code.co_names if name in vars(shop)}
    return type(function)(function.__code__, {"__builtins__": __builtins__, **scope}, None, function.__defaults__)


async def collect(items):
    return [item async for item in items]


def is_unchanged():
    assert (refund.__name__, refund.__doc__, str(inspect.signature(refund))) == ("refund", "Pays.", "(who, amount=5)")
    assert inspect.getsource(refund).startswith("def refund(")
    assert inspect.iscoroutinefunction(shop.fetch) and inspect.isasyncgenfunction(shop.pages)
    rows = shop.rows(3)
    assert inspect.isgenerator(rows) and (next(rows), rows.send(7), rows.throw(KeyError())) == (0, 1, "caught")
    try:
        next(rows)
    except StopIteration as stop:
        assert stop.value == 7
    items = (number for number in range(3))
    for value in cycle, Hostile(), items, {(1, 2): float("nan")}, b"\xff", 10**5000, "\ud800":
        assert shop.echo(value) is value
    return list(items)


def listed(name, arguments, result):
    """A list of messages, as a loop that was written by hand returns it."""
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": f"Result: {result}"},
        {"role": "assistant", "content": "Done."},
    ]


def seed():
    refund("seed")


def mocked():
    stub = mock.patch("shop.echo", lambda value: 1)
    with mock.patch("app.refund"), mock.patch.object(shop.Bank, "pay", autospec=True), stub:
        yield


def check(run):
    return refund("check") == "real"


def answer(code):
    value = eval(code)
    return value if code.startswith("listed") else ascii(value)[:100]
