// The node's verdict on the cluster, which every page shows.

import { h } from "./dom.js";
import { say } from "./forms.js";
import { words } from "./language.js";
import { pill } from "./parts.js";
import { pathTo } from "./route.js";

/** @import { Cluster } from "./cluster.js" */
/** @import { Child } from "./dom.js" */

const MAX_BANNERS = 2;
const TONES = /** @type {const} */ ({ healthy: "good", warning: "warn", critical: "bad" });

/**
 * @param {"bad" | "warn"} tone
 * @param {Child} title
 * @param {string} [advice]
 * @param {string} [cause] In the words of the node or its database.
 */
function banner(tone, title, advice, cause) {
  return h("div", { class: `banner ${tone}` }, h("b", {}, title), h("span", {}, advice), cause && h("code", { lang: "en" }, cause));
}

/** @param {import("./replies.js").Finding} finding */
function bannerOf({ code, severity, params, detail }) {
  const { findings } = words.health;
  // Behind a load balancer, the finding may come from a newer node than the page.
  if (!Object.hasOwn(findings, code)) return banner(TONES[severity], detail);
  const [title, advice] = findings[code]({ ...params, time: params.time?.split("T")[0] });
  const isOfStore = /^(halted|store_|roll_call|grants_|replica)/.test(code);
  const href = params.generator ? pathTo("generator", { name: params.generator }) : pathTo(isOfStore ? "store" : "nodes");
  return banner(TONES[severity], h("a", { href }, title), advice, params.cause);
}

/** @param {Cluster} cluster */
export function banners({ figures, problem, isLockedOut }) {
  const { unreachable, refused, stale, more } = words.health;
  if (isLockedOut) return [];
  if (problem?.isUnanswered) return [banner("bad", unreachable, stale)];
  if (problem) return [banner("bad", refused, `${say(problem.reason)} ${stale}`)];
  const { findings = [], omitted = 0 } = figures?.health ?? {};
  const rest = findings.slice(MAX_BANNERS);
  return [
    ...findings.slice(0, MAX_BANNERS).map(bannerOf),
    rest.length > 0 && h("details", {}, h("summary", { class: "banner plain" }, more(rest.length + omitted)), ...rest.map(bannerOf)),
  ];
}

/** @param {Cluster} cluster */
export function verdict({ figures, problem }) {
  const { verdicts, unknown } = words.health;
  return figures && !problem ? pill(TONES[figures.health.verdict], verdicts[figures.health.verdict]) : pill("plain", unknown);
}
