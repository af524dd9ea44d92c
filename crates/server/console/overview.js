// The first page: the cluster at a glance, and every generator.

import { colorOf, rateCard, sparkline } from "./charts.js";
import { nameOf } from "./cluster.js";
import { h, patch } from "./dom.js";
import { capacity, nodeState, reserve, tiles, trafficTiles } from "./figures.js";
import { duration, parseDuration, perSecond, whole, words } from "./language.js";
import { generatorLink, heading, kindTag, muted, table } from "./parts.js";
import { pathTo, remember } from "./route.js";

/** @import { Cluster, Generator } from "./cluster.js" */

const MAX_ROWS = 100;
const MAX_BANDS = 12;
const MAX_NODES = 5;

/** @type {Record<string, (generator: Generator) => number>} The lowest comes first, and names break a tie. */
const SORTS = {
  name: () => 0,
  rate: ({ usage }) => -(usage ? usage.rate + usage.reserved_rate : -1),
  left: ({ usage }) => usage?.seconds_left ?? Number.MAX_VALUE,
  used: ({ usage }) => -(usage?.exhausted ? 2 : (usage?.share_used ?? -1)),
};

/** @type {import("./parts.js").PageMaker} */
export function overviewPage(cluster, query) {
  const { overview } = words;
  const isWatching = cluster.may("monitor");
  const [summary, rows] = [h("div", { class: "stack" }), h("div", { class: isWatching && "generators" })];
  const filter = h("input", { type: "search", placeholder: overview.filter, "aria-label": overview.filter, value: query.get("filter") ?? "", input });
  const sort = h("select", { "aria-label": overview.sort, hidden: !isWatching, input },
    ...Object.keys(SORTS).map((value) => h("option", { value, selected: value === query.get("sort") }, overview.sorts[value])));
  const count = h("span", { class: "muted", role: "status" });

  function input() {
    remember({ filter: filter.value, sort: sort.selectedIndex ? sort.value : undefined });
    refresh();
  }

  function refresh() {
    const { generators } = cluster;
    const [wanted, rank] = [filter.value.trim().toLowerCase(), SORTS[sort.value]];
    const matches = generators.filter(({ name }) => name.toLowerCase().includes(wanted)).sort((a, b) => rank(a) - rank(b));
    // The results then stand right under the filter, where a phone's keyboard leaves them in sight.
    summary.hidden = !isWatching || !!wanted;
    if (!summary.hidden) patch(summary, glance(cluster), h("div", { class: "split" }, traffic(cluster, generators), nodes(cluster)));
    patch(count, overview.count(matches.length, generators.length));
    patch(rows, ...list(cluster, matches));
  }

  const element = h("div", { class: "stack" },
    heading(words.nav.generators, null, filter, cluster.may("create") && h("a", { class: "button primary", href: pathTo("new") }, words.nav.new)),
    summary,
    h("section", { class: "card flush" }, h("div", { class: "row bar" }, count, sort), rows));
  return { title: words.nav.generators, element, refresh };
}

/** @param {Cluster} cluster */
function glance(cluster) {
  const { overview } = words;
  const { figures, nodes } = cluster;
  const lost = nodes.filter(({ state }) => state === "silent" || state === "unreachable").length;
  const left = figures?.seconds_left ?? undefined;
  return tiles(cluster, [
    ...trafficTiles(cluster, figures),
    [overview.reserve, left === undefined ? "–" : duration(left), figures?.shortest ? overview.shortest(figures.shortest) : overview.noReserve],
    [overview.liveNodes, whole(nodes.length - lost), lost ? overview.lost(lost) : overview.noneLost],
  ]);
}

/**
 * @param {Cluster} cluster
 * @param {Generator[]} generators
 */
function traffic(cluster, generators) {
  const seen = new Set(cluster.rates.samples.flatMap(({ rates }) => [...rates.keys()]));
  const busy = generators.filter(({ name }) => seen.has(name)).map(({ name, index }) => ({ names: [name], color: colorOf(index) }));
  return rateCard(cluster, busy.length > MAX_BANDS ? [{ names: [...seen], color: colorOf(0) }] : busy, cluster.figures);
}

/** @param {Cluster} cluster */
function nodes({ nodes: all }) {
  const items = all.slice(0, MAX_NODES).map((node) =>
    h("li", { class: "row" },
      h("div", {}, h("div", { class: "name" }, nameOf(node)), muted(node.rate === null ? words.nodes.notCounted : words.overview.perSecond(perSecond(node.rate)))),
      nodeState(node)));
  const link = h("a", { href: pathTo("nodes") }, all.length > MAX_NODES ? `${words.nav.nodes} (${all.length})` : words.nav.nodes);
  return h("section", { class: "card roomy" }, h("h2", {}, link), h("ul", { class: "node-list" }, ...items));
}

/**
 * @param {Cluster} cluster
 * @param {Generator[]} matches
 */
function list(cluster, matches) {
  const { overview } = words;
  if (!matches.length) return [h("p", { class: "empty" }, overview.none)];
  const columns = cluster.may("monitor") ? [overview.rate, overview.lastMinute, overview.left, overview.capacity] : [];
  const rows = matches.slice(0, MAX_ROWS).map((generator) => [
    h("div", { class: "identity", "--color": colorOf(generator.index) },
      generatorLink(generator.name),
      h("code", { class: "muted" }, String(generator.definition?.format ?? ""))),
    kindTag(generator.kind),
    ...(cluster.figures ? usageCells(cluster, generator) : columns.map(() => muted("–"))),
  ]);
  return [
    table(words.nav.generators, [overview.name, overview.kind, ...columns], rows),
    matches.length > MAX_ROWS && h("p", { class: "empty" }, overview.more(whole(matches.length - MAX_ROWS))),
  ];
}

/**
 * @param {Cluster} cluster
 * @param {Generator} generator
 */
function usageCells({ rates }, { name, kind, index, definition, usage }) {
  const { byClients, clientCount } = words.overview;
  const clients = usage?.reserved_rate ? byClients(perSecond(usage.reserved_rate)) : !!usage?.clients && clientCount(usage.clients);
  return [
    h("div", {}, h("b", {}, perSecond(usage?.rate ?? 0)), clients && h("small", {}, clients)),
    sparkline(rates.samples, name, colorOf(index)),
    usage?.exhausted ? capacity(usage) : reserve(kind, usage, parseDuration(String(definition?.outage_budget ?? "15m")) / 1000),
    usage?.exhausted ? muted("–") : capacity(usage),
  ];
}
