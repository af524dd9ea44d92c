// The list of tests, the nodes that most of them share, and the steps that they repeat.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { startNode } from "./support.js";

export const HOSTILE = "<img/src=x/onerror=alert(1)>";
export const HOSTILE_FORMAT = "<b><script>&amp;{n}";
export const PHONE = { viewport: { width: 360, height: 640 }, isMobile: true, hasTouch: true };

const GENERATORS = `
[generators]
counter = { kind = "sequence", order = "dense" }
trend = { kind = "sequence" }
hostile = { kind = "sequence", order = "dense", format = "${HOSTILE_FORMAT}" }
hidden = { kind = "snowflake", layout = "time:41 worker:8 sequence:12 gene:2", scramble = true, format = "S-{n:base62}" }
sony = { kind = "snowflake", layout = "sonyflake" }
uuid = { kind = "uuid" }
typed = { kind = "uuid", prefix = "user" }
ulid = { kind = "ulid" }
constructor = { kind = "sequence" }
`;
const TOKENS = `
admin_token = "管理员 secret"
[tokens]
watcher = { secret = "watch", allow = ["monitor"], generators = ["trend"] }
reader = { secret = "read", allow = ["decode"] }
team = { secret = "team", allow = ["admin"], generators = ["tr*"] }
caller = { secret = "call", allow = ["issue"] }
`;

export const binary = resolve(process.argv[2]);
export const [node, guarded] = await Promise.all([startNode(binary, GENERATORS), startNode(binary, TOKENS + GENERATORS)]);

export const tests = [];
/** `options` are those of the browser's page. */
export const test = (name, body, options = {}) => tests.push({ name, body, options });
/** A test that mostly waits, on servers of its own, and so runs beside the others. */
export const slowTest = (name, body, options = {}) => tests.push({ name, body, options, isSlow: true });

export const see = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const input = (scope, label) => scope.getByLabel(label, { exact: true });
export const row = (page, name) => page.getByRole("row").filter({ has: link(page, name) });
export const dialog = (page) => page.getByRole("dialog");
export const title = (page, text) => page.getByRole("heading", { level: 1, name: text, exact: true }).waitFor();
/** The value under a label, in a tile or a list of facts. */
export const fact = (scope, label) => scope.locator("dt").getByText(label, { exact: true }).locator("xpath=following-sibling::dd[1]");

export async function signIn(page, secret) {
  await page.getByLabel("Secret").fill(secret);
  await page.keyboard.press("Enter");
}

/** Lets the next request to `url` with that method reach the node, and loses its reply. */
export async function loseReply(page, method, url) {
  let isLost = false;
  await page.route(url, async (route) => {
    if (isLost || route.request().method() !== method) return route.fallback();
    isLost = true;
    assert.ok((await route.fetch()).ok());
    await route.abort("connectionreset");
  });
}
