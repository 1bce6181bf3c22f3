// As much of an MCP client as these examples need, so that they run with nothing installed.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

export async function connect(program) {
  const server = spawn(program, { stdio: ["pipe", "pipe", "inherit"], shell: process.platform === "win32" });
  const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const send = (message) => server.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
  let id = 0;

  async function ask(method, params) {
    send({ id: ++id, method, params });
    const { result, error } = JSON.parse((await lines.next()).value);
    if (error) throw new Error(error.message);
    return result;
  }

  await ask("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "agent", version: "1" } });
  send({ method: "notifications/initialized" });
  return {
    call: async (name, args) => (await ask("tools/call", { name, arguments: args })).content[0].text,
    close: () => server.stdin.end(),
  };
}
