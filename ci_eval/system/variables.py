"""The variables that an agent inherits, and which have changed since a run."""

import os
import re
from collections.abc import Mapping
from hashlib import blake2b

from ci_eval.text import masking

# They say which shell, terminal, login, machine or CI job this is.
_OF_THE_PLACE = re.compile(
    r"_|(OLD)?PWD|SHLVL|SHELL|PATH|HOME|HOST(NAME)?|USER(NAME)?|LOGNAME|TMP(DIR)?|TE?MP|TERM|COLUMNS|LINES|CI|VIRTUAL_ENV"
    r"|(GITHUB|RUNNER|ACTIONS|GITEA|CI|GITLAB|CIRCLE|BUILDKITE|BUILD|JENKINS|KUBERNETES|SSH|XDG|TERM|PYTEST)_\w+"
    r"|(TMUX|ZELLIJ|ITERM|KITTY|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|GNOME|VTE|WT|WSL|VSCODE|DBUS|XPC|SYSTEMD)(_\w+)?"
    r"|(STARSHIP|ATUIN|DIRENV|FNM|_*MISE|_*P9K|SHELL_SESSION|MEMORY_PRESSURE)_\w+|\w+_(PID|TTY)"
    r"|STY|WINDOW(ID)?|COLORTERM|COLORFGBG|(WAYLAND_)?DISPLAY|XAUTHORITY|SESSION_MANAGER|SESSIONNAME|MANAGERPID"
    r"|INVOCATION_ID|JOURNAL_STREAM|SECURITYSESSIONID|LaunchInstanceID|__CF\w+|ImageVersion"
)


def digests(variables: Mapping[str, str]) -> dict[str, str]:
    """No secret goes into one: it could be guessed from there, and a run may go on with a new key."""
    own = ((name, value) for name, value in variables.items() if not _OF_THE_PLACE.fullmatch(name))
    masked = ((name, masking.mask(value)) for name, value in own if name.isascii() and not _is_key(name, value))
    return {name: _digest(value) for name, value in masked if value and value.strip() != masking.MASK}


def _is_key(name: str, value: str) -> bool:
    """MAX_TOKENS is none."""
    return masking.is_secret_name(name) and not value.isdigit()


def _digest(value: str) -> str:
    return blake2b(os.fsencode(value), digest_size=4).hexdigest()


def changed(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Nothing shows that a variable goes unread, since any library or program may read it."""
    return sorted(name for name in {*before, *now} if before.get(name) != now.get(name))
