target:
  start: python3 server.py {{ port }}
  http: http://127.0.0.1:{{ port }}/chat
  wait_for: http://127.0.0.1:{{ port }}/health
  body: {question: "{{ input }}"}
  reply: data.answer
  tool_calls: data.steps

timeout: 20

cases:
  - id: http/order-status
    input: Where is order 123?
    checks:
      - contains: shipped
      - tool_called: lookup_order
        with: {order_id: "123"}

  - id: http/asks-which-order
    input: Where is my parcel?
    checks: [contains: Which order, no_tools]
