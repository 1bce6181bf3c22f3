name: Stored report
target: {python: "models:agent", price: {input: 1, output: 2}}
judge: {python: "models:judge"}
pass_rate: baseline
cases:
  - id: checks
    description: Every kind of value that a gate's identity is made from.
    tags: [smoke]
    input: {order: "123"}
    context: {user: café}
    checks:
      - contains: [shipped, "123"]
      - {regex: /shipped/i, of: reply.state, label: state}
      - {json_path: order, equals: "123"}
      - json_schema: {required: [state]}
      - length: {max: 99}
      - {tool_called: lookup, with: {id: {$regex: '\d+'}}, times: 1}
      - tool_order: [lookup, {name: notify, with: {}}]
      - any_of: [no_tools, max_cost: 1]
      - judge: Is polite
      - similarity: shipped
  - id: conversation
    turns:
      - {input: one, checks: [succeeded]}
      - {input: two, checks: [tool_not_called: refund]}
  - {id: skipped, input: x, skip: later, checks: [json]}
