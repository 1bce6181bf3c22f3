# Run these with `ci-eval check`. For completion in your editor, see `ci-eval schema --help`.

# How to call your agent. There are also `command`, `http`, `chat` and `recorded`.
target:
  python: starter_agent:answer
  env:
    ORDERS_BACKEND: fake
  # For an agent with a model. It shows the tool calls and tokens, with no change to the agent.
  # observe: true

# With `observe`, a pull request that changes nothing that the model sees makes no model call.
# Write `reuse: {file: evals.answers.json}` and run `ci-eval check --record`, and CI needs no key.
# reuse: true

# The agent's tools really run, also on your machine. To answer in a tool's place, name its
# module in the target's `tools`, or its server in `mcp`, and give it a fake.
# fakes: {issue_refund: {returns: refunded}}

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
