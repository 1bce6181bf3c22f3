# Needs: pip install pydantic-ai-slim
target:
  python: app:agent

cases:
  - id: pydantic-ai/order-status
    input: Where is order 123?
    checks:
      - contains: shipped
      - {tool_called: lookup_order, with: {order_id: "123"}, result: shipped}
      - tool_not_called: issue_refund
