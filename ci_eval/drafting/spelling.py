"""Any JSON value as one line of YAML that reads back the same."""

import re
from typing import Any

from ci_eval.text import jsontext

# Editors that know only YAML 1.1 read the last six as booleans.
_WORD = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|y|n)\Z)[A-Za-z_][A-Za-z0-9_./-]*")
# YAML allows a key of 1,024 characters unless it is marked as one.
_LONGEST_KEY = 200


def flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(_pair(key, item) for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if not isinstance(value, str):
        return jsontext.dump(value)
    return value if _WORD.fullmatch(value) else quoted(value)


def quoted(text: str) -> str:
    escaped = "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in jsontext.dump(text))
    # A CI runner obeys ##[ anywhere in its log.
    return escaped.replace("##", "#\\x23")


def _pair(key: str, value: Any) -> str:
    written = flow(key)
    return f"{'? ' if len(written) > _LONGEST_KEY else ''}{written}: {flow(value)}"
