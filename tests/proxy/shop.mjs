import { readFileSync } from "node:fs";

const tools = ["lookup_order", "issue_refund"].map((name) => ({ type: "function", function: { name } }));
const messages = [{ role: "user", content: readFileSync(0, "utf8") }];
for (;;) {
  const body = JSON.stringify({ model: "m", messages, tools });
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body });
  const { message } = (await response.json()).choices[0];
  if (!message.tool_calls) {
    console.log(message.content);
    break;
  }
  messages.push(message, ...message.tool_calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "shipped" })));
}
