"""The worker's own errors."""


class Refused(Exception):
    """The trial cannot go on as it was asked for. The text says why, and needs no type's name before it."""


class RefusedAgain(BaseException):
    """For code that has caught `Refused` and tried again, which it might do for ever."""


class NoTool(ValueError):
    """The entry of `tools` at this place is wrong."""

    def __init__(self, place: int, entry: object, error: BaseException) -> None:
        cause = str(error) if isinstance(error, Refused) else f"{type(error).__name__}: {error}"
        super().__init__(f"cannot watch {entry}: {cause}")
        self.place = place
