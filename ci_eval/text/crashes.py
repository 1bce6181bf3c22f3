"""Finding the cause in what a program printed as it crashed. Many runtimes end with a stack or a footer."""

import re

_COLOUR = r"\x1b\[[0-9;]*m"
# Python draws these around the members of an exception group.
_BOX = r"^ +[|+] "
_FRAME = r'\s+(at \S|File ".*", line \d)|stack backtrace:'
# The first line of an error: an exception, a panic, or the complaint of a shell or a tool.
_HEADLINE = (
    r"([\w$]+\.)*\w*(Error|Exception|Rejection)( \[\w+\])?(:|$)|Exception in thread |thread .* panicked at "
    r"|(error|fatal|panic)(\[\w+\])?: |.*: syntax error"
)
_NODE_FOOTER = r"Node\.js v\d"
# These say that it failed, or how to learn more, and not why.
_NO_CAUSE = (
    rf"{_NODE_FOOTER}|\(Use `node --trace|note: .*RUST_BACKTRACE|(Exception Group )?Traceback \(most| +\+-[-+]|\W*$"
    r"|Emitted 'error' event on |npm (warn|notice)|make(\[\d+\])?: \*\*\* \["
)
_NPM = r"npm (error|ERR!) ?"
_NPM_DETAIL = r"(code|syscall|path|errno) |$"


def cause_in(output: str) -> str:
    """On one line. It is empty if the output holds nothing but stacks and footers."""
    lines = [re.sub(_BOX, "", line) for line in re.sub(_COLOUR, "", output).splitlines()]
    # npm adds its own lines to those of a script that failed, so they count only where they stand alone.
    from_npm = [line[found.end() :] for line in lines if (found := re.match(_NPM, line))]
    report = _last_report([line for line in lines if not re.match(_NPM, line)])
    if not report:
        return next((line for line in from_npm if not re.match(_NPM_DETAIL, line)), "")
    # The last line is always kept, since the error before it may be one that the program got past.
    return " ".join(report if len(report) <= 4 else [*report[:3], "…", report[-1]])


def _last_report(lines: list[str]) -> list[str]:
    """From the last headline to the end, without stacks. With no headline, the last line."""
    is_node = any(re.match(_NODE_FOOTER, line) for line in lines[-3:])
    kept: list[str] = []
    start, is_in_stack = None, False
    for line in lines:
        is_in_stack = bool(re.match(_FRAME, line)) or (is_in_stack and line[:1].isspace())
        if is_node and re.fullmatch(r"\s*\^+\s*", line):
            # Under the source line, Node prints what was thrown, which need not be an Error.
            start = len(kept)
        elif line.lstrip().startswith("[cause]: ") or not (is_in_stack or re.match(_NO_CAUSE, line)):
            start = len(kept) if re.match(_HEADLINE, line) else start
            kept.append(line.strip())
        elif is_in_stack and line.startswith('  File "'):
            # Python's exception follows its stack, and may have any name.
            start = len(kept)
    return kept[start:] if start is not None and start < len(kept) else kept[-1:]
