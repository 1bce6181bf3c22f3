// A Node agent whose tools are on an MCP server. It prints only its reply, and knows nothing of ci-eval.
import { readFileSync } from "node:fs";
import { connect } from "./client.mjs";

const shop = await connect(process.env.SHOP_SERVER);
const [order_id] = readFileSync(0, "utf8").match(/\d+/);
const status = await shop.call("lookup_order", { order_id });

if (status.includes("lost")) console.log(`It was lost. Your refund is ${await shop.call("issue_refund", { order_id })}.`);
else console.log(`It was ${status}.`);
shop.close();
