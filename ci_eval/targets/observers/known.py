"""Every observer."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ci_eval.targets.context import Environment
from ci_eval.targets.observers.base import NewObservers, Observer, Observers
from ci_eval.targets.observers.mcp_relay import McpRelay
from ci_eval.targets.observers.model_traffic import ModelTraffic
from ci_eval.targets.observers.tool_log import ToolLog

OBSERVERS: list[type[Observer]] = [ToolLog, ModelTraffic, McpRelay]


def open_observers(options: Mapping[str, Any], environment: Environment, closing: ExitStack) -> NewObservers:
    makers = [maker for kind in OBSERVERS if (maker := kind.open(options, environment, closing))]
    return lambda: Observers([make() for make in makers])
