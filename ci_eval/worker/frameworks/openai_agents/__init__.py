"""The OpenAI Agents SDK."""

from ci_eval.worker.frameworks.openai_agents.conversation import Conversation, is_agent
from ci_eval.worker.frameworks.openai_agents.hooks import install_hooks, on_each_run
from ci_eval.worker.frameworks.openai_agents.parts import context_type

__all__ = ["Conversation", "context_type", "install_hooks", "is_agent", "on_each_run"]
