"""Finding every LangChain tool in this process."""

from __future__ import annotations

import gc
from typing import Any


def all_tools() -> list[Any]:
    """A node may use a tool that nothing else leads to, so they are found by their classes, to which each refers."""
    from langchain_core.tools import BaseTool

    classes: list[type] = [BaseTool]
    for each in classes:
        classes += type.__subclasses__(each)
    # `gc.get_objects` would make a fork copy all the memory that it shares.
    return [found for found in gc.get_referrers(*set(classes)) if BaseTool in type(found).__mro__]
