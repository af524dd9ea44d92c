// Makes docs/images/console.png from three real nodes under load: node screenshot.js PATH_TO_FAHAO_BINARY

import { createServer } from "node:http";
import { once } from "node:events";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { launchBrowser, startNode, startRedis } from "./support.js";

const GENERATORS = `
[generators]
default = { kind = "snowflake" }
invoices = { kind = "sequence", order = "dense", reset = "yearly", format = "INV-{date:%Y}-{n:8}" }
messages = { kind = "sequence" }
payments = { kind = "sequence", reset = "daily", format = "PAY{date:%Y%m%d}{n:10}{luhn}" }
versions = { kind = "sequence", order = "strict" }
`;
const RATES = { default: 90_000, invoices: 2_000, messages: 52_000, payments: 9_000, versions: 24_000 };
const CALLS_A_SECOND = 4;

const store = await startRedis();
const nodes = [];
while (nodes.length < 3) nodes.push(await startNode(resolve(process.argv[2]), `store = "${store.url}"\n${GENERATORS}`));

// A load balancer in turn, so that the console hears from every node.
let polls = 0;
const balancer = createServer(async (request, response) => {
  const answer = await fetch(nodes[request.url === "/v1/status" ? polls++ % nodes.length : 0].url + request.url);
  response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") }).end(await answer.text());
}).listen(0, "127.0.0.1");
await once(balancer, "listening");

setInterval(() => {
  for (const [index, [name, rate]] of Object.entries(RATES).entries()) {
    const seconds = performance.now() / 1000;
    const wave = 1 + 0.25 * Math.sin(seconds / (4 + index) + 2 * index) + 0.12 * Math.sin(seconds / 1.7 + index);
    const count = Math.ceil((rate * wave) / CALLS_A_SECOND / nodes.length);
    for (const node of nodes) fetch(`${node.url}/v1/ids/${name}?count=${count}`).then((answer) => answer.arrayBuffer());
  }
}, 1000 / CALLS_A_SECOND);

const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.5, locale: "en-US" });
await page.goto(`http://127.0.0.1:${balancer.address().port}/`);
// The chart needs a minute, and reserves grow with uptime.
await sleep(180_000);
await page.screenshot({ path: resolve(import.meta.dirname, "../../docs/images/console.png"), fullPage: true });
await browser.close();
process.exit();
