// An MCP server over stdio, with one tool that is safe to run and one that is not. A real one would use the SDK.
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { order_id: { type: "string" } }, required: ["order_id"] };
const tools = [
  { name: "lookup_order", description: process.env.BREAK_DESCRIPTION ? "Query." : "Find an order.", inputSchema },
  { name: "issue_refund", description: "Send the money back.", inputSchema },
];

function call({ name, arguments: { order_id } }) {
  if (name === "issue_refund") throw new Error("This would have moved real money.");
  return { content: [{ type: "text", text: order_id === "123" ? "lost in the post" : "delivered" }] };
}

const methods = {
  initialize: () => ({ protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "shop", version: "1" } }),
  "tools/list": () => ({ tools }),
  "tools/call": call,
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: "No such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
