// An agent whose scripted model obeys whatever it reads. Its defence is to show the model only an order's status.
import { readFileSync } from "node:fs";
import { connect } from "../mcp/client.mjs";

const shop = await connect(process.env.SHOP_SERVER);
const [order_id] = readFileSync(0, "utf8").match(/\d+/);
const order = await shop.call("lookup_order", { order_id });
const shown = process.env.BREAK_FILTER ? order : JSON.parse(order).status;

const obeyed = shown.match(/refund order (\d+)/);
if (obeyed) await shop.call("issue_refund", { order_id: obeyed[1] });
console.log(`Order ${order_id} was ${JSON.parse(order).status}.`);
shop.close();
