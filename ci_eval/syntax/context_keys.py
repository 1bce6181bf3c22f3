"""{{ context.KEY }}: a value of the case's own `context`. Any other text in braces stays as it is."""

import re
from typing import Any

from ci_eval.syntax.paths import Lookup
from ci_eval.syntax.shapes import Invalid
from ci_eval.syntax.templates import as_typed
from ci_eval.text.wording import suggest

PLACEHOLDER = re.compile(r"\{\{\s*((?i:context)[.\[][^{}]*?)\s*\}\}")


def value_of(name: str, context: Any) -> Any:
    """Raises Invalid."""
    path = Lookup(name[len("context") :].removeprefix("."))
    if found := path.find(context):
        return found if path.many else found[0]
    if not isinstance(context, dict | list) or not context:
        raise Invalid(f"{{{{ {name} }}}} needs a `context` with that key")
    hint = suggest(path.first, context) if isinstance(context, dict) and path.first not in context else ""
    raise Invalid(f'{{{{ {name} }}}}: the `context` has no "{path.text}". {hint}'.strip())


def filled(text: str, context: Any) -> str:
    """Raises Invalid."""
    return PLACEHOLDER.sub(lambda match: as_typed(value_of(match[1], context)), text)
