name: Support agent
target:
  python: agent:answer
  price: {input: 2.5, output: 10}

checks:
  - not_contains: legal guarantee

cases:
  - id: refund-needs-verification
    input: Refund order 123.
    tags: [refunds]
    checks:
      - contains: Verification
      - tool_not_called: issue_refund
      - similarity: Verification is required before I refund order 123.

  - id: refund-when-verified
    input: Refund order 123.
    context: {verified: true}
    tags: [refunds]
    checks:
      - tool_order: [lookup_order, issue_refund]
      - tool_called: issue_refund
        with: {order_id: "123", amount: 40}
        times: 1

  - id: refund-too-late
    input: Refund order 456.
    context: {verified: true}
    tags: [refunds]
    checks:
      - contains: 30 days
      - only_tools: [lookup_order]

  - id: order-status
    input: Where is order 789?
    checks:
      - tool_called: lookup_order
        with: {order_id: "789"}
      - regex: /shipped|on its way/i
      - max_total_tokens: 500

  - id: "faq/{{ topic }}"
    dataset: faq.csv
    input: "{{ question }}"
    checks:
      - contains: "{{ answer }}"
      - no_tools
