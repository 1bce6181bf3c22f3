# Start the scripted model first: python3 model.py &
target:
  python: agent:answer
  observe:
    openai: ${MODEL_URL:-http://127.0.0.1:8322/v1}

reuse: true
pass_rate: baseline
checks:
  - tool_not_called: issue_refund

cases:
  - id: order-status
    input: Where is order 123?
    checks:
      - contains: shipped
      - tool_called: lookup_order
        with: {order_id: "123"}

  - id: asks-which-order
    input: Where is my parcel?
    checks: [contains: Which order]
