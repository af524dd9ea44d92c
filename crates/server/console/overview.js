// The first page: the cluster at a glance, and every generator.

import { colorOf, coverage, rateCard, sparkline } from "./charts.js";
import { isSilent, nameOf, secondsLeft } from "./cluster.js";
import { h, patch } from "./dom.js";
import { duration, offset, parseDuration, percent, whole, words } from "./language.js";
import { nodeState } from "./nodes.js";
import { generatorLink, heading, holding, kindTag, muted, reserve, table } from "./parts.js";

/** @import { Cluster, Generator } from "./cluster.js" */

const MAX_ROWS = 100;
const MAX_BANDS = 12;
const MAX_NODES = 4;

/**
 * @param {Cluster} cluster
 * @returns {import("./parts.js").Page}
 */
export function overviewPage(cluster) {
  const [summary, rows] = [h("div", { class: "stack" }), h("section", { class: "card flush generators" })];
  const { filter: label } = words.overview;
  const filter = h("input", { type: "search", placeholder: label, "aria-label": label, input: refresh });
  const create = h("a", { class: "button primary roomy", href: "#/new" }, words.nav.new);

  function refresh() {
    const generators = cluster.generators;
    patch(summary, tiles(cluster, generators), h("div", { class: "split" }, traffic(cluster, generators), nodes(cluster)));
    patch(rows, ...list(cluster, generators, filter.value.trim().toLowerCase()));
  }

  const element = h("div", { class: "stack" }, heading(words.nav.generators, null, filter, create), summary, rows);
  return { title: words.nav.generators, element, refresh };
}

/**
 * @param {Cluster} cluster
 * @param {Generator[]} generators
 */
function tiles(cluster, generators) {
  const { overview } = words;
  const { status, liveNodes, rates } = cluster;
  const states = generators.flatMap((generator) => generator.states);
  const left = secondsLeft(states);
  const shortest = left !== undefined && states.find((state) => secondsLeft([state]) === left);
  const silent = cluster.nodes.filter(isSilent).length;
  const reporting = silent ? overview.silent(whole(silent)) : overview.allReporting;
  const offsets = liveNodes.map(({ clock }) => clock.witness_offset_ms ?? clock.offset_ms);
  /** @type {(label: string, value: string, note: string) => HTMLElement} */
  const tile = (label, value, note) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, status ? value : "–"), h("dd", { class: "muted" }, status && note));
  return h("dl", { class: "card flush tiles" },
    tile(overview.rate, whole(rates.latest(generators.map(({ name }) => name))), coverage(cluster)),
    tile(overview.reserve, shortest ? duration(left) : "–", shortest ? overview.shortest(shortest.name) : overview.unused),
    tile(overview.liveNodes, whole(liveNodes.length), status?.nodes.length ? reporting : overview.othersUnknown),
    tile(overview.clock, offset(offsets.reduce((a, b) => (Math.abs(a) > Math.abs(b) ? a : b), 0)), overview.clockNote));
}

/**
 * @param {Cluster} cluster
 * @param {Generator[]} generators
 */
function traffic(cluster, generators) {
  const busy = generators
    .map(({ name }, index) => ({ names: [name], color: colorOf(index) }))
    .filter(({ names }) => cluster.rates.samples.some((sample) => sample.rates.get(names[0])));
  const bands = busy.length > MAX_BANDS ? [{ names: busy.flatMap(({ names }) => names), color: colorOf(0) }] : busy;
  return rateCard(cluster, bands);
}

/** @param {Cluster} cluster */
function nodes(cluster) {
  const all = cluster.nodes;
  const items = all.slice(0, MAX_NODES).map((node) => {
    const held = node.generators.filter((state) => state.workers.length).slice(0, 1);
    const owned = node.generators.filter((state) => state.owner).slice(0, 1);
    return h("li", {},
      h("div", { class: "row" }, h("span", { class: "name" }, nameOf(node)), nodeState(node)),
      h("div", { class: "holdings" }, ...[...held, ...owned].map((state) => h("span", {}, muted(state.name), holding(state)))));
  });
  const link = h("a", { href: "#/nodes" }, all.length > MAX_NODES ? `${words.nav.nodes} (${all.length})` : words.nav.nodes);
  return h("section", { class: "card" }, h("h2", {}, link), h("ul", { class: "node-list" }, ...items));
}

/**
 * @param {Cluster} cluster
 * @param {Generator[]} generators
 * @param {string} filter
 */
function list({ rates, status, problem }, generators, filter) {
  const { overview } = words;
  const matches = [...generators.entries()].filter(([, { name }]) => name.toLowerCase().includes(filter));
  if (!matches.length) return [h("p", { class: "empty" }, status || problem ? overview.none : words.loading)];
  const rows = matches.slice(0, MAX_ROWS).map(([index, { name, kind, definition, states }]) => [
    h("div", { class: "identity", "--color": colorOf(index) },
      generatorLink(name),
      h("code", { class: "muted" }, String(definition.format ?? ""))),
    kindTag(kind),
    whole(rates.latest([name])),
    sparkline(rates.samples, name, colorOf(index)),
    reserve(kind, secondsLeft(states), parseDuration(String(definition.outage_budget ?? "15m")) / 1000),
    muted(capacity(states)),
  ]);
  return [
    table([overview.name, overview.kind, overview.rate, overview.lastMinute, overview.left, overview.capacity], rows),
    matches.length > MAX_ROWS && h("p", { class: "empty" }, overview.more(whole(matches.length - MAX_ROWS))),
  ];
}

/** @param {Generator["states"]} states */
function capacity(states) {
  const ends = states.find((state) => state.ends_ms)?.ends_ms;
  if (ends) return words.overview.until(String(new Date(ends).getUTCFullYear() || "∞"));
  const shares = states.flatMap((state) => state.share_used ?? []);
  return shares.length ? words.overview.used(percent(Math.max(...shares))) : "–";
}
