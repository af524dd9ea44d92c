// What holds on every page: signing in, the language, the address, a phone's screen, and the keyboard.

import assert from "node:assert/strict";
import { PHONE, button, guarded, input, link, node, row, see, signIn, test, title } from "../harness.js";

const ADMIN = "管理员 secret";
/** Each page, with something that it shows last. */
const PAGES = {
  "": ".generators tbody b",
  "generator?name=counter": ".standing dd",
  "generator?name=hidden": ".bits",
  "edit?name=sony": ".field",
  nodes: ".node td",
  store: ".facts",
  "decode?id=1724551110973542499": ".result tbody tr",
  "decode?name=uuid&id=017f22e2-79b0-7cc3-98c4-dc0c0c07398f": ".bits",
  new: ".samples",
};

async function onEveryPage(page, check) {
  for (const [path, last] of Object.entries(PAGES)) {
    await page.goto(`${guarded.url}/#/${path}`);
    await page.locator(last).first().waitFor();
    await check(path);
  }
}

test("a token is asked for, kept for the tab, and limits what is shown", async (page) => {
  await page.goto(guarded.url);
  await signIn(page, "wrong");
  await see(page, "That secret belongs to no token");
  await signIn(page, ` ${ADMIN} `);
  await row(page, "counter").waitFor();
  await page.reload();
  await row(page, "counter").waitFor();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage) + document.cookie + location), /secret/);
  await button(page, "Sign out").click();
  await signIn(page, "watch");
  await row(page, "trend").waitFor();
  assert.equal(await page.locator("tbody tr").count(), 1);
});

test("the language follows the browser, and the reader's choices last", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await page.goto(node.url);
  await see(row(page, "counter"), "立即停止");
  assert.equal(await page.getAttribute("html", "lang"), "zh-CN");
  await link(page, "新建发号器").click();
  await input(page, "名称").fill("kept");
  const dark = await background();
  await button(page, "English").click();
  assert.equal(await input(page, "Name").inputValue(), "kept");
  await button(page, "Switch between light and dark").click();
  await page.reload();
  await title(page, "New generator");
  assert.deepEqual([dark, await background()], ["rgb(18, 19, 22)", "rgb(247, 246, 243)"]);
}, { locale: "zh-CN", colorScheme: "dark" });

test("Back keeps the filter, and a refresh keeps the focus", async (page) => {
  await page.goto(node.url);
  await page.getByRole("searchbox").fill("HID");
  assert.deepEqual(await page.locator("tbody a").allTextContents(), ["hidden"]);
  await link(page, "hidden").focus();
  for (let polls = 0; polls < 2; polls += 1) await page.waitForResponse(/\/v1\/cluster/);
  await page.keyboard.press("Enter");
  await title(page, "hidden");
  await page.goBack();
  assert.equal(await page.getByRole("searchbox").inputValue(), "HID");
  assert.deepEqual(await page.locator("tbody a").allTextContents(), ["hidden"]);
});

test("every page fits a phone in both languages, and every control has a name", async (page) => {
  await page.goto(guarded.url);
  await signIn(page, ADMIN);
  await button(page, "Sign out").waitFor();
  const faults = () => page.evaluate((width) => {
    const shown = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
    const boxes = shown("header :is(a, .pill, .quiet), dt, dd, .field").map((element) => ({ text: element.textContent, box: element.getBoundingClientRect() }));
    const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    const isNamed = (control) => control.labels?.length || control.ariaLabel || (control.matches("a, button") && control.textContent);
    return [
      ...shown("html, header, header *, .scroll").filter((one) => one.scrollWidth > (one.clientWidth || Infinity) + 1).map(({ outerHTML }) => `too wide: ${outerHTML.slice(0, 90)}`),
      ...(innerWidth > width ? ["the page is zoomed out"] : []),
      ...boxes.flatMap((a, index) => boxes.slice(0, index).filter((b) => overlap(a.box, b.box)).map((b) => `${a.text} overlaps ${b.text}`)),
      ...shown("a, button, input, select, textarea").filter((control) => !isNamed(control)).map(({ outerHTML }) => `unnamed: ${outerHTML}`),
    ];
  }, PHONE.viewport.width);
  await onEveryPage(page, async (path) => assert.deepEqual(await faults(), [], path));
  await button(page, "中文").click();
  await onEveryPage(page, async (path) => assert.deepEqual(await faults(), [], path));
}, PHONE);

test("on a phone, the filter's results are in sight and the preview comes before Create", async (page) => {
  await page.goto(node.url);
  await page.getByRole("searchbox").fill("sony");
  const result = await row(page, "sony").boundingBox();
  // A keyboard covers about 260 pixels.
  assert.ok(result.y + result.height <= PHONE.viewport.height - 260, `the result is at ${result.y}`);
  await link(page, "New generator").click();
  const [samples, create] = [await page.locator(".samples").boundingBox(), await button(page, "Create generator").boundingBox()];
  assert.ok(samples.y < create.y);
}, PHONE);
