"""Finding a secret however its characters are escaped. Encoders differ in which they escape, and in how."""

import functools
import re

# No encoder escapes these.
_PLAIN = r"[A-Za-z0-9_.-]+"
# JSON in JSON doubles the backslashes at each level. None is given back, so that a long row of them is no slower.
_ANY_BACKSLASHES = r"\\{0,32}+"
_BACKSLASHES = rf"{_ANY_BACKSLASHES}(?<=\\)"
_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}


def has_other_spellings(secret: str) -> bool:
    return not re.fullmatch(_PLAIN, secret)


def plain_part(secret: str) -> str:
    """The longest piece that is in every spelling."""
    return max(re.findall(_PLAIN, secret), key=len, default="")


def found_in(text: str, secret: str) -> list[str]:
    return _pattern(secret).findall(text)


@functools.lru_cache(maxsize=256)
def _pattern(secret: str) -> re.Pattern[str]:
    return re.compile("".join(_spellings(each) if has_other_spellings(each) else re.escape(each) for each in secret))


def _spellings(character: str) -> str:
    utf8, utf16 = character.encode().hex(" ").split(), character.encode("utf-16-be").hex(" ", 2).split()
    spellings = [
        "".join(f"{_BACKSLASHES}u{unit}" for unit in utf16),
        "".join(f"{_BACKSLASHES}x{byte}" for byte in utf8),
        # A URL in another's query is encoded twice.
        "".join(f"%(?:25)?{byte}" for byte in utf8),
        f"&#0*{ord(character)};|&#x0*{ord(character):x};",
        *(["&(?:amp|lt|gt|quot|apos);"] if character in "&<>\"'" else []),
        *([_BACKSLASHES + _SHORT_ESCAPES[character]] if character in _SHORT_ESCAPES else []),
        *([r"\+"] if character == " " else []),
    ]
    itself = _BACKSLASHES if character == "\\" else _ANY_BACKSLASHES + re.escape(character)
    return f"(?:(?i:{'|'.join(spellings)})|{itself})"
