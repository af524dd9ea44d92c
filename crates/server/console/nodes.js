// The nodes, with their clocks and worker numbers.

import { isSilent, nameOf, secondsLeft } from "./cluster.js";
import { h, patch } from "./dom.js";
import { duration, offset, words } from "./language.js";
import { facts, generatorLink, heading, holding, muted, pill, reserve, table } from "./parts.js";

/** @import { NodeReport } from "./api.js" */

/** @param {NodeReport} node */
export function nodeState(node) {
  if (isSilent(node)) return pill("bad", words.nodes.silentFor(duration((node.age_ms ?? 0) / 1000)));
  return node.clock.alarm ? pill("warn", words.nodes.alarm) : pill("good", words.nodes.live);
}

/**
 * @param {import("./cluster.js").Cluster} cluster
 * @returns {import("./parts.js").Page}
 */
export function nodesPage(cluster) {
  const cards = h("div", { class: "node-cards" });
  const refresh = () => patch(cards, ...cluster.nodes.map((node) => nodeCard(node, node.node === cluster.status?.node.node)));
  const element = h("div", { class: "stack" }, heading(words.nav.nodes, words.nodes.lead), cards);
  return { title: words.nav.nodes, element, refresh };
}

/**
 * @param {NodeReport} node
 * @param {boolean} isAnswering
 */
function nodeCard(node, isAnswering) {
  const { nodes } = words;
  const { clock, wall_ms, started_ms } = node;
  const rows = node.generators
    .toSorted((a, b) => a.name.localeCompare(b.name))
    .map((state) => [generatorLink(state.name), holding(state), reserve(state.kind, secondsLeft([state]))]);
  return h("section", { class: "card flush node" },
    h("div", { class: "row" }, h("h2", { class: "name" }, nameOf(node), isAnswering && muted(nodes.thisNode)), nodeState(node)),
    facts([
      [nodes.version, node.version],
      [nodes.uptime, !!wall_ms && !!started_ms && duration((wall_ms - clock.offset_ms - started_ms) / 1000)],
      [nodes.witness, clock.witness_offset_ms === null ? "–" : offset(clock.witness_offset_ms)],
      [nodes.offset, offset(clock.offset_ms)],
    ]),
    rows.length ? table([nodes.generator, nodes.holds, words.overview.left], rows) : h("p", { class: "empty" }, nodes.idle));
}
