// The cluster's figures and health, from real nodes and stores.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { binary, button, fact, input, link, row, see, slowTest, test } from "../harness.js";
import { kill, newFolder, sendCommand, startNode, startRedis } from "../support.js";

const banners = (page) => page.locator(".banners");
const verdict = (page) => page.locator("header .pill");
const numberIn = async (locator) => Number((await locator.textContent()).replaceAll(",", ""));

async function startCluster(generators) {
  const store = await startRedis();
  const toml = `store = "${store.url}"\n[generators]\n${generators}`;
  const nodes = [await startNode(binary, toml)];
  nodes.push(...(await Promise.all([startNode(binary, toml), startNode(binary, toml)])));
  return { store, nodes, toml };
}

/** Issues at a steady rate however late the timer is, while `during` runs. */
async function underLoad(nodes, name, rateOfEach, during) {
  let last = performance.now();
  const timer = setInterval(() => {
    const count = Math.ceil(((performance.now() - last) * rateOfEach) / 1000);
    last = performance.now();
    for (const node of nodes) node.call(`/v1/ids/${name}?count=${count}`).catch(() => {});
  }, 100);
  try {
    await during();
  } finally {
    clearInterval(timer);
  }
}

slowTest("any node shows the whole cluster's rate, its clients, and one time left in an outage", async (page) => {
  const { store, nodes } = await startCluster('orders = { kind = "sequence" }\nlocal = { kind = "sequence" }');
  await page.goto(nodes[0].url);
  await see(page, "No IDs are being issued.");
  await nodes[1].call("/v1/generators/local/reserve", "POST", { count: 600_000 });
  await nodes[2].call("/v1/generators/default/reserve", "POST", { action: "claim" });
  await see(row(page, "local"), /^\+[\d,]+ to clients$/);
  await see(row(page, "default"), "+1 client");
  await see(page, "Only clients are issuing");

  // One node issues 1,000 a second, and two 2,000, so only the sum of all three is near 3,000.
  await underLoad(nodes, "orders", 1000, async () => {
    for (const node of nodes.slice(0, 2)) {
      await page.goto(node.url);
      await see(fact(page, "IDs a second"), /^(2,[7-9]|3,[0-2])\d\d$/);
      await see(page, "all nodes together");
      await see(row(page, "orders"), /^(2,[7-9]|3,[0-2])\d\d$/);
    }
    await page.waitForFunction(() => document.querySelector(".chart polyline")?.points.length > 1);
  });
  await link(page.getByRole("navigation"), "Nodes").click();
  await see(page.getByRole("group", { name: "Worker numbers that clients hold" }), "default");

  store.child.kill("SIGSTOP");
  const seconds = [];
  for (const node of nodes) {
    await page.goto(`${node.url}/#/generator?name=default`);
    await see(banners(page), "The store is down");
    await see(page, "all nodes together");
    const [, minutes = 0, rest = 0] = /^(?:(\d+)m)? ?(?:(\d+)s)?$/.exec(await fact(page, "Without the store").textContent());
    seconds.push(Number(minutes) * 60 + Number(rest) + performance.now() / 1000);
  }
  assert.ok(Math.max(...seconds) - Math.min(...seconds) < 5, `the nodes foresee different ends: ${seconds}`);
  await kill(store, ...nodes);
});

slowTest("a strict generator has one owner after a kill, and a restarted node is listed once", async (page) => {
  const { store, nodes, toml } = await startCluster('versions = { kind = "sequence", order = "strict", lease = "1s" }');
  for (const node of nodes) await node.issue("versions");
  const ownerCard = page.locator(".node").filter({ has: page.getByText("owner", { exact: true }) });
  const ownerPort = async () => Number(/:(\d+)/.exec(await ownerCard.getByRole("heading").textContent())[1]);
  await page.goto(`${nodes[0].url}/#/nodes`);
  const port = await ownerPort();
  const [owner, [survivor]] = [nodes.find(({ respPort }) => respPort === port), nodes.filter(({ respPort }) => respPort !== port)];
  await page.goto(`${survivor.url}/#/nodes`);
  await kill(owner);
  await survivor.issue("versions");
  await ownerCard.filter({ hasNotText: `:${port}` }).waitFor();
  assert.equal(await ownerCard.count(), 1);
  await see(banners(page), `The node 127.0.0.1:${port}`);

  const restarted = await startNode(binary, toml, owner);
  await see(page.locator(".node").filter({ hasText: `:${port}` }), /^Live$/);
  assert.equal(await page.locator(".node").count(), 3);
  await link(page, "Generators").click();
  await see(verdict(page), "Healthy");
  assert.equal(await numberIn(fact(page, "Live nodes")), 3);
  await kill(store, restarted, ...nodes);
});

slowTest("replicas are listed, and a halt leads to a recovery whose command works", async (page) => {
  const primary = await startRedis();
  const replica = await startRedis(primary);
  const url = `${primary.url},127.0.0.1:${replica.port}?replicas=all`;
  const lone = await startNode(binary, `store = "${url}"\ngenerators.invoices = { kind = "sequence", order = "dense" }`);
  await lone.issue("invoices");
  await page.goto(`${lone.url}/#/store`);
  const server = ({ port }) => page.getByRole("row").filter({ hasText: `:${port}` });
  await see(server(primary), "Primary");
  await see(server(replica), "Awaited");
  await kill(replica);
  await see(server(replica), "Excused");
  await see(banners(page), `The replica 127.0.0.1:${replica.port}`);
  await kill(lone, primary);

  const store = await startRedis();
  const halted = await startNode(binary, `store = "${store.url}"\ngenerators.invoices = { kind = "sequence", order = "dense" }`);
  await halted.issue("invoices");
  await page.goto(halted.url);
  await see(verdict(page), "Healthy");
  await sendCommand(store.port, "FLUSHALL");
  await link(banners(page), "The cluster has stopped issuing").click();
  await see(fact(page, "Reservations"), "Stopped");
  await input(page, "Time lost").fill("1m");
  await input(page, "Peak IDs a second").fill("100");
  await button(page, "Make a plan").click();
  await see(page.getByRole("listitem").filter({ hasText: "invoices" }), "margin 12,000");
  const [, ...command] = (await page.locator("pre").textContent()).split(" ");
  await promisify(execFile)(binary, [...command, "--server", halted.url]);
  await see(verdict(page), "Healthy");
  assert.equal(await halted.issue("invoices"), "12002");
  await kill(halted);
  await see(banners(page), "The node does not answer");
  await kill(store);
});

slowTest("a site's share is shown after a split, in both languages", async (page) => {
  const [from, to] = [newFolder(), newFolder()].map((folder) => `sqlite://${folder}/fahao.db`);
  const first = await startNode(binary, `store = "${from}"`);
  await page.goto(`${first.url}/#/store`);
  await see(fact(page, "Site"), "The only site");
  await promisify(execFile)(binary, ["split", "--from", from, "--to", to]);
  await see(fact(page, "Site"), "site1, with one in 2");
  await button(page, "中文").click();
  await see(fact(page, "站点"), "site1，拥有 1/2");
  await kill(first);
});

test("with over a hundred generators in use, none reads as unused, and the busiest can be found", async (page) => {
  const names = Array.from({ length: 120 }, (_, index) => `g${100 + index}`);
  const store = await startRedis();
  const toml = `store = "${store.url}"`;
  const busy = await startNode(binary, `${toml}\n[generators]\n${names.map((name) => `${name} = { kind = "sequence" }`).join("\n")}`);
  const idle = await startNode(binary, toml);
  await Promise.all(names.map((name) => busy.issue(name)));
  await page.goto(idle.url);
  await see(fact(page, "Live nodes"), "2");
  await see(page, "21 more");
  for (const filter of ["g1", "g2"]) {
    await page.getByRole("searchbox").fill(filter);
    assert.equal(await page.getByText("Not in use").count(), 0);
  }
  await page.getByRole("searchbox").fill("");
  await input(page, "Sort").selectOption("rate");
  await underLoad([busy], "g219", 100, () => see(page.locator("tbody tr").first(), "g219"));
  await link(page, "g219").click();
  await see(page.getByRole("group", { name: "Nodes" }), `127.0.0.1:${busy.respPort}`);
  await kill(store, busy, idle);
});

test("health counts exhaustion and a layout's end, in both languages", async (page) => {
  const lone = await startNode(binary, 'generators.short = { kind = "sequence", order = "dense", max = 10 }');
  await page.goto(lone.url);
  await see(verdict(page), "Healthy");
  await lone.issue("short", "?count=9");
  await see(banners(page), "“short” has used 90% of its numbers");
  await see(verdict(page), "Warning");
  await lone.issue("short");
  await see(banners(page), "“short” has run out of numbers");
  await see(verdict(page), "Critical");
  await see(row(page, "short"), "Exhausted");

  // A 30-bit count of seconds that began 34 years ago has days left.
  for (const name of ["ending", "closing"]) {
    await lone.define(name, { layout: "time:30 worker:10 sequence:12", tick: "1s", epoch: String(Date.now() - (2 ** 30 - 864_000) * 1000) });
    await lone.issue(name);
  }
  await page.getByText("1 more problem").click();
  await page.waitForResponse(/\/v1\/cluster/);
  for (const name of ["ending", "closing"]) await see(banners(page), `The layout of “${name}” ends on`);
  await button(page, "中文").click();
  await see(banners(page), "“short”的号码已用完");
  await kill(lone);
});

test("every finding that the API documents has words in both languages", async (page) => {
  const lone = await startNode(binary, "");
  const { components } = await lone.call("/openapi.json");
  const figures = await lone.call("/v1/cluster");
  const params = { node: "n1", nodes: "n1", missing: "n2", generator: "g", time: "2030-01-01T00:00:00Z", percent: "81", server: "2", address: "db2" };
  const codes = [...components.schemas.Health.properties.findings.items.properties.code.enum, "from_a_newer_node"];
  const findings = codes.map((code) => ({ code, params, severity: "warning", detail: `untranslated ${code}` }));
  await page.route("**/v1/cluster", (route) => route.fulfill({ json: { ...figures, health: { verdict: "warning", findings, omitted: 0 } } }));
  await page.goto(lone.url);
  for (const other of ["中文", "English"]) {
    await page.locator(".banners details").waitFor();
    assert.deepEqual((await banners(page).textContent()).match(/untranslated \w+|undefined/g), ["untranslated from_a_newer_node"]);
    await button(page, other).click();
  }
  await kill(lone);
});
