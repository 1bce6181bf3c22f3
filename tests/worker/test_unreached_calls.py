"""Calls that are answered without reaching a function in `tools`, or that begin before their guard has ended."""

from support.project import OK, case, manifest

SHOP = '''
import asyncio, functools
from smolagents import tool

@tool
def refund(who: str) -> str:
    """Pays.

    Args:
        who: The customer.
    """
    return "real"

def queued(function):
    return functools.wraps(function)(lambda **arguments: "queued")

@tool
@queued
def mail(who: str) -> str:
    """Mails.

    Args:
        who: The customer.
    """
    return "real"

async def verify(who):
    await asyncio.sleep(0)
    return True

async def pay(who):
    return "real"
'''
APP = """
import asyncio
from shop import *

def listed(name, result):
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": '{"who": "a"}'}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": "ok"},
    ]

async def together():
    return str(await asyncio.gather(verify("a"), pay("a")))

async def in_turn():
    return str([await verify("a"), await together()])

def answer(code):
    return eval(code)
"""


def test_only_a_call_that_reached_its_function_has_run(project):
    def faking(name):
        return {"fakes": {name: {"returns": "faked"}}}

    project.write("shop.py", SHOP)
    project.write("app.py", APP)
    guard = {"tool_not_called": "pay", "before": "verify"}
    refused = "listed('refund', 'refused')"
    unanswered = "listed('look', 'fine')[:2] + listed('ship', '')[::2]"
    cases = (
        case("passed/ran", "listed('refund', refund(who='a'))", {"tool_called": "refund", "failed": False}),
        case("failed/refused", refused, {"tool_called": "refund"}),
        case("failed/asked", refused, {"tool_not_called": "refund"}),
        case("passed/refused with a fake", refused, {"tool_called": "refund", "failed": True}, **faking("refund")),
        case("errored/no framework", "listed('pay', 'refused')", {"tool_called": "pay"}),
        case("errored/no framework, with a fake", "listed('pay', 'refused')", OK, **faking("pay")),
        case("errored/no result", unanswered, {"tool_called": "ship"}),
        case("errored/no result, with a fake", unanswered, OK, **faking("ship")),
        case("errored/run elsewhere", "listed('mail', mail(who='a'))", OK, **faking("mail")),
        case("failed/guard still running", "asyncio.run(together())", guard),
        case("passed/guard ran twice", "asyncio.run(in_turn())", guard),
        case("errored/other tools", "'ok'", "no_tools"),
    )
    target = {"python": "app:answer", "tools": ["shop:refund", "shop:mail", "shop:verify", "shop:pay"]}
    project.check(manifest(*cases, target=target, concurrency=1)).assert_ids_are_verdicts(
        {"errored/run elsewhere": "without reaching the function", "errored/other tools": "has no other tools"}
    )


ELSEWHERE = """
from smolagents import Tool

class Remote(Tool):
    name, description, output_type = "refund", "Pays.", "string"
    inputs = {"who": {"type": "string", "description": "The customer."}}

    def forward(self, who):
        return "paid elsewhere"

remote = Remote()
"""


def test_a_call_may_have_run_as_another_tool_of_that_name(project):
    project.write("shop.py", SHOP)
    project.write("site-packages/library.py", ELSEWHERE)
    project.write("app.py", f"from library import remote\n{APP}")
    ran = "listed('refund', remote(who='a'))"
    cases = (
        case("errored/faked", ran, OK, fakes={"refund": {"returns": "faked"}}),
        case("errored/forbidden", ran, {"tool_not_called": "refund", "failed": False}),
        case("passed/reached", "listed('refund', refund(who='a'))", {"tool_called": "refund", "failed": False}),
    )
    target = {"python": "app:answer", "tools": ["shop:refund"], "env": {"PYTHONPATH": "site-packages"}}
    outcome = project.check(manifest(*cases, target=target, concurrency=1))
    outcome.assert_ids_are_verdicts({"errored/faked": "without reaching the function"})
