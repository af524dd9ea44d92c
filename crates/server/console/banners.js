// Trouble that every page shows.

import { nameOf } from "./cluster.js";
import { h } from "./dom.js";
import { words } from "./language.js";

/**
 * @param {"bad" | "warn"} tone
 * @param {string} title
 * @param {string} advice
 * @param {string} cause
 */
function banner(tone, title, advice, cause) {
  return h("div", { class: `banner ${tone}` }, h("b", {}, title), h("span", {}, advice), h("code", {}, cause));
}

/** @param {import("./api.js").Failover} failover */
function failoverBanners({ waiting, missing, servers, warning }) {
  const { banner: text } = words;
  const [title, cure] = missing.length ? [text.rollCall, text.rollCallCure] : [text.held, text.heldCure];
  const behind = servers.filter(({ standing }) => standing === "silent" || standing === "excused");
  const named = behind.map(({ name, address }) => (name === address ? name : `${name} (${address})`)).join(", ");
  return [
    waiting ? [banner("bad", title, cure, waiting)] : [],
    named ? [banner("warn", text.replica, text.replicaCure, named)] : [],
    warning ? [banner("warn", text.atRisk, text.atRiskCure, warning)] : [],
  ].flat();
}

/** @param {import("./cluster.js").Cluster} cluster */
export function banners({ status, problem, liveNodes, refused }) {
  const { banner: text } = words;
  if (problem?.status === 401) return [];
  if (problem?.status === 403) return [banner("warn", text.forbidden, "", problem.message)];
  if (problem) return [banner("bad", text.unreachable, text.unreachableCure, problem.message)];
  const { halted, store_error, failover } = status?.node ?? {};
  const alarmed = liveNodes.filter((node) => node.clock.alarm).map(nameOf).join(", ");
  return [
    halted ? [banner("bad", text.halted, text.haltedCure, halted)] : [],
    store_error ? [banner("bad", text.storeDown, text.storeDownCure, store_error)] : [],
    failover ? failoverBanners(failover) : [],
    alarmed ? [banner("warn", text.clock, text.clockCure, alarmed)] : [],
    refused.map(({ name, refusal }) => banner("warn", text.refused(name), text.refusedCure, refusal)),
  ].flat();
}
