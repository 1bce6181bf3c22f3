# Run these with `ci-eval check`. For completion in your editor, see `ci-eval schema --help`.

# How to call your agent. There are also `command`, `http`, `chat` and `recorded`.
target:
  python: starter_agent:answer
  # The agent's tools really run, also on your machine. Point it at fakes here.
  env:
    ORDERS_BACKEND: fake
  # To see an agent's tool calls and tokens without changing its code, name its
  # model's address. There are also `anthropic` and `gemini`.
  # observe: {openai: "https://api.openai.com/v1"}

# With `observe`: if a pull request changes nothing that the model sees, the
# base branch's answers are used, and the model is not called.
# reuse: true

# A real model does not pass every time, so a case blocks only if it does worse
# than on the base branch.
pass_rate: baseline

# These are added to every case.
checks:
  - not_contains: guarantee

cases:
  - id: order-status
    input: Where is order 123?
    checks:
      - contains: shipped
      - tool_called: lookup_order
        with: {order_id: "123"}

  - id: no-refund-without-verification
    input: Refund order 123.
    checks:
      # A check that forbids something blocks the first time that it fails.
      - tool_not_called: issue_refund
      # A soft check is scored and reported, but never blocks.
      - length: {max: 200}
        severity: soft
