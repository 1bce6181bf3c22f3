"""Failures that cross package boundaries, named for what they cost."""


class CannotGate(Exception):
    """Nothing can be evaluated: a bad manifest, file or baseline, or a target that does not start."""


class NoResponse(Exception):
    """One call gave no usable response."""


class Unreadable(NoResponse):
    """The agent did answer, but we cannot see what it said."""


class Unsettled(Exception):
    """One check lacks the evidence to pass or fail."""


class Interrupted(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number
