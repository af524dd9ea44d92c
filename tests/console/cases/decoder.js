// The decoder.

import assert from "node:assert/strict";
import { binary, fact, guarded, input, link, node, row, see, signIn, test } from "../harness.js";
import { kill, startNode } from "../support.js";

async function decode(page, name, id) {
  await input(page, "Generator").fill(name);
  await input(page, "ID").fill(id);
  await page.keyboard.press("Enter");
}

const shown = (page, id) => page.locator(".big-id").and(page.getByText(id, { exact: true })).waitFor();

async function drawnBits(page, name, id) {
  await decode(page, name, id);
  await shown(page, id);
  return BigInt(`0b${await page.locator(".cells").textContent()}`);
}

test("the decoder finds an ID's generator, or says that it cannot tell", async (page) => {
  const shop = await startNode(binary, `
    [generators]
    orders = { kind = "snowflake", epoch = "2025-01-01T00:00:00Z" }
    payments = { kind = "sequence", format = "PAY{n:8}{luhn}" }`);
  const [order, payment] = [await shop.issue("orders"), await shop.issue("payments")];
  const { time } = await shop.call(`/v1/ids/orders/${order}`);
  await page.goto(`${shop.url}/#/decode`);
  await decode(page, "", payment);
  await see(page, "payments is the only generator");
  await see(fact(page, "Number"), /^1$/);

  await decode(page, "", order);
  await see(page, "orders is the only generator");
  await see(fact(page, "Time (UTC)"), time);

  await shop.define("earlier", { kind: "snowflake", epoch: "2024-06-01T00:00:00Z" });
  await decode(page, "", order);
  await see(page, "cannot tell: 2 generators");
  assert.deepEqual(await page.locator("tbody a").allTextContents(), ["orders", "earlier"]);
  await see(row(page, "orders"), time);
  await link(page, "orders").click();
  await see(fact(page, "Time (UTC)"), time);
  await see(fact(page, "Worker number held by"), /\w/);

  await decode(page, "", "PAY000000010");
  await see(page, "None of the generators");
  await decode(page, "payments", "PAY000000010");
  await page.getByRole("alert").waitFor();
  await page.reload();
  await page.getByRole("alert").waitFor();
  assert.equal(await input(page, "ID").inputValue(), "PAY000000010");
  await kill(shop);
});

test("a token that may only decode is told the generators' names", async (page) => {
  await page.goto(`${guarded.url}/#/decode`);
  await signIn(page, "read");
  await page.locator("datalist option[value=sony]").waitFor({ state: "attached" });
  assert.equal(await drawnBits(page, "default", "4097"), 4097n);
});

test("the decoder draws every kind's bits exactly", async (page) => {
  await page.goto(`${node.url}/#/decode`);
  for (const id of ["9223372036854775807", "18446744073709551615", "0", "1724551110973542499"]) {
    assert.equal(await drawnBits(page, "default", id), BigInt(id));
  }
  assert.deepEqual((await page.locator(".key dd").allTextContents()).slice(2), ["10", "21", "99"]);
  await page.reload();
  await see(page, "2023-11-14T22:13:20.123Z");
  for (const name of ["sony", "trend"]) {
    const id = await node.issue(name);
    assert.equal(await drawnBits(page, name, id), BigInt(id));
  }
  assert.equal(await drawnBits(page, "uuid", "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"), 0x017f22e279b07cc398c4dc0c0c07398fn);
  assert.equal(await drawnBits(page, "ulid", "01ARZ3NDEKTSV4RRFFQ69G5FAV"), 0x01563e3ab5d3d6764c61efb99302bd5bn);
  assert.equal((await drawnBits(page, "hidden", await node.issue("hidden", "?field.gene=3"))) & 3n, 3n);
  const typeId = await node.issue("typed");
  await decode(page, "typed", typeId);
  await shown(page, typeId);
  assert.equal(await page.locator(".cells").count(), 0);
  await decode(page, "default", "1724551110973540000");
  await see(page.locator(".warning"), /round/);
});

test("a name of dots does not turn decoding into issuing", async (page) => {
  await page.goto(`${node.url}/#/decode?name=.&id=counter`);
  await see(page, "neither a name nor an ID");
  assert.equal((await node.call("/v1/generators/counter/current")).current, null);
});
