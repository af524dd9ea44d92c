// A generator's page: taking, raising, editing and deleting.

import assert from "node:assert/strict";
import { button, dialog, fact, guarded, input, link, loseReply, node, row, see, signIn, test, title } from "../harness.js";

const open = (page, name) => page.goto(`${node.url}/#/generator?name=${name}`);
const definition = async (name) => (await node.call(`/v1/generators/${name}`)).definition;

async function raise(page, above) {
  await input(page, "Go on above").fill(above);
  await page.keyboard.press("Enter");
  await dialog(page).waitFor();
}

test("an ID is taken with the caller's fields, and leads to its decoding", async (page) => {
  await open(page, "hidden");
  await input(page, "gene").fill("9");
  await page.keyboard.press("Enter");
  await see(page.getByRole("alert"), /0 to 3/);
  await input(page, "gene").fill("3");
  await page.keyboard.press("Enter");
  const id = await page.locator(".taken code").textContent();
  assert.equal((await node.call(`/v1/ids/hidden/${id}`)).fields.gene, 3);
  await link(page, "Decode").click();
  await see(page.locator(".big-id"), id);
});

test("a dense number is taken only after a warning, and once even if the reply is lost", async (page) => {
  await node.define("receipts", { kind: "sequence", order: "dense" });
  await open(page, "receipts");
  await button(page, "Take an ID").click();
  await see(dialog(page), "gap");
  await page.keyboard.press("Escape");
  await loseReply(page, "POST", /\/v1\/ids\/receipts/);
  await button(page, "Take an ID").click();
  await button(dialog(page), "Take an ID").click();
  await see(page, "No answer came");
  await button(page, "Take an ID").click();
  await see(page.locator(".taken"), /^1$/);
  await see(fact(page, "Last issued"), /^1$/);
  assert.equal(await node.issue("receipts"), "2");
});

test("a counter and its floor are shown, and raised only once that is confirmed", async (page) => {
  await node.define("tickets", { kind: "sequence" });
  await node.issue("tickets");
  await open(page, "tickets");
  await see(fact(page, "Reserved up to"), /^[\d,]+$/);
  await see(fact(page, "Floor"), "None");
  await raise(page, "9007199254740993");
  await see(dialog(page), "cannot be undone");
  // The focus is on Cancel, so a second Enter changes nothing.
  await page.keyboard.press("Enter");
  await dialog(page).waitFor({ state: "detached" });
  assert.equal(await node.issue("tickets"), "2");
  await raise(page, "9007199254740993");
  await button(dialog(page), "Raise").click();
  await see(page, "goes on above");
  await see(fact(page, "Floor"), "9,007,199,254,740,993");
  assert.equal(await node.issue("tickets"), "9007199254740994");
});

test("a dense sequence's keys are listed, found and raised, and using it up takes its name", async (page) => {
  await node.define("bills", { kind: "sequence", order: "dense", max: 9999 });
  await Promise.all([node.issue("bills", "?key=acme&count=7"), node.issue("bills", "?key=globex")]);
  await open(page, "bills");
  const keys = page.getByRole("form", { name: "Counters by key" });
  await keys.getByRole("row", { name: "globex 1" }).waitFor();
  await input(page, "Key to raise").fill("acme");
  await raise(page, "100");
  await see(dialog(page), "Its last number was 7.");
  await button(dialog(page), "Raise").click();
  await keys.getByRole("row", { name: "acme 100" }).waitFor();
  assert.deepEqual([await node.issue("bills", "?key=acme"), await node.issue("bills")], ["101", "1"]);
  await input(page, "Find a key").fill("unused");
  await page.keyboard.press("Enter");
  await keys.getByRole("row", { name: "unused None" }).waitFor();
  await raise(page, "9999");
  await see(dialog(page), "every call will fail");
  assert.ok(await button(dialog(page), "Raise").isDisabled());
});

test("an edit shows its changes first, and keeps what someone else changed meanwhile", async (page) => {
  await node.define("orders", { kind: "snowflake", workers: "0-511" });
  await open(page, "orders");
  await link(page, "Edit").click();
  await input(page, "Outage budget").fill("soon");
  assert.equal(await input(page, "Layout").count(), 0);
  await page.keyboard.press("Enter");
  await see(page.getByRole("alert"), "Outage budget");
  assert.equal(await input(page, "Outage budget").getAttribute("aria-invalid"), "true");
  await input(page, "Outage budget").fill("1h");
  await page.keyboard.press("Enter");
  await dialog(page).getByRole("row", { name: "Outage budget 15m 1h" }).waitFor();
  assert.equal((await definition("orders")).outage_budget, "15m");

  await node.call("/v1/generators/orders", "PATCH", { max_drift: "3s", outage_budget: "20m" });
  await button(page, "Save changes").click();
  await see(page, "Someone else has just edited");
  assert.equal((await definition("orders")).outage_budget, "20m");
  assert.equal(await input(page, "Drift").inputValue(), "3s");

  await input(page, "Worker numbers").fill("0-255");
  await button(page, "Review changes").click();
  await dialog(page).getByRole("row", { name: "Outage budget 20m 1h" }).waitFor();
  await button(page, "Save changes").click();
  await see(page, "The changes are saved.");
  await see(page, "must not issue before");
  await see(page.locator("pre"), 'outage_budget = "1h"');
  const { outage_budget, max_drift, workers } = await definition("orders");
  assert.deepEqual([outage_budget, max_drift, workers], ["1h", "3s", "0-255"]);
});

test("every sort of generator gives an ID, and has an edit form that changes only what is typed", async (page) => {
  const sorts = {
    keyed: { kind: "sequence", order: "strict", keyed: true, redis_keys: ["chat:*", "room:*"] },
    timestamps: { kind: "snowflake", layout: "tso", order: "strict" },
    dated: { kind: "sequence", order: "dense", reset: "daily", backdate: "5d", format: "{date:%Y%m%d}-{n}" },
    coupons: { kind: "sequence", increment: 2, format: "C{n:8}", scramble: true },
    random: { kind: "uuid", version: 4 },
  };
  for (const [name, sort] of Object.entries(sorts)) await node.define(name, sort);
  for (const [name, sort] of Object.entries(sorts)) {
    const before = await definition(name);
    await open(page, name);
    await title(page, name);
    if (sort.keyed) await input(page, "Key").fill("chat:1");
    await button(page, "Take an ID").click();
    if (sort.order === "dense") await button(dialog(page), "Take an ID").click();
    await page.locator(".taken").waitFor();
    if (sort.kind === "sequence") await fact(page, "Highest possible").waitFor();
    else assert.equal(await page.locator(".standing").count(), 0);
    await link(page, "Edit").click();
    await input(page, "Idempotency window").fill("2h");
    await page.keyboard.press("Enter");
    await button(page, "Save changes").click();
    await see(page, "The changes are saved.");
    assert.deepEqual(await definition(name), { ...before, idempotency_ttl: "2h" });
  }
});

test("deleting takes the generator's name", async (page) => {
  await node.define("doomed", { kind: "sequence" });
  await open(page, "doomed");
  await button(page, "Delete…").click();
  await page.keyboard.type("doome");
  await page.keyboard.press("Enter");
  assert.ok(await button(page, "Delete generator").isDisabled());
  assert.equal((await definition("doomed")).kind, "sequence");
  await page.keyboard.type("d");
  await page.keyboard.press("Enter");
  await see(page, "“doomed” is deleted.");
  await row(page, "trend").waitFor();
  await row(page, "doomed").waitFor({ state: "detached" });
  assert.equal((await node.call("/v1/generators/doomed")).code, "not_found");
});

test("each token is offered only what it may do", async (page) => {
  const offers = {
    "管理员 secret": ["Generators Nodes Store Decoder", "New generator", "Decode an ID|Edit|Delete…|Take an ID|Raise…"],
    watch: ["Generators Nodes Store", "", ""],
    read: ["Generators Decoder", "", "Decode an ID"],
    team: ["Generators", "New generator", "Edit|Delete…|Raise…"],
  };
  const refused = [];
  page.on("response", (response) => response.status() === 403 && refused.push(response.url()));
  const actions = async () => (await page.locator("main :is(button, .button)").allTextContents()).join("|");
  for (const [secret, expected] of Object.entries(offers)) {
    await page.goto(`${guarded.url}/#/`);
    await signIn(page, secret);
    await row(page, "trend").waitFor();
    const offered = [(await page.locator("nav a").allTextContents()).join(" "), await actions()];
    await link(page, "trend").click();
    await see(page.locator(".heading"), /^Trend$/);
    assert.deepEqual([...offered, await actions()], expected, secret);
    await page.goto(`${guarded.url}/#/store`);
    await title(page, "Store");
    assert.equal(await actions(), secret === "管理员 secret" ? "Make a plan" : "");
    await button(page, "Sign out").click();
  }
  await page.goto(`${guarded.url}/#/new`);
  await signIn(page, "team");
  await input(page, "Name").fill("others");
  assert.match(await input(page, "Name").evaluate((name) => name.validationMessage), /only names like: tr\*/);
  await button(page, "Sign out").click();
  await signIn(page, "watch");
  await see(page, "needs a token with the scope “admin”");
  await button(page, "Sign out").click();
  await signIn(page, "call");
  await see(page, "This token has no use for the console");
  assert.deepEqual(refused, []);
});
