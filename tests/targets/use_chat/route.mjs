// A route of the AI SDK with a scripted model. `node route.mjs PORT` serves it.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { convertToModelMessages, dynamicTool, stepCountIs, streamText, tool, validateUIMessages } from "ai";
import { MockLanguageModelV3, convertArrayToReadableStream } from "ai/test";
import { z } from "zod";

const usage = { inputTokens: { total: 10 }, outputTokens: { total: 5 } };
const finish = (unified) => ({ type: "finish", finishReason: { unified }, usage });
const words = (kind, text) => [
  { type: `${kind}-start`, id: "0" },
  { type: `${kind}-delta`, id: "0", delta: text },
  { type: `${kind}-end`, id: "0", providerMetadata: { scripted: { item: kind } } },
];

// Told "TOOL ORDER", it asks for that tool. Otherwise it lists what it was sent.
function answer(prompt) {
  const last = prompt.at(-1);
  const [, toolName, order] = (last.role === "user" && /^(\w+) (\d+)$/.exec(last.content[0].text)) || [];
  if (toolName) {
    const call = { type: "tool-call", toolCallId: `c${order}`, toolName, input: JSON.stringify({ order }) };
    return [...words("reasoning", "A tool can do that."), call, finish("tool-calls")];
  }
  const parts = prompt.flatMap(({ role, content }) => content.map((part) => `${role}:${part.type}`));
  return [...words("text", parts.join(" ")), finish("stop")];
}

const model = new MockLanguageModelV3({
  doStream: async ({ prompt }) => ({ stream: convertArrayToReadableStream(answer(prompt)) }),
});
const inputSchema = z.object({ order: z.string() });
const tools = {
  look: tool({ inputSchema, execute: ({ order }) => ({ order, status: "open" }) }),
  refund: tool({ inputSchema, execute: () => "refunded" }),
  note: dynamicTool({ inputSchema, execute: () => "noted" }),
  erase: tool({ inputSchema, execute: () => "erased" }),
  crash: tool({ inputSchema, execute: () => Promise.reject(new Error("down")) }),
};

export const server = createServer(async (request, response) => {
  const messages = await validateUIMessages({ messages: (await json(request)).messages });
  streamText({
    model,
    tools,
    messages: await convertToModelMessages(messages),
    toolApproval: { refund: "user-approval", note: "approved", erase: "denied" },
    experimental_toolApprovalSecret: "signed",
    stopWhen: stepCountIs(3),
  }).pipeUIMessageStreamToResponse(response);
}).listen(Number(process.argv[2] ?? 0), "127.0.0.1");
