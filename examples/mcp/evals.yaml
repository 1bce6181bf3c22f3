# Needs: pip install openai-agents "mcp>=2"
target:
  python: app:connect
  factory: true

# lookup_order really runs on the server. A call to issue_refund never reaches it.
fakes:
  issue_refund: {returns: refunded}

cases:
  - id: mcp/lost-order
    input: Order 123 never came.
    checks:
      - {tool_called: lookup_order, result: {text: lost in the post}}
      - {tool_called: issue_refund, with: {order_id: "123"}, result: refunded, times: 1}
      - contains: refunded
