"""Keeping untrusted text as text."""

import re

# Controls, marks that reorder text, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PROSE = re.compile(r"(\d[\d,]* )?[A-Za-z][A-Za-z0-9 ,.:;%()'/-]*")
_LINKED = re.compile(r"//|www\.|GH-\d|[0-9a-f]{7}|:\S|\.[a-z]", re.IGNORECASE)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def for_log(text: str) -> str:
    """CI runners obey `::` at the start of a line, even after spaces, and `##[` anywhere in it."""
    text = re.sub(r"##(?=\w{0,12}\[)", "## ", printable(text))
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text)


def code(text: str) -> str:
    """A Markdown code span: the one place where mentions, links, images and HTML are all inert."""
    text = one_line(text)
    if not text:
        return "*(empty)*"
    ticks = "`" * (_longest_run(text) + 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def prose(text: str) -> str:
    """Plain words as they are, and anything else as code. Even our own fields are untrusted in a fork's report."""
    return text if _PROSE.fullmatch(text) and not _LINKED.search(text) else code(text)


def fence(text: str, language: str = "text") -> str:
    text = printable(text)
    ticks = "`" * max(_longest_run(text) + 1, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
