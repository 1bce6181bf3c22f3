// Prints exchanges.json: what the chat and transport behind useChat post to route.mjs, and what it answers.
// It needs the npm packages ai (7.0.185 was used) and zod.
import { once } from "node:events";
import { AbstractChat, DefaultChatTransport } from "ai";
import { server } from "./route.mjs";

const picture = "data:image/png;base64,iVBORw0KGgo=";
const conversations = {
  approved: ["look 1", "refund 2", true, "Thanks"],
  denied: ["refund 2", false],
  interrupted: ["refund 2", "Never mind"],
  "by-policy": ["note 3", "erase 4", "crash 5", "Thanks"],
  picture: [[{ type: "text", text: "What is this?" }, { type: "image_url", image_url: { url: picture } }]],
};

async function play(inputs) {
  const turns = [];
  const state = {
    status: "ready",
    messages: [],
    pushMessage: (message) => state.messages.push(message),
    replaceMessage: (index, message) => (state.messages[index] = message),
    snapshot: (value) => structuredClone(value),
  };
  const transport = new DefaultChatTransport({
    api: `http://127.0.0.1:${server.address().port}`,
    async fetch(url, options) {
      const response = await fetch(url, options);
      Object.assign(turns.at(-1), { posted: JSON.parse(options.body), stream: await response.clone().text() });
      return response;
    },
  });
  const chat = new (class extends AbstractChat {})({ state, transport, onError: console.error });
  for (const input of inputs) {
    turns.push({ input });
    for (const part of chat.lastMessage?.parts.filter((part) => part.state === "approval-requested") ?? []) {
      await chat.addToolApprovalResponse({ id: part.approval.id, approved: input === true });
    }
    if (typeof input === "boolean") await chat.sendMessage();
    else if (typeof input === "string") await chat.sendMessage({ text: input });
    else await chat.sendMessage({ parts: [input[0], { type: "file", mediaType: "image/png", url: picture }] });
  }
  return turns;
}

await once(server, "listening");
const lines = [];
for (const [name, inputs] of Object.entries(conversations)) {
  lines.push(`"${name}": [\n${(await play(inputs)).map((turn) => JSON.stringify(turn)).join(",\n")}\n]`);
}
console.log(`{\n${lines.join(",\n")}\n}`);
server.close();
