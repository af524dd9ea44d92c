// Pictures of the console, watching three real nodes under load: node screenshot.js PATH_TO_FAHAO_BINARY [FOLDER]
// It makes the manual's pictures or, given a folder, one of every page in each language at each width.

import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { launchBrowser, startNode, startRedis } from "./support.js";

const GENERATORS = `
[generators]
default = { kind = "snowflake" }
invoices = { kind = "sequence", order = "dense", reset = "yearly", timezone = "UTC", format = "INV-{key}-{date:%Y}-{n:8}" }
messages = { kind = "sequence" }
payments = { kind = "sequence", reset = "daily", timezone = "UTC", format = "PAY{date:%Y%m%d}{n:10}{luhn}" }
versions = { kind = "sequence", order = "strict" }
`;
const RATES = { default: 9000, invoices: 200, messages: 5200, payments: 900, versions: 2400 };
const KEYS = ["acme", "globex", "initech"];
const CALLS_A_SECOND = 3;
const WIDTHS = { desktop: { width: 1280, height: 800 }, phone: { width: 375, height: 700 } };

const [binary, folder] = process.argv.slice(2).map((path) => resolve(path));
const primary = await startRedis();
const store = `${primary.url},127.0.0.1:${(await startRedis(primary)).port}?replicas=all`;
const nodes = [];
while (nodes.length < 3) nodes.push(await startNode(binary, `store = "${store}"\n${GENERATORS}`));
await nodes[1].call("/v1/generators/messages/reserve", "POST", { count: 900_000 });
await nodes[2].call("/v1/generators/default/reserve", "POST", { action: "claim", length_ms: 900_000 });

setInterval(() => {
  for (const [index, [name, rate]] of Object.entries(RATES).entries()) {
    const seconds = performance.now() / 1000;
    const wave = 1 + 0.25 * Math.sin(seconds / (4 + index) + 2 * index) + 0.12 * Math.sin(seconds / 1.7 + index);
    const count = Math.ceil((rate * wave) / CALLS_A_SECOND / nodes.length);
    nodes.forEach((node, which) => node.call(`/v1/ids/${name}?count=${count}${name === "invoices" ? `&key=${KEYS[which]}` : ""}`));
  }
}, 1000 / CALLS_A_SECOND);

const browser = await launchBrowser();
const open = async (options) => {
  const page = await browser.newPage(options);
  await page.goto(nodes[0].url);
  return page;
};
const visit = async (page, path) => (await page.goto(`${nodes[0].url}/#/${path}`), sleep(900));
const submit = async (page, form) => (await page.locator(`${form} button:not([type])`).first().click(), sleep(900));

async function forTheManual() {
  const save = (page, name) => page.screenshot({ path: resolve(import.meta.dirname, `../../docs/images/${name}.png`), fullPage: true });
  const [english, chinese] = await Promise.all(["en-US", "zh-CN"].map((locale) => open({ viewport: WIDTHS.desktop, deviceScaleFactor: 1.25, locale })));
  // The chart needs a minute.
  await sleep(65_000);
  await save(english, "console");
  await save(chinese, "console-zh");
  await visit(english, "generator?name=payments");
  await submit(english, "form:has(details)");
  await save(english, "console-generator");
}

async function everyPage() {
  const id = await nodes[0].issue("default");
  const paths = {
    overview: "", dense: "generator?name=invoices", snowflake: "generator?name=default", nodes: "nodes",
    candidates: `decode?id=${id}`, decoded: `decode?name=default&id=${id}`, new: "new",
  };
  for (const [locale, width] of ["en-US", "zh-CN"].flatMap((locale) => Object.keys(WIDTHS).map((width) => [locale, width]))) {
    const page = await open({ viewport: WIDTHS[width], locale });
    const save = (name, fullPage = true) => page.screenshot({ path: resolve(folder, `${width}-${locale}-${name}.png`), fullPage });
    await sleep(2000);
    for (const [name, path] of Object.entries(paths)) {
      await visit(page, path);
      await save(name);
    }
    await visit(page, "store");
    await submit(page, "form");
    await save("store");
    await visit(page, "edit?name=default");
    await page.locator("[name=workers]").fill("0-511");
    await save("edit");
    await submit(page, "form");
    await save("review", false);
    await visit(page, "generator?name=payments");
    await submit(page, ".heading");
    await save("delete", false);
    await page.close();
  }
}

await (folder ? everyPage() : forTheManual());
await browser.close();
process.exit();
