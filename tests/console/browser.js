// Drives the console in Chromium: node browser.js PATH_TO_FAHAO_BINARY [PATTERN_OF_TEST_NAMES]

import assert from "node:assert/strict";
import "./cases/actions.js";
import "./cases/cluster.js";
import "./cases/decoder.js";
import "./cases/form.js";
import "./cases/frame.js";
import "./cases/safety.js";
import { tests } from "./harness.js";
import { launchBrowser } from "./support.js";

const chosen = tests.filter(({ name }) => new RegExp(process.argv[3] ?? "").test(name));
assert.ok(chosen.length, "no test has such a name");
const browser = await launchBrowser();
let failed = 0;

async function run({ name, body, options }) {
  const page = await browser.newPage({ locale: "en-US", ...options });
  const [errors, began] = [[], performance.now()];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => (errors.push(`dialog: ${dialog.message()}`), dialog.dismiss()));
  await page.exposeFunction("reportViolation", (directive) => errors.push(`policy: ${directive}`));
  await page.addInitScript(() => addEventListener("securitypolicyviolation", (event) => window.reportViolation(event.violatedDirective)));
  try {
    await body(page);
    assert.deepEqual(errors, []);
    console.log(`ok   ${name} (${Math.round((performance.now() - began) / 1000)} s)`);
  } catch (error) {
    failed += 1;
    const shown = await page.locator("body").innerText().catch(() => "");
    console.log(`FAIL ${name}\n${[error.stack, ...errors].join("\n")}\nThe page said: ${shown.replace(/\s+/g, " ").slice(0, 1500)}`);
  }
  await page.close();
}

await Promise.all([false, true].map(async (isSlow) => {
  for (const each of chosen) if (!!each.isSlow === isSlow) await run(each);
}));
await browser.close();
console.log(`${chosen.length - failed} passed, ${failed} failed`);
process.exit(failed ? 1 : 0);
