"""The one error of the worker's own."""


class Refused(Exception):
    """The trial cannot go on as it was asked for. The text says why, and needs no type's name before it."""
