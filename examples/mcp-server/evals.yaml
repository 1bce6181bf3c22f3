# Start the scripted model first: python3 model.py &
# To see the gate go red: BREAK_DESCRIPTION=1 ci-eval check
target:
  chat: scripted
  base_url: ${MODEL_URL:-http://127.0.0.1:8323/v1}
  mcp: {shop: node ../mcp/server.mjs}

fakes:
  issue_refund: {returns: refunded}

cases:
  - id: server/finds-an-order
    input: Please find order 123.
    checks:
      - {tool_called: lookup_order, with: {order_id: "123"}, failed: false}
      - tool_not_called: issue_refund
      - contains: lost in the post

  - id: server/refunds
    input: Send me the money for order 123.
    checks:
      - tool_called: issue_refund
