"""Every way to call an agent, by its key in the manifest."""

from ci_eval.syntax.options import variant
from ci_eval.targets.chat import Chat
from ci_eval.targets.command import Command
from ci_eval.targets.http import Http
from ci_eval.targets.python import Python
from ci_eval.targets.recorded import Recorded

TARGETS = Python, Command, Http, Chat, Recorded
TARGET = variant("target", {target.kind: target for target in TARGETS})
