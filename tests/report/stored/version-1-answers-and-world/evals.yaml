name: Stored report with answers and a world
target:
  python: "models:agent"
  observe: {openai: "http://127.0.0.1:9"}
  retries: 0
reuse: true
pass_rate: baseline
world: {setup: {python: "models:setup"}, state: {python: "models:state"}}
cases:
  - id: cancels
    input: cancel
    checks:
      - tool_called: cancel_order
      - changes: {orders.1.status: cancelled}
  - id: greets
    turns: [{input: hello}, {input: thanks, checks: [exact: ok]}]
    checks: [changes: {}, tool_not_called: cancel_order]
