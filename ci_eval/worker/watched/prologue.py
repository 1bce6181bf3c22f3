"""Putting `if probe: probe()` before a function's first line, in Python 3.9 to 3.11.

Later versions have sys.monitoring, so this file never needs to learn another bytecode. The function keeps its identity,
its signature and its line numbers, and gains no frame.
"""

from __future__ import annotations

import dis
import sys
from bisect import bisect_left
from collections.abc import Callable
from types import CodeType
from typing import Any

_NO_LOCATION = 0b11111000
_NO_LINE = 128


def with_prologue(code: CodeType, probe: object) -> CodeType:
    load = _instruction("LOAD_CONST", len(code.co_consts))
    changes = _for_311(code, load) if sys.version_info >= (3, 11) else _before_311(code, load)
    return code.replace(co_consts=(*code.co_consts, probe), co_stacksize=max(code.co_stacksize, 2), **changes)


def _instruction(name: str, argument: int = 0, least_size: int = 2) -> bytes:
    """An argument's higher bytes go before it, each in an instruction of its own."""
    *high, low = argument.to_bytes(max((argument.bit_length() + 7) // 8, least_size // 2), "big")
    return b"".join(bytes([dis.EXTENDED_ARG, byte]) for byte in high) + bytes([dis.opmap[name], low])


def _for_311(code: Any, load: bytes) -> dict[str, Any]:
    """Jumps are relative, so only the tables of locations and of exceptions have to move."""
    cache = _instruction("CACHE")
    call = _instruction("PUSH_NULL") + load + _instruction("PRECALL") + cache + _instruction("CALL") + cache * 4
    call += _instruction("POP_TOP")
    prologue = load + _instruction("POP_JUMP_FORWARD_IF_FALSE", len(call) // 2) + call
    start, added = code.co_code[::2].index(dis.opmap["RESUME"]) + 1, len(prologue) // 2

    # The first byte of a location has the top bit set, and says how many instructions it covers.
    table, covered, cut = code.co_linetable, 0, 0
    while covered < start or not table[cut] & 128:
        covered += (table[cut] & 7) + 1 if table[cut] & 128 else 0
        cut += 1

    handlers = b""
    for entry in vars(dis)["_parse_exception_table"](code):
        size, depth = (entry.end - entry.start) // 2, entry.depth << 1 | entry.lasti
        row = b"".join(map(_varint, (entry.start // 2 + added, size, entry.target // 2 + added, depth)))
        handlers += bytes([row[0] | 128]) + row[1:]
    return {
        "co_code": code.co_code[: 2 * start] + prologue + code.co_code[2 * start :],
        "co_linetable": table[:cut] + bytes([_NO_LOCATION]) * added + table[cut:],
        "co_exceptiontable": handlers,
    }


def _varint(number: int) -> bytes:
    digits = [number & 63]
    while number := number >> 6:
        digits.insert(0, number & 63 | 64)
    return bytes(digits)


def _before_311(code: Any, load: bytes) -> dict[str, Any]:
    """Some jumps are absolute. One whose target moves may need a longer argument, which moves others in turn."""
    unit = 2 if sys.version_info >= (3, 10) else 1
    start = 2 if dis.opname[code.co_code[0]] == "GEN_START" else 0
    call = load + _instruction("CALL_FUNCTION") + _instruction("POP_TOP")
    prologue = load + _instruction("POP_JUMP_IF_FALSE", (start + len(load) + 2 + len(call)) // unit) + call

    steps = [step for step in dis.get_instructions(code) if step.opcode != dis.EXTENDED_ARG]
    offsets = [0, *(step.offset + 2 for step in steps)]
    pieces = [code.co_code[begin:end] for begin, end in zip(offsets, offsets[1:])]
    while True:
        moved = [0]
        for piece in pieces:
            moved.append(moved[-1] + len(piece))
        moved = [new + (len(prologue) if old >= start else 0) for old, new in zip(offsets, moved)]
        before = list(pieces)
        for index, step in enumerate(steps):
            if step.opcode in dis.hasjabs or step.opcode in dis.hasjrel:
                origin = moved[index + 1] if step.opcode in dis.hasjrel else 0
                distance = moved[bisect_left(offsets, step.argval)] - origin
                pieces[index] = _instruction(step.opname, distance // unit, len(pieces[index]))
        if pieces == before:
            break

    def move(offset: int) -> int:
        """The prologue counts as part of the first line."""
        return offset if offset <= start else moved[bisect_left(offsets, offset)]

    body, table = b"".join(pieces), "co_linetable" if unit == 2 else "co_lnotab"
    return {"co_code": body[:start] + prologue + body[start:], table: _moved_lines(getattr(code, table), move)}


def _moved_lines(table: bytes, move: Callable[[int], int]) -> bytes:
    """Each pair is a number of bytes and a step in lines. In 3.9 the step follows the bytes, and in 3.10 precedes."""
    pairs: list[tuple[int, int]] = []
    offset = 0
    for size, step in zip(table[::2], table[1::2]):
        whole, rest = divmod(move(offset + size) - move(offset), 254)
        offset += size
        sizes = [254] * whole + [rest] if rest or not whole else [254] * whole
        others = [step if step == _NO_LINE and sys.version_info >= (3, 10) else 0] * (len(sizes) - 1)
        pairs += zip(sizes, [step, *others] if sys.version_info >= (3, 10) else [*others, step])
    return bytes(byte for pair in pairs for byte in pair)
