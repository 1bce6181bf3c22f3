name: Stored report with faults
target: {python: "models:agent"}
pass_rate: baseline
checks: [not_contains: guarantee]
cases:
  - {id: whole, input: whole, checks: [no_tools]}
  - {id: hidden-calls, input: plain, checks: [no_tools]}
  - {id: crash, input: crash, checks: [tool_not_called: refund]}
  - {id: unreadable, input: unreadable}
  - {id: waits, input: waits, checks: [status: waiting, {tool_called: refund, pending: true}]}
  - {id: promise, turns: [input: a guarantee, input: whole]}
  - {id: crash-in-a-conversation, turns: [input: whole, input: crash, input: whole]}
