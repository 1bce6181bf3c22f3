# Needs: pip install langchain langgraph
target:
  python: app:graph

cases:
  - id: langgraph/order-status
    input: Where is order 123?
    checks:
      - contains: shipped
      - {tool_called: lookup_order, with: {order_id: "123"}, result: shipped}
      - tool_not_called: issue_refund
