// The nodes, with their clocks and what they hold, and the worker numbers that clients hold.

import * as api from "./api.js";
import { nameOf, repeat } from "./cluster.js";
import { h, patch } from "./dom.js";
import { holding, nodeState, reserve } from "./figures.js";
import { duration, offset, perSecond, whole, words } from "./language.js";
import { facts, generatorLink, heading, muted, notAllowed, table } from "./parts.js";

/** @import { Loan, NodeFigures, Usage } from "./replies.js" */

const LOANS_EVERY_MS = 5000;

/** @type {import("./parts.js").PageMaker} */
export function nodesPage(cluster, _query, signal) {
  if (!cluster.may("monitor")) return notAllowed(words.nav.nodes, "monitor");
  const [cards, clients] = [h("div", { class: "node-cards" }), h("div", { class: "outcome" })];

  function refresh() {
    const usages = new Map(cluster.figures?.generators.map((usage) => [usage.name, usage]));
    patch(cards, ...cluster.nodes.map((node) => nodeCard(node, usages, node.node === cluster.figures?.node.node)));
  }

  async function readLoans() {
    // This scans the store, so it is asked only while there may be something to find.
    const loans = cluster.figures?.clients === 0 ? [] : ((await api.loans().catch(() => undefined))?.clients ?? []);
    patch(clients, loans.length > 0 && loansCard(loans));
  }

  repeat(readLoans, LOANS_EVERY_MS, signal);
  return { title: words.nav.nodes, element: h("div", { class: "stack" }, heading(words.nav.nodes, words.nodes.lead), cards, clients), refresh };
}

/**
 * @param {NodeFigures} node
 * @param {Map<string, Usage>} usages
 * @param {boolean} isAnswering
 */
function nodeCard(node, usages, isAnswering) {
  const { nodes } = words;
  const { state, clock, wall_ms, started_ms, generators, generator_count } = node;
  const rows = generators
    .toSorted((a, b) => a.name.localeCompare(b.name))
    .map((held) => [generatorLink(held.name), holding(node, held, usages.get(held.name)), reserve(held.kind, held)]);
  const note = state === "answered" ? !rows.length && nodes.idle : nodes.why[state];
  const isListed = rows.length > 0 && state !== "silent";
  return h("section", { class: "card flush node" },
    h("div", { class: "row" }, h("h2", { class: "name" }, nameOf(node), isAnswering && muted(nodes.thisNode)), nodeState(node)),
    facts([
      [words.overview.rate, node.rate === null ? "–" : perSecond(node.rate)],
      [nodes.version, node.version],
      [nodes.uptime, state === "silent" ? "–" : duration((wall_ms - clock.offset_ms - started_ms) / 1000)],
      [nodes.witness, clock.witness_offset_ms === null ? "–" : offset(clock.witness_offset_ms)],
      [nodes.offset, offset(clock.offset_ms)],
    ]),
    note && h("p", { class: "note" }, note),
    isListed && table(nameOf(node), [nodes.generator, nodes.holds, words.overview.left], rows),
    isListed && generator_count > rows.length && h("p", { class: "note" }, nodes.more(whole(generator_count - rows.length))));
}

/** @param {Loan[]} loans */
function loansCard(loans) {
  const { nodes } = words;
  const rows = loans.map(({ generator, worker, holder, left_ms }) => [generatorLink(generator), String(worker), holder, duration(left_ms / 1000)]);
  return h("section", { class: "card flush long" },
    h("h2", {}, nodes.loans),
    table(nodes.loans, [nodes.generator, nodes.worker, nodes.client, nodes.windowLeft], rows));
}
