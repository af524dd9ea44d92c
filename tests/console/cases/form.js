// The form that creates a generator.

import assert from "node:assert/strict";
import { button, dialog, fact, input, loseReply, node, see, test, title } from "../harness.js";

const recipe = (page, name) => page.getByRole("radio", { name: new RegExp(`^${name}`) }).check();

test("the form previews, reports mistakes, and creates", async (page) => {
  await page.goto(`${node.url}/#/new`);
  const preview = page.locator(".preview");
  await input(page, "Layout").fill("time:41 worker:6 sequence:12 shard:4");
  await see(preview, "shard");
  await input(page, "Layout").fill("time:41 wroker:6 sequence:12");
  await see(preview.locator(".warning"), "worker");
  await input(page, "Layout").fill("time:60 sequence:12");
  await see(preview.getByRole("alert"), "72");
  const shapes = { Order: /^PAY\d{17}$/, Version: /^1$/, UUID: /^\w{8}-\w{4}-7/, Invoice: /^INV-\d{4}-000001$/, Short: /^10000$/ };
  for (const [name, shape] of Object.entries(shapes)) {
    await recipe(page, name);
    await see(preview, shape);
  }
  await input(page, "Start").fill("9007199254740993");
  await input(page, "Name").fill("shop:orders.v2");
  await page.keyboard.press("Enter");
  await title(page, "shop:orders.v2");
  assert.equal(await node.issue("shop:orders.v2"), "9007199254740993");
});

test("the form has a field for every key of a definition, and every preset that it suggests exists", async (page) => {
  const { components } = await node.call("/openapi.json");
  await page.goto(`${node.url}/#/new`);
  await input(page, "Name").waitFor();
  const named = await page.locator(".field [name]").evaluateAll((controls) => controls.map(({ name }) => name.split(".")[0]));
  assert.deepEqual(new Set(named), new Set(["name", ...Object.keys(components.schemas.Definition.properties)]));
  for (const layout of await input(page, "Layout").evaluate(({ list }) => [...list.options].map(({ value }) => value))) {
    assert.ok((await node.call("/v1/preview", "POST", { layout })).samples, layout);
  }
});

test("the form warns of a blank zone, and of a scrambled ID that JavaScript cannot hold", async (page) => {
  await page.goto(`${node.url}/#/new`);
  const preview = page.locator(".preview");
  await input(page, "Layout").fill("js53");
  await see(fact(preview, "Fits a JavaScript number"), "Yes");
  await input(page, "Scramble").selectOption("true");
  await see(preview.locator(".warning"), "JavaScript");
  await see(fact(preview, "Fits a JavaScript number"), "No");

  await recipe(page, "Invoice");
  await input(page, "Name").fill("zoned");
  await page.keyboard.press("Enter");
  await see(dialog(page), "UTC");
  await button(page, "Cancel").click();
  assert.equal((await node.call("/v1/generators/zoned")).code, "not_found");
  await input(page, "Time zone").fill("Asia/Shanghai");
  await button(page, "Create generator").click();
  await title(page, "zoned");
  assert.equal((await node.call("/v1/generators/zoned")).definition.timezone, "Asia/Shanghai");
});

test("Create is safe to repeat after a lost reply, and never resets another's generator", async (page) => {
  await page.goto(`${node.url}/#/new`);
  await input(page, "Name").fill("contested");
  // The other operator gets in after any check that the page could make.
  await page.route(/\/v1\/generators\/contested/, async (route) => {
    if (route.request().method() === "PUT") await node.define("contested", { kind: "snowflake", outage_budget: "2h" });
    await route.fallback();
  });
  await button(page, "Create generator").click();
  await see(page, "another definition");
  assert.equal((await node.call("/v1/generators/contested")).definition.outage_budget, "2h");

  await loseReply(page, "PUT", /\/v1\/generators\/unheard/);
  await input(page, "Name").fill("unheard");
  await button(page, "Create generator").click();
  await see(page, "may or may not exist");
  await button(page, "Create generator").click();
  await title(page, "unheard");
  await see(page, "ready to use");
});

test("a mistake on a Chinese page is explained in Chinese, by the form's own labels", async (page) => {
  await page.goto(`${node.url}/#/new`);
  await recipe(page, "短主键");
  await input(page, "重置周期").selectOption("daily");
  const alert = page.locator(".preview").getByRole("alert");
  await see(alert, "“格式”");
  assert.match(await alert.textContent(), /重置周期：每天/);
  assert.doesNotMatch(await alert.textContent(), /reset|format/);
  await input(page, "名称").fill("mistaken");
  await page.keyboard.press("Enter");
  await page.locator("[aria-invalid]:focus").waitFor();

  await button(page, "English").click();
  await see(alert, "“Format”");
  await button(page, "中文").click();
  await page.goto(`${node.url}/#/decode?name=nowhere&id=1`);
  await see(page.getByRole("alert"), /发号器/);
}, { locale: "zh-CN" });
