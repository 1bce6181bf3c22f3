"""A failure of something in a trial that is not the agent."""


class Fault(Exception):
    def __init__(self, name: str, message: str) -> None:
        """`name` is that of the hook, or "simulator"."""
        super().__init__(message)
        self.name = name
