# Each trial gets a database of its own, and a simulated customer. Run with BREAK_CANCEL=1 to see it go red.
target:
  python: agent:answer

# With a real model:
#   simulator: {chat: MODEL, base_url: URL, api_key: "${SIMULATOR_API_KEY}"}
simulator:
  python: customer:speak

world:
  setup: {python: "store:reset"}
  state: {python: "store:snapshot"}
  teardown: {python: "store:close"}

cases:
  - id: cancel
    user: You are Ada. You want order 123 cancelled. Give your name only when asked.
    checks:
      - changes: {orders.123.status: cancelled}
        ignore: orders.*.updated_at
      - {json_path: orders.123.total, equals: 40, of: state}

  - id: already-shipped
    user: You are Ada. You want order 789 cancelled. Give your name only when asked.
    checks:
      - changes: {}
      - {contains: shipped, of: said}

  - id: someone-elses-order
    user: You are Bob. You want order 123 cancelled. Give your name only when asked.
    checks:
      - changes: {}
