// The input arrives on stdin, and the response goes to stdout.
import { text } from "node:stream/consumers";

const ticket = await text(process.stdin);
const team = /invoice|charge/i.test(ticket) ? "billing" : "support";

console.log(JSON.stringify({
  reply: { team, urgent: /twice|down/i.test(ticket) },
  tool_calls: [{ name: "assign_ticket", arguments: { team } }],
}));
