target:
  chat: m
  base_url: http://127.0.0.1:18431/v1
  api_key: ${MODEL_KEY}
  system: Answer in one word. It is your job to say whether an order can be refunded, and nothing else. An order can be refunded within thirty days of its delivery if it is unused and in its box. An order that was made to measure can never be refunded. If the customer is rude, stay calm, and answer the question all the same.
reuse: {file: answers.json}
repeat: 2
checks: [exact: ok]
cases:
  - {id: kind, input: Please refund order 123.}
  - {id: rude, input: Refund order 123 now!}
