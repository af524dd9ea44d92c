// What the console must never do: run a user's text, or let another site act through it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { HOSTILE, HOSTILE_FORMAT, binary, button, dialog, guarded, input, node, row, see, test, title } from "../harness.js";
import { kill, sendCommand, startNode } from "../support.js";

const SOURCE = new URL("../../../crates/server/console/", import.meta.url);

test("every file is in the binary, needs no token, and carries the policy", async () => {
  for (const name of readdirSync(SOURCE).filter((name) => !name.endsWith(".d.ts"))) {
    const answer = await fetch(name === "index.html" ? guarded.url : `${guarded.url}/console/${name}`);
    assert.equal(await answer.text(), readFileSync(new URL(name, SOURCE), "utf8"), `${name} differs: rebuild the binary`);
    assert.match(answer.headers.get("content-security-policy"), /^default-src 'none'; script-src 'self';/);
  }
  assert.equal((await fetch(`${node.url}/console/..%2fCargo.toml`)).status, 404);
});

test("hostile text stays text", async (page) => {
  const isInert = async () => assert.equal(await page.locator(":is(main, dialog) :is(img, script, code b)").count(), 0);
  await page.goto(node.url);
  await see(row(page, "hostile"), HOSTILE_FORMAT);
  await isInert();
  await page.goto(`${node.url}/#/generator?name=${encodeURIComponent(HOSTILE)}`);
  await title(page, HOSTILE);
  await isInert();

  const key = `${HOSTILE}'; echo $HOME &count=9`;
  await page.goto(`${node.url}/#/generator?name=hostile`);
  await input(page, "Key").fill(key);
  await button(page, "Take an ID").click();
  await button(dialog(page), "Take an ID").click();
  await see(page.locator(".taken"), "<b><script>&amp;1");
  await see(page.getByRole("table"), key);
  const [, quoted, ...beyond] = (await page.locator("details pre").textContent()).split("'");
  assert.deepEqual([[...new URL(quoted).searchParams], beyond], [[["key", key]], [""]]);
  await input(page, "Key to raise").fill(key);
  await input(page, "Go on above").fill("5");
  await button(page, "Raise…").click();
  await see(dialog(page), key);
  await isInert();

  await page.goto(`${node.url}/#/decode?name=default&id=${encodeURIComponent(HOSTILE)}`);
  await see(page.locator(".failure"), HOSTILE);
  assert.equal(await dialog(page).count(), 0);
  await isInert();
  await page.goto(`${node.url}/#/new`);
  await input(page, "Format").fill(HOSTILE_FORMAT);
  await see(page.locator(".samples"), "<b><script>&amp;");
  await isInert();
});

test("a page on another origin can neither call the API, nor reach the Redis port, nor frame the console", async (page) => {
  const node = await startNode(binary, 'generators.counter = { kind = "sequence", order = "dense" }');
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
  await kill(node);
});
