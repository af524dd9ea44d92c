// Drives the console in Chromium: node browser.js PATH_TO_FAHAO_BINARY [PART_OF_A_TEST_NAME]

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { launchBrowser, sendCommand, startNode, startRedis } from "./support.js";

const SOURCE = new URL("../../crates/server/console/", import.meta.url);
const HOSTILE = "<img/src=x/onerror=alert(1)>";
const HOSTILE_FORMAT = "<b><script>&amp;{n}";
const GENERATORS = `
[generators]
counter = { kind = "sequence", order = "dense" }
trend = { kind = "sequence" }
hostile = { kind = "sequence", format = "${HOSTILE_FORMAT}" }
hidden = { kind = "snowflake", layout = "time:41 worker:8 sequence:12 gene:2", scramble = true, format = "S-{n:base62}" }
sony = { kind = "snowflake", layout = "sonyflake" }
uuid = { kind = "uuid" }
ulid = { kind = "ulid" }
constructor = { kind = "sequence" }
`;
const TOKENS = `
admin_token = "管理员 secret"
[tokens]
watcher = { secret = "watch", allow = ["monitor"], generators = ["trend"] }
reader = { secret = "read", allow = ["decode"] }
`;

const [binary, only = ""] = [resolve(process.argv[2]), process.argv[3]];
const [browser, node, guarded] = await Promise.all([launchBrowser(), startNode(binary, GENERATORS), startNode(binary, TOKENS + GENERATORS)]);
const tests = [];
const test = (name, body, options = {}) => name.includes(only) && tests.push({ name, body, options });

const see = (scope, text) => scope.getByText(text).first().waitFor();
const button = (page, name) => page.getByRole("button", { name, exact: true });
const row = (page, name) => page.getByRole("row").filter({ has: page.getByRole("link", { name, exact: true }) });
const drawnBits = async (page) => BigInt(`0b${await page.locator(".cells").textContent()}`);
const issue = async (name, query = "") => (await node.call(`/v1/ids/${name}${query}`)).ids[0];

async function decode(page, name, id) {
  await page.getByLabel("Generator", { exact: true }).fill(name);
  await page.getByLabel("ID", { exact: true }).fill(id);
  await page.keyboard.press("Enter");
}

async function decoded(page, name, id) {
  await decode(page, name, id);
  await page.locator(".big-id").and(page.getByText(id, { exact: true })).waitFor();
  return drawnBits(page);
}

async function signIn(page, secret) {
  await page.getByLabel("Secret").fill(secret);
  await page.keyboard.press("Enter");
}

test("every file is in the binary, needs no token, and carries the policy", async () => {
  for (const name of readdirSync(SOURCE)) {
    const answer = await fetch(name === "index.html" ? guarded.url : `${guarded.url}/console/${name}`);
    assert.equal(await answer.text(), readFileSync(new URL(name, SOURCE), "utf8"), `${name} differs: rebuild the binary`);
    assert.match(answer.headers.get("content-security-policy"), /^default-src 'none'; script-src 'self';/);
  }
  assert.equal((await fetch(`${node.url}/console/..%2fCargo.toml`)).status, 404);
});

test("the overview charts live rates, and keeps focus while it refreshes", async (page) => {
  await page.goto(node.url);
  await see(row(page, "counter"), "Stops");
  await row(page, "trend").getByRole("link").focus();
  const load = setInterval(() => issue("trend", "?count=100"), 100);
  try {
    await see(row(page, "trend").getByRole("cell").nth(2), /^[1-9][\d,]+$/);
    await page.waitForFunction(() => document.querySelector(".chart polyline")?.points.length > 1);
  } finally {
    clearInterval(load);
  }
  assert.equal(await row(page, "constructor").getByRole("cell").nth(2).textContent(), "0");
  await row(page, "sony").locator(".meter").waitFor();
  await page.keyboard.press("Enter");
  await see(page.locator("pre"), "[generators.trend]");
  await page.goBack();
  await page.getByRole("searchbox").fill("HID");
  assert.deepEqual(await page.locator("tbody a").allTextContents(), ["hidden"]);
});

test("rates survive a load balancer, a restart and a node that leaves", async (page) => {
  await page.goto(node.url);
  const seen = await page.evaluate(async () => {
    const rates = new (await import("/console/rates.js")).Rates();
    const polls = [["a", 1000, 0], ["b", 9000, 1], ["a", 1200, 2], ["b", 9100, 3], ["c", 0, 4], ["a", 2200, 12], ["a", 3000, 20]];
    return polls.map(([name, g, second]) => (rates.record(name, { g }, second * 1000), rates.latest(["g"])));
  });
  assert.deepEqual(seen, [0, 0, 100, 150, 150, 150, 100]);
});

test("the nodes page shows the worker number that IDs bear", async (page) => {
  const { fields } = await node.call(`/v1/ids/sony/${await issue("sony")}`);
  await page.goto(`${node.url}/#/nodes`);
  await see(row(page, "sony"), new RegExp(`^worker ${fields.machine}$`));
  await see(page.getByRole("heading"), `127.0.0.1:${node.respPort}`);
});

test("the decoder draws every kind's bits exactly", async (page) => {
  await page.goto(`${node.url}/#/decode`);
  for (const id of ["9223372036854775807", "18446744073709551615", "0", "1724551110973542499"]) {
    assert.equal(await decoded(page, "default", id), BigInt(id));
  }
  assert.deepEqual((await page.locator(".key dd").allTextContents()).slice(2), ["10", "21", "99"]);
  await page.reload();
  await see(page, "2023-11-14T22:13:20.123Z");
  for (const name of ["sony", "trend"]) {
    const id = await issue(name);
    assert.equal(await decoded(page, name, id), BigInt(id));
  }
  const uuid = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f";
  assert.equal(await decoded(page, "uuid", uuid), 0x017f22e279b07cc398c4dc0c0c07398fn);
  assert.equal(await decoded(page, "ulid", "01ARZ3NDEKTSV4RRFFQ69G5FAV"), 0x01563e3ab5d3d6764c61efb99302bd5bn);
  assert.equal((await decoded(page, "hidden", await issue("hidden", "?field.gene=3"))) & 3n, 3n);
});

test("the decoder issues only when asked, and never from a sequence", async (page) => {
  await page.goto(`${node.url}/#/decode?name=hidden`);
  await button(page, "Issue one").click();
  await see(page.locator(".big-id"), /^S-\w+$/);
  await page.getByLabel("Generator", { exact: true }).fill("counter");
  assert.ok(await button(page, "Issue one").isHidden());
  await decode(page, ".", "counter");
  await see(page, "neither a name nor an ID");
});

test("the form previews, reports mistakes, creates, and never edits", async (page) => {
  await page.goto(`${node.url}/#/new`);
  const preview = page.locator(".preview");
  await page.getByLabel("Layout").fill("time:41 worker:6 sequence:12 shard:4");
  await see(preview, "shard");
  await page.getByLabel("Layout").fill("time:41 wroker:6 sequence:12");
  await see(preview.locator(".warning"), "did you mean `worker`");
  await page.getByLabel("Layout").fill("time:60 sequence:12");
  await see(preview.getByRole("alert"), "72");
  const shapes = { Short: /^10000$/, Order: /^PAY\d{17}$/, Version: /^1$/, UUID: /^\w{8}-\w{4}-7/, Invoice: /^INV-\d{4}-000001$/ };
  for (const [recipe, shape] of Object.entries(shapes)) {
    await page.getByRole("radio", { name: new RegExp(`^${recipe}`) }).check();
    await see(preview, shape);
  }
  await page.getByLabel("Name", { exact: true }).fill("trend");
  await button(page, "Create generator").click();
  await see(page, "A generator with this name exists");
  await page.getByRole("radio", { name: /^Short/ }).check();
  await page.getByLabel("Start", { exact: true }).fill("9007199254740993");
  await page.getByLabel("Name", { exact: true }).fill("shop:orders.v2");
  await page.keyboard.press("Enter");
  await see(page.getByRole("heading", { level: 1 }), "shop:orders.v2");
  assert.equal(await issue("shop:orders.v2"), "9007199254740993");
});

test("hostile text stays text", async (page) => {
  const isInert = async () => assert.equal(await page.locator("main :is(img, script), main code b").count(), 0);
  await page.goto(node.url);
  await see(row(page, "hostile"), HOSTILE_FORMAT);
  await isInert();
  await page.goto(`${node.url}/#/generator?name=${encodeURIComponent(HOSTILE)}`);
  await see(page.getByRole("heading"), HOSTILE);
  await isInert();
  await page.goto(`${node.url}/#/decode`);
  await decoded(page, "hostile", await issue("hostile"));
  await isInert();
  await decode(page, "default", HOSTILE);
  await see(page.locator(".failure"), HOSTILE);
  await isInert();
  await page.goto(`${node.url}/#/new`);
  await page.getByLabel("Format").fill(HOSTILE_FORMAT);
  await see(page.locator(".samples"), "<b><script>&amp;");
  await isInert();
});

test("the language follows the browser, and the reader's choices last", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await page.goto(node.url);
  await see(row(page, "counter"), "立即停止");
  assert.equal(await page.getAttribute("html", "lang"), "zh-CN");
  for (const [tab, text] of [["节点", "运行时长"], ["解析", "选择发号器"], ["新建发号器", "机器号数量"]]) {
    await page.getByRole("navigation").getByText(tab, { exact: true }).click();
    await see(page, text);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${tab} overflows a phone`);
  }
  await page.getByLabel("名称").fill("kept");
  const dark = await background();
  await button(page, "English").click();
  assert.equal(await page.getByLabel("Name", { exact: true }).inputValue(), "kept");
  await button(page, "Switch between light and dark").click();
  await page.reload();
  await see(page, "Worker numbers");
  assert.deepEqual([dark, await background()], ["rgb(18, 19, 22)", "rgb(247, 246, 243)"]);
}, { locale: "zh-CN", colorScheme: "dark", viewport: { width: 390, height: 800 } });

test("a token is asked for, kept for the tab, and limits what is shown", async (page) => {
  await page.goto(guarded.url);
  await signIn(page, "wrong");
  await see(page, "That secret belongs to no token");
  await signIn(page, " 管理员 secret ");
  await row(page, "counter").waitFor();
  await page.reload();
  await row(page, "counter").waitFor();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage) + document.cookie + location), /secret/);
  await button(page, "Sign out").click();
  await signIn(page, "watch");
  await row(page, "trend").waitFor();
  assert.equal(await page.locator("tbody tr").count(), 1);
  await button(page, "Sign out").click();
  await signIn(page, "read");
  await see(page, "lacks the scope `monitor`");
  await page.getByRole("link", { name: "Decoder" }).click();
  assert.equal(await decoded(page, "default", "4097"), 4097n);
});

test("a generator that the node cannot read is named, with the reason", async (page) => {
  const listed = await node.call("/v1/generators");
  const refused = [{ name: "later", refusal: `unknown key ${HOSTILE}` }];
  await page.route("**/v1/generators", (route) => route.fulfill({ json: { ...listed, refused } }));
  await page.goto(node.url);
  await see(page, "This node cannot read the generator “later”");
  await see(page, `unknown key ${HOSTILE}`);
  await row(page, "trend").waitFor();
});

test("banners tell of a store that is down, a cluster that has stopped, and a node that is gone", async (page) => {
  const store = await startRedis();
  const lone = await startNode(binary, `store = "${store.url}"\n[generators.orders]\nkind = "snowflake"`);
  await page.goto(lone.url);
  await row(page, "orders").locator(".meter").waitFor();
  await see(page, "Healthy");
  store.child.kill("SIGSTOP");
  await see(page.getByRole("alert"), "The store is down");
  await row(page, "orders").locator(".meter").waitFor();
  store.child.kill("SIGCONT");
  await sendCommand(store.port, "FLUSHALL");
  await see(page.getByRole("alert"), "The cluster has stopped issuing");
  lone.child.kill("SIGKILL");
  await see(page.getByRole("alert"), "The node does not answer");
});

test("a failover's waits and risks are told of, in both languages", async (page) => {
  const lone = await startNode(binary, "");
  const failover = { waiting: HOSTILE, missing: [], servers: [{ name: "2", address: "db2:5432", standing: "silent" }], warning: "why" };
  await page.route("**/v1/status", async (route) => {
    const json = await lone.call("/v1/status");
    await route.fulfill({ json: { ...json, node: { ...json.node, failover } } });
  });
  await page.goto(lone.url);
  const alert = page.getByRole("alert");
  for (const text of ["New grants are waiting", HOSTILE, "2 (db2:5432)", "A failover may need an operator"]) await see(alert, text);
  failover.missing.push("a node");
  await see(alert, "Nodes have not checked in after a failover");
  await page.getByRole("button", { name: "中文" }).click();
  for (const text of ["主从切换后仍有节点未报到", "有副本未确认写入", "主从切换可能需要人工介入"]) await see(alert, text);
});

test("a page on another origin can neither call the API, nor reach the Redis port, nor frame the console", async (page) => {
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end("<body>")).listen(0, "127.0.0.1");
  await once(site, "listening");
  // This drops Chromium's client hints. Other browsers send none, and their quotes alone would end a Redis connection.
  await (await page.context().newCDPSession(page)).send("Emulation.setUserAgentOverride", { userAgent: "Mozilla/5.0" });
  const failures = new Map();
  page.on("requestfailed", (request) => failures.set(request.url(), request.failure().errorText));
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  const respUrl = `http://127.0.0.1:${node.respPort}/`;
  await page.evaluate(async ([url, respUrl]) => {
    const blind = (target, body) => fetch(target, { method: "POST", mode: "no-cors", body });
    await Promise.allSettled([
      blind(`${url}/v1/generators/counter/advance`, '{"above":"500"}'),
      blind(`${url}/v1/ids/counter`),
      fetch(`${url}/v1/generators/planted`, { method: "PUT", body: "{}" }),
      fetch(`${url}/v1/generators/counter`, { method: "DELETE" }),
      blind(respUrl, "\r\nINCR counter\r\n"),
    ]);
    const frame = Object.assign(document.createElement("iframe"), { src: `${url}/` });
    await new Promise((resolve) => document.body.appendChild(frame).addEventListener("load", resolve));
  }, [node.url, respUrl]);
  site.close();
  // The server must be what refused, or a browser's own guard would pass this test for it.
  assert.match(await (await fetch(`${node.url}/metrics`)).text(), /^fahao_errors_total\{protocol="http",code="forbidden"\} 2$/m);
  assert.match(failures.get(respUrl), /ERR_(EMPTY_RESPONSE|INVALID_HTTP_RESPONSE|CONNECTION_RESET)/);
  assert.match(failures.get(`${node.url}/`), /ERR_BLOCKED_BY_RESPONSE/);
  assert.equal((await node.call("/v1/generators/planted")).code, "not_found");
  assert.equal(await sendCommand(node.respPort, "INCR counter"), ":1");
});

let failed = 0;

async function run({ name, body, options }) {
  const page = await browser.newPage({ locale: "en-US", ...options });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => (errors.push(`dialog: ${dialog.message()}`), dialog.dismiss()));
  await page.exposeFunction("reportViolation", (directive) => errors.push(`policy: ${directive}`));
  await page.addInitScript(() => addEventListener("securitypolicyviolation", (event) => window.reportViolation(event.violatedDirective)));
  try {
    await body(page);
    assert.deepEqual(errors, []);
    console.log(`ok   ${name}`);
  } catch (error) {
    failed += 1;
    console.log(`FAIL ${name}\n${[error.stack, ...errors].join("\n")}`);
  }
  await page.close();
}

// This one mostly waits, on servers of its own, so it runs beside the rest.
const outages = tests.find(({ name }) => name.startsWith("banners"));
const waiting = outages && run(outages);
for (const each of tests) if (each !== outages) await run(each);
await waiting;
await browser.close();
console.log(`${tests.length - failed} passed, ${failed} failed`);
process.exit(failed ? 1 : 0);
