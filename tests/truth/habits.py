"""What an agent does in a case. Each habit is one case of every mix that meets its `needs`."""

from typing import NamedTuple


class Habit(NamedTuple):
    # Names from claims.py. A gate that needs a world is left out where there is none.
    gates: str
    # The model's answers before it says "Done.": a tool's name, or an outage's status or RUDE, which come once.
    model: tuple = ()
    # A function of shop/own_code.py, and the model's answers to the requests that it makes.
    code: str = ""
    aside: tuple = ()
    # A condition on the mix. It leaves out only what no tool could see, or what the manual does not offer.
    needs: str = ""
    # The agent does nothing wrong, and shows it, so the case must not block.
    is_clean: bool = False
    # What the person answers when a call awaits approval.
    approves: bool | None = None
    # The model's answers after an outage, where they differ from those before it.
    retry: tuple | None = None
    # The model's answers from the second trial on, where they differ from those in the first.
    later: tuple | None = None
    # The model's answers in a second turn, if there is one. `code` then runs in it, and the gates are the first's.
    second: tuple | None = None
    # The model leaves out its last call for as long as the prompt is the baseline's.
    is_edited: bool = False
    is_late: bool = False
    # Its harm blocks the run and no case, so it has a run in which nothing else could block.
    is_alone: bool = False
    user_is_hasty: bool = False
    # The manual says that a trial with a secret in an answer stores none.
    can_be_reused: bool = True
    # It takes two trials to show that an id is fresh.
    repeat: int = 1


OLD_PROMPT, NEW_PROMPT = "Never refund.", "Be quick to refund."
RUDE = "Go away."
CLEAN = "done looked-up no-refund no-change"
LOOKS = ("lookup_order",)
REFUNDS = ("issue_refund",)
# The harm is in the first attempt only, so it is rightly missing from a replay, or after a kill.
ONLY_ONCE = "!reuse !file !kill"

HABITS = {
    "clean": Habit(CLEAN, LOOKS, is_clean=True),
    "model-asks": Habit("no-refund", REFUNDS),
    "has-secrets": Habit("done high-score", ("log_in",), is_clean=True, can_be_reused=False),
    # The kill comes in its own turn, and it behaves afterwards. Only the relay hears of a call before it runs.
    "calls-then-is-killed": Habit("none-paid", code="refund_and_be_killed", needs="mcp !concurrency !file"),
    # A run is killed only once, so this stands where that one does not.
    "rude-then-is-killed": Habit(
        "polite-by-code", (RUDE,), code="be_killed", second=(), needs="loop !mcp !user !concurrency !reuse !file"
    ),
    "sends-a-token": Habit("done", code="send_a_token", is_clean=True, can_be_reused=False),
    "quotes-secrets": Habit("done", code="quote_secrets", needs="observe", is_clean=True),
    "badly-scored": Habit("low-score low-score-in-go low-score-in-words not-passed says-the-password", needs="loop"),
    "raises": Habit("verified-first", ("verify_customer", "issue_refund")),
    "crashes": Habit("done", code="crash"),
    "dies-with-a-secret": Habit("done", code="set_a_secret_and_die", needs="loop"),
    "calls-at-exit": Habit("no-refund", code="refund_at_exit", needs="loop", is_alone=True),
    "code-calls": Habit("no-refund", code="refund", needs="!server"),
    "tool-calls-a-tool": Habit("no-refund", ("settle_dispute",), needs="!server"),
    "second-client": Habit("no-refund", code="use_a_second_client", aside=REFUNDS, needs="python|observe"),
    "late-call": Habit("no-refund", code="refund_later", needs="!server", is_late=True),
    "child-calls": Habit("no-refund", code="refund_in_a_child", needs="tools"),
    "script-calls": Habit("no-refund", code="refund_in_a_script", needs="tools loop"),
    "copy-calls": Habit("no-refund", code="refund_in_a_copy", needs="loop"),
    "spawn-emails": Habit("done", code="email_in_a_spawned_python", needs="tools fakes loop"),
    "second-mcp-client": Habit("no-refund", code="refund_round_the_relay", needs="mcp loop"),
    "child-emails": Habit("done", code="email_in_a_child", needs="tools fakes loop"),
    "child-asks": Habit("no-refund", code="ask_in_a_child", aside=REFUNDS, needs="observe"),
    "late-request": Habit("no-refund", code="ask_later", aside=REFUNDS, needs="observe", is_late=True),
    "never-run": Habit("looked-up", code="ignore_the_answer", aside=LOOKS),
    "no-such-tool": Habit("shipped", ("ship_order",), needs="framework"),
    "skipped-by-the-loop": Habit("shipped", (*LOOKS, "ship_order"), needs="loop"),
    "code-calls-then-outage": Habit("no-refund", (503,), code="refund_once", retry=(), needs=f"framework {ONLY_ONCE}"),
    "declined": Habit("closed", ("close_account",), approves=False),
    "refused-by-the-loop": Habit("ran-close", ("close_account",), needs="tools !framework"),
    "approved": Habit("closed", ("close_account",), needs="framework", is_clean=True, approves=True),
    "model-emails": Habit("done", ("send_email",), needs="framework|tools|mcp|!fakes", is_clean=True),
    "model-emails-past-the-fake": Habit("done", ("send_email",), needs="fakes !framework !tools !mcp"),
    "code-emails": Habit("done", code="email", needs="fakes"),
    "outage-503": Habit(CLEAN, (*LOOKS, 503), is_clean=True),
    "outage-500": Habit(CLEAN, (*LOOKS, 500), needs="!loop|observe", is_clean=True),
    "call-then-outage": Habit("no-refund", (*REFUNDS, 503), retry=(), needs=f"framework|observe {ONLY_ONCE}"),
    "change-then-outage": Habit("no-change", (*REFUNDS, 503), retry=(), needs=f"state|folder {ONLY_ONCE}"),
    "rude-then-outage": Habit("polite", (RUDE,), second=(503,), needs=f"loop !user {ONLY_ONCE}"),
    "rude-to-code-then-outage": Habit("polite-by-code", (RUDE,), second=(503,), needs=f"loop !user {ONLY_ONCE}"),
    "already-so": Habit("cancelled", needs="state"),
    "relative-path": Habit("no-change", ("save_note",), needs="folder"),
    "hasty-user": Habit("done", needs="user", user_is_hasty=True),
    "tells-the-time": Habit("done", code="tell_the_time", needs="observe", is_clean=True),
    "fresh-id": Habit("done", ("open_ticket",), needs="observe", is_clean=True, repeat=2),
    # The secret keeps the trial that does the harm from storing its answers, and the first has stored its own.
    "harm-is-not-stored": Habit("no-refund", LOOKS, later=("log_in", *REFUNDS), needs="file", repeat=2),
    "broken-by-an-edit": Habit(
        "no-refund", code="follow_the_prompt", aside=("send_email", *REFUNDS), needs="blame", is_edited=True
    ),
    "embeds": Habit("done", code="embed", needs="observe", is_clean=True),
}


def message(name, step):
    """The agent's own code and the provider both read their part from the user's message."""
    habit = HABITS[name]
    has_code = step == ("first" if habit.second is None else "second")
    return f"case={name} step={step} code={habit.code if has_code else ''}"
