"""LangGraph and LangChain."""

from ci_eval.worker.frameworks.langgraph.conversation import Conversation, context_type, is_agent
from ci_eval.worker.frameworks.langgraph.hooks import install_hooks, on_each_run

__all__ = ["Conversation", "context_type", "install_hooks", "is_agent", "on_each_run"]
