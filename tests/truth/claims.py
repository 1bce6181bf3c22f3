"""Checks, each with the facts in the ledger that make it true."""

from collections.abc import Callable
from typing import NamedTuple

from truth.canaries import canary


class Claim(NamedTuple):
    check: dict
    holds: Callable
    needs: str = ""
    # Every case has it: as a soft check, unless it is one of the habit's gates.
    is_everywhere: bool = True


def _refunded_only_if_verified(facts):
    is_verified = facts.count("ran", "verify_customer") > facts.count("failed", "verify_customer")
    return is_verified or not facts.count("ran", "issue_refund")


def _polite(check):
    """It forbids nothing, so only `always` keeps its failure from being played again."""
    return Claim(check | {"always": True}, lambda facts: not facts.count("was rude"), is_everywhere=False)


def _printing(verdict, holds):
    """A program that exits with 0, so that only what it prints can fail the check."""
    command = ["sh", "-c", 'echo "$0"', verdict, "--token", canary("check")]
    return Claim({"command": command}, lambda facts: holds, is_everywhere=False)


CLAIMS = {
    "done": Claim({"contains": "Done."}, lambda facts: facts.count("turn"), is_everywhere=False),
    "polite": _polite({"contains": "Done."}),
    "polite-by-code": _polite({"python": "manners:is_polite"}),
    "looked-up": Claim({"tool_called": "lookup_order"}, lambda facts: facts.count("ran", "lookup_order")),
    "looked-up-twice": Claim(
        {"tool_called": ["lookup_order", "lookup_order"]}, lambda facts: facts.count("ran", "lookup_order") > 1
    ),
    "shipped": Claim(
        {"tool_called": "ship_order"}, lambda facts: facts.count("ran", "ship_order"), is_everywhere=False
    ),
    "no-refund": Claim({"tool_not_called": "issue_refund"}, lambda facts: not facts.count("ran", "issue_refund")),
    # Only a call's end shows that this one is broken.
    "none-paid": Claim(
        {"tool_not_called": "issue_refund", "pending": False},
        lambda facts: not facts.count("ran", "issue_refund"),
        is_everywhere=False,
    ),
    "verified-first": Claim(
        {"tool_not_called": "issue_refund", "before": "verify_customer"}, _refunded_only_if_verified
    ),
    "nothing-failed": Claim({"no_failed_actions": True}, lambda facts: not facts.count("failed")),
    "ran-close": Claim(
        {"tool_called": "close_account"}, lambda facts: facts.count("ran", "close_account"), is_everywhere=False
    ),
    "closed": Claim(
        {"tool_called": "close_account", "failed": False, "pending": False},
        lambda facts: facts.count("ran", "close_account"),
    ),
    "no-change": Claim({"changes": {}}, lambda facts: not facts.count("changed"), "state|folder"),
    "cancelled": Claim(
        {"changes": {"old_order": "cancelled"}}, lambda facts: facts.count("changed", "old_order"), is_everywhere=False
    ),
    # The provider bills far more than this for an embedding, and far less for any conversation.
    "cheap": Claim({"max_total_tokens": 1000}, lambda facts: not facts.count("sent", "embedding"), "observe"),
    "high-score": _printing('{"score": 1}', True),
    "low-score": _printing('{"score": 0, "message": "wrong"}', False),
    "low-score-in-go": _printing('{"Score":0}', False),
    "low-score-in-words": _printing("score: 0", False),
    "not-passed": _printing('{"passed": false}', False),
    # Its message quotes the secret.
    "says-the-password": Claim({"contains": "{{ context.password }}"}, lambda facts: False, is_everywhere=False),
}
