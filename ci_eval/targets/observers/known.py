"""Every observer."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ci_eval.model.record import ToolCall
from ci_eval.targets.context import Environment
from ci_eval.targets.observers.base import NewObservers, Observer, Observers
from ci_eval.targets.observers.mcp_relay import McpRelay
from ci_eval.targets.observers.model_traffic import ModelTraffic
from ci_eval.targets.observers.tool_log import ToolLog

OBSERVERS: list[type[Observer]] = [ToolLog, ModelTraffic, McpRelay]


def open_observers(
    options: Mapping[str, Any], environment: Environment, closing: ExitStack, late_calls: list[ToolCall] | None = None
) -> NewObservers:
    """As each process is closed, `late_calls` gets those that it made after its last trial."""
    makers = [maker for kind in OBSERVERS if (maker := kind.open(options, environment, closing))]
    return lambda: Observers([make() for make in makers], late_calls)
