// One generator: its traffic, what each node holds of it, and whatever the token may do with it.

import * as api from "./api.js";
import { drawLayout } from "./bits.js";
import { colorOf, rateCard } from "./charts.js";
import { nameOf, repeat } from "./cluster.js";
import { counterCard } from "./counter.js";
import { h, patch } from "./dom.js";
import { capacity, holding, reserve, tiles, trafficTiles } from "./figures.js";
import { confirmed, submitting, success } from "./forms.js";
import { perSecond, words } from "./language.js";
import { card, heading, kindTag, table, toml } from "./parts.js";
import { go, pathTo } from "./route.js";
import { takeCard } from "./take.js";

/** @import { Cluster, Generator } from "./cluster.js" */
/** @import { Explanation, Figures } from "./replies.js" */

const NODES_EVERY_MS = 2000;

/** @type {import("./parts.js").PageMaker} */
export function generatorPage(cluster, query, signal) {
  const name = query.get("name") ?? "";
  const element = h("div", { class: "stack" }, heading(name, words.loading));
  const slot = () => h("div", { class: "outcome" });
  const [glance, chart, held, config] = [slot(), slot(), slot(), slot()];
  const find = () => cluster.generators.find((generator) => generator.name === name);
  /** What the forms were made for. They are made again only when that changes, so that polling loses nothing typed. */
  let shape = "";

  /** @param {Generator} generator */
  async function build(generator) {
    const { kind, may, definition } = generator;
    const builtFor = shape;
    // A strict generator may be a snowflake, which only its definition or its layout can tell.
    const mayHaveLayout = definition ? definition.kind === "snowflake" : kind === "snowflake" || kind === "strict";
    const explanation = mayHaveLayout ? await api.explain(name).catch(() => undefined) : undefined;
    if (builtFor !== shape) return;
    const counter = may.includes("counter") && !mayHaveLayout && /trend|strict|dense/.test(kind) ? counterCard(generator, signal) : undefined;
    const outcome = slot();
    element.replaceChildren(
      heading(name, kindTag(kind),
        may.includes("decode") && h("a", { class: "button", href: pathTo("decode", { name }) }, words.generator.decode),
        may.includes("edit") && h("a", { class: "button", href: pathTo("edit", { name }) }, words.generator.edit),
        may.includes("delete") && h("form", { submit: submitting(outcome, () => remove(cluster, find() ?? generator, signal)) },
          h("button", { class: "danger" }, words.generator.delete))),
      outcome,
      glance,
      h("div", { class: "split even" },
        h("div", { class: "stack" },
          may.includes("issue") && takeCard(generator, explanation?.fields.filter(({ role }) => role === "caller") ?? [], () => counter?.reload()),
          counter?.element,
          layoutCard(generator, explanation)),
        h("div", { class: "stack" }, chart, held, config)));
  }

  function refresh() {
    const generator = find();
    if (!generator) return void ((shape = ""), element.replaceChildren(heading(name, words.generator.missing)));
    const { kind, index, may, definition, usage } = generator;
    const wanted = JSON.stringify([kind, may, !!definition]);
    if (shape !== wanted) (shape = wanted), build(generator);
    patch(config, definition && card(words.generator.definition, toml(name, definition)));
    if (!cluster.may("monitor")) return;
    patch(glance, tiles(cluster, [
      ...trafficTiles(cluster, usage),
      [words.overview.left, reserve(kind, usage), null],
      [words.overview.capacity, capacity(usage), null],
    ]));
    patch(chart, rateCard(cluster, [{ names: [name], color: colorOf(index) }], usage));
  }

  // The cluster's figures list only so many generators for each node, so this page asks for its own.
  async function readNodes() {
    const figures = find() && (await api.figures(name).catch(() => undefined));
    patch(held, figures && nodesCard(figures));
  }

  if (cluster.may("monitor")) repeat(readNodes, NODES_EVERY_MS, signal);
  return { title: name, element, refresh };
}

/**
 * @param {Generator} generator
 * @param {Explanation} [explanation]
 */
function layoutCard({ definition }, explanation) {
  return explanation && card(words.generator.layout, drawLayout(explanation, definition));
}

/** @param {Figures} figures Of one generator. */
function nodesCard({ nodes, generators: [usage] }) {
  const rows = nodes
    .filter(({ state }) => state !== "silent")
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b), "en", { numeric: true }))
    .flatMap((node) => node.generators.map((held) =>
      [nameOf(node), node.state === "answered" ? perSecond(held.rate ?? 0) : "–", holding(node, held, usage), reserve(held.kind, held)]));
  const headers = [words.nodes.node, words.overview.rate, words.nodes.holds, words.overview.left];
  return rows.length > 0 && h("section", { class: "card flush holders" }, table(words.nav.nodes, headers, rows));
}

/**
 * @param {Cluster} cluster
 * @param {Generator} generator
 * @param {AbortSignal} signal
 */
async function remove(cluster, { name, usage }, signal) {
  const { remove: text } = words;
  const isSure = await confirmed({ title: text.title(name), action: text.action, danger: true, typed: name },
    !!usage?.rate && h("p", { class: "warning" }, text.busy(perSecond(usage.rate))),
    h("ul", { class: "points" }, ...text.effects.map((effect) => h("li", {}, effect))));
  if (!isSure) return;
  await api.remove(name);
  if (!signal.aborted) go(pathTo("generators"), success(text.done(name)));
  await cluster.refreshList();
}
