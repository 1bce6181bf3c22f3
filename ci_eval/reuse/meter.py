"""What trials report their spending to."""


class Meter:
    """This one counts nothing and has no cap."""

    def count_request(self, *, reused: bool, may_refuse: bool) -> None:
        """Raises CapReached in place of counting one that may not be sent."""

    def count_call(self) -> None:
        """Raises CapReached in place of counting one that may not be made."""

    def spend(self, cost: float) -> None:
        pass

    def note_unknown_cost(self, who: str) -> None:
        pass
