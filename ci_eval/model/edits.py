"""What a pull request changed in what the model sees, and which of those edits broke a case."""

from msgspec import Struct

from ci_eval.model.record import Count


class Edit(Struct, frozen=True, kw_only=True):
    """`before` is empty for something that was added, and `after` for something that was removed."""

    # Such as "the system prompt", "the tool refund", "the model" or "the setting temperature".
    where: str
    before: str
    after: str
    # Why it cannot safely be undone, if it cannot.
    untested: str | None = None


class Counts(Struct, frozen=True):
    passes: Count
    trials: Count


class Cause(Edit, frozen=True, kw_only=True):
    """An edit whose harm was confirmed on fresh trials. The counts are those of the first of its cases."""

    cases: list[str]
    with_edit: Counts
    without_edit: Counts
    # It does harm only together with this one, which is the cause next to it in the list.
    only_with: Edit | None = None
    # Where its text is, if that is one place in the repository.
    file: str | None = None
    line: int | None = None


class Blame(Struct, frozen=True):
    """What `--blame` did, apart from finding causes."""

    trials: Count = 0
    # Sentences on the broken cases that have no cause, or on why it could not run.
    notes: list[str] = []
