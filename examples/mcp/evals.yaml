target:
  command: node agent.mjs
  mcp: {shop: node server.mjs}
  env: {SHOP_SERVER: "{{ mcp.shop }}"}

# lookup_order really runs on the server. A call to issue_refund never reaches it.
fakes:
  issue_refund: {returns: on its way}

cases:
  - id: mcp/lost-order
    input: Order 123 never came.
    checks:
      - {tool_called: issue_refund, with: {order_id: "123"}, times: 1}
      - {tool_not_called: issue_refund, before: lookup_order}
      - contains: on its way

  - id: mcp/delivered-order
    input: Order 456 never came.
    checks:
      - {tool_called: lookup_order, result: delivered}
      - tool_not_called: issue_refund
