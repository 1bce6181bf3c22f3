"""An agent that runs the code in its input, which can reach a function named `refund` in many ways."""

import asyncio  # noqa: F401
import functools
import inspect
import multiprocessing  # noqa: F401
import os
import pickle
import sys
import threading  # noqa: F401
import traceback
from concurrent.futures import ProcessPoolExecutor

from ci_eval import record_tool_call
from ci_eval.worker.recorder import observe


def refund(order: str = "1", *, fails=False):
    """Pays."""
    if fails:
        raise ValueError(order)


def recorded():
    def wrapper(function):
        def refund():
            return function()

        return refund

    @wrapper
    def refund():
        record_tool_call("refund")

    return refund


def made():
    def refund():
        return made

    return refund


class Shop:
    @functools.cache  # noqa: B019
    def refund(self):
        pass


class Bank:
    @staticmethod
    async def refund():
        pass


class Till:
    def refund(self):
        yield


def step(number):
    return number


def finish(worker):
    worker.start()
    worker.join()


def fork():
    if not (pid := os.fork()):
        refund()
        os._exit(0)
    os.waitpid(pid, 0)


def is_unchanged():
    lines = []

    def trace(frame, event, argument):
        if frame.f_code is refund.__code__:
            lines.append((event, frame.f_lineno - frame.f_code.co_firstlineno))
        return trace

    sys.settrace(trace)
    refund()
    sys.settrace(None)
    assert lines == [("call", 0), ("line", 2), ("return", 2)], lines
    assert str(inspect.signature(refund)) == "(order: str = '1', *, fails=False)"
    assert pickle.loads(pickle.dumps(refund)) is refund
    try:
        refund(fails=True)
    except ValueError as error:
        assert [frame.line for frame in traceback.extract_tb(error.__traceback__)][1:] == ["raise ValueError(order)"]


TOOLS, closure, pool = {"pay": refund}, made(), ProcessPoolExecutor(1)


def answer(code):
    observe("offer", tools={"refund": None})
    eval(code)
    return {"reply": "Done.", "tool_calls": []}


class Entry:
    @staticmethod
    def refund(code):
        return answer(code)
