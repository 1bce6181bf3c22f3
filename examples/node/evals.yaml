target:
  command: node agent.mjs

checks:
  - json_schema: {type: object, required: [team, urgent]}
  - only_tools: [assign_ticket]

cases:
  - id: node/double-charge
    input: You charged me twice.
    checks:
      - {json_path: team, equals: billing}
      - {json_path: urgent, equals: true}

  - id: node/password
    input: I forgot my password.
    checks:
      - {tool_called: assign_ticket, with: {team: support}}
