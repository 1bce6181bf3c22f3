target:
  python: agent:answer

cases:
  - id: change-of-mind
    turns:
      - input: Where is order 123?
        checks: [only_tools: [lookup_order]]
      - input: Cancel it.
        checks:
          - {tool_called: cancel_order, with: {order_id: "123"}}
    # These see the last reply, and the calls of every turn.
    checks:
      - contains: cancelled
      - tool_order: [lookup_order, cancel_order]

  - id: no-memory-of-other-cases
    input: Cancel it.
    checks: [contains: Which order, no_tools]
