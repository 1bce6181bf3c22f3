"""What coding agents write of the machine that they run on. No change to a project can be the cause of it."""

from ci_eval.formats import claude_code
from ci_eval.syntax.patterns import Pattern, plain_pattern

# By the start of the client's User-Agent.
_OF_THE_MACHINE = {
    claude_code.CLIENT: (
        r"(?m)(?<=^ - (?:OS Version|Shell): |^Git user: ).+",
        r"(?<=<duration_ms>|\bduration_ms: )\d+|(?<=\bcch=)\w+",
        r"(?<=/claude-)\d+(?=/)",
    ),
    "codex": (
        r"(?<=\bWall time:? )[\d.]+(?= seconds)|(?<=\bwall_time_seconds\W{1,3})[\d.e-]+",
        r"(?<=<timezone>)[^<]+|(?<=<shell>)[^<]+",
    ),
    "GeminiCLI": (r"(?<=\.gemini/tmp/)[\w-]+", r"(?<=\bProcess Group PGID: )\d+"),
}


def ignored_for(client: str) -> list[Pattern]:
    return [plain_pattern(text) for name, texts in _OF_THE_MACHINE.items() if client.startswith(name) for text in texts]
