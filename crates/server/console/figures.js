// How the pages put a cluster's, a node's and a generator's figures.

import { coverage } from "./charts.js";
import { h } from "./dom.js";
import { duration, percent, perSecond, whole, words } from "./language.js";
import { muted, pill } from "./parts.js";

/** @import { Cluster } from "./cluster.js" */
/** @import { Child } from "./dom.js" */
/** @import { Held, NodeFigures, Traffic, Usage } from "./replies.js" */
/** @typedef {[label: string, value: Child, note: Child]} Tile */

const LOW_RESERVE_SECONDS = 20;

/**
 * The rate of the nodes, and what clients have reserved to issue in their own processes.
 * @param {Cluster} cluster
 * @param {Traffic} [traffic]
 * @returns {Tile[]}
 */
export function trafficTiles(cluster, traffic) {
  const { overview } = words;
  const { rate = 0, reserved_rate = 0, clients = 0 } = traffic ?? {};
  return [[overview.rate, perSecond(rate), coverage(cluster)], clientsTile(reserved_rate, clients)];
}

/**
 * @param {number} rate Of sequences' numbers.
 * @param {number} workers Snowflakes' worker numbers.
 * @returns {Tile}
 */
function clientsTile(rate, workers) {
  const { overview } = words;
  if (rate > 0) return [overview.clients, overview.perSecond(perSecond(rate)), workers ? overview.clientWorkers(workers) : overview.clientMean];
  return workers ? [overview.clients, whole(workers), overview.workersHeld(workers)] : [overview.clients, "–", overview.noClients];
}

/**
 * @param {Cluster} cluster
 * @param {Tile[]} shown
 */
export function tiles({ figures }, shown) {
  return h("dl", { class: "card flush tiles" }, ...shown.map(([label, value, note]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, figures ? value : "–"), h("dd", { class: "muted" }, figures && note))));
}

/**
 * What would happen if the store went down now.
 * @param {string} kind
 * @param {{ seconds_left: number | null } | undefined} usage
 * @param {number} [budgetSeconds] Draws a meter that is full at this much.
 */
export function reserve(kind, usage, budgetSeconds) {
  const { stops, stopsWithLease, unaffected, unused } = words.overview;
  const fixed = { dense: stops, strict: stopsWithLease, uuid: unaffected, ulid: unaffected }[kind];
  const seconds = usage?.seconds_left ?? undefined;
  if (fixed || seconds === undefined) return muted(fixed ?? (usage ? "–" : unused));
  const meter = !!budgetSeconds && h("i", { class: "meter", "--share": Math.min(1, seconds / budgetSeconds) });
  return h("span", { class: seconds < LOW_RESERVE_SECONDS ? "reserve low" : "reserve" }, meter, duration(seconds));
}

/** @param {Usage} [usage] */
export function capacity(usage) {
  const { exhausted, until, used } = words.overview;
  if (usage?.exhausted) return pill("bad", exhausted);
  if (usage?.ends_ms) return muted(until(String(new Date(usage.ends_ms).getUTCFullYear() || "∞")));
  return muted(typeof usage?.share_used === "number" ? used(percent(usage.share_used)) : "–");
}

/**
 * The lease or the worker numbers that a node holds. Who owns is the cluster's word, since a dead node's report still claims it.
 * @param {NodeFigures} node
 * @param {Held} held
 * @param {Usage} [usage]
 */
export function holding(node, { workers }, usage) {
  const text = usage?.owners.includes(node.node) ? words.nodes.owner : workers.length > 0 && words.nodes.workers(workers.join(", "));
  return text ? h("span", { class: "tag" }, text) : muted("–");
}

/** @param {NodeFigures} node */
export function nodeState({ state, age_ms, clock, store_error }) {
  const { nodes } = words;
  if (state === "silent") return pill("bad", nodes.silentFor(duration(age_ms / 1000)));
  if (state === "unreachable") return pill("warn", nodes.unreachable);
  if (store_error) return pill("bad", nodes.noStore);
  if (clock.alarm) return pill("warn", nodes.alarm);
  return state === "answered" ? pill("good", nodes.live) : pill("plain", nodes.unasked);
}
