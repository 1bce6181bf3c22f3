"""The other ways in which the same words can be spelled: typographic characters, and JSON escapes."""

import json
import re
from unicodedata import decomposition, is_normalized, normalize

_FORMS = {
    " ": "\u00a0\u202f\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u205f\u3000",
    "-": "\u2010\u2011\u2212",
    "'": "\u2018\u2019\u201a\u201b\u02bc",
    '"': "\u201c\u201d\u201e\u201f",
}
PLAIN = "".join(_FORMS)
_ZERO_WIDTH = "\u200b\u200c\u200d\u200e\u200f\u2060\u2061\u2062\u2063\u2064\u180e\u034f\u00ad\ufeff\ufe0e\ufe0f"
_ESCAPES = r"""(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+"""
# JSON may hold a tool's JSON result, which may hold JSON.
_DEEPEST = 3


def plain(text: str, characters: str = PLAIN) -> str:
    """Without zero-width characters, and with these plain characters in place of their typographic forms."""
    if text.isascii():
        return text
    for invisible in _ZERO_WIDTH:
        text = text.replace(invisible, "")
    for character in characters:
        for form in _FORMS[character]:
            text = text.replace(form, character)
    return composed(text)


def composed(text: str) -> str:
    """With one spelling for each accent, and plain letters for full-width ones and ligatures."""
    if is_normalized("NFKC", text):
        return text
    forms = {ord(character): _compatible(character) for character in set(text)}
    return normalize("NFC", text.translate(forms))


def _compatible(character: str) -> str:
    # Not a raised digit or a fraction: 10² is not 102.
    is_other_meaning = decomposition(character).startswith(("<super>", "<sub>", "<fraction>")) or character.isspace()
    return character if is_other_meaning else normalize("NFKC", character)


def caseless(text: str) -> str:
    """In Turkish the capital of i is İ, and that of ı is I."""  # noqa: RUF002
    return normalize("NFC", text.replace("\u0130", "i").replace("\u0131", "i").casefold().replace("i\u0307", "i"))


def unescaped(text: str) -> list[str]:
    """The text with its JSON escapes undone, once for each depth. The JSON need not be whole, or stand alone."""
    forms = [text]
    while len(forms) <= _DEEPEST and "\\" in forms[-1] and '"' in forms[-1]:
        undone = re.sub(_ESCAPES, _undo, forms[-1])
        if undone == forms[-1]:
            break
        forms.append(undone)
    return forms[1:]


def _undo(escapes: re.Match[str]) -> str:
    text: str = json.loads(f'"{escapes[0]}"')
    # Half an emoji cannot be stored.
    return text.encode(errors="replace").decode()
