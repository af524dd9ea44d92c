// One generator: its traffic, its layout, what each node holds of it, and how to call it.

import * as api from "./api.js";
import { drawLayout } from "./bits.js";
import { colorOf, rateCard } from "./charts.js";
import { nameOf, secondsLeft } from "./cluster.js";
import { h, patch } from "./dom.js";
import { words } from "./language.js";
import { card, heading, holding, kindTag, reserve, table, toml } from "./parts.js";

/**
 * The query that gives each of the caller's fields the value 0.
 * @param {api.Explanation | undefined} explanation
 */
export function fieldsQuery(explanation) {
  const fields = explanation?.fields.filter(({ role }) => role === "caller") ?? [];
  return fields.length ? `?${new URLSearchParams(fields.map(({ name }) => [`field.${name}`, "0"]))}` : "";
}

/**
 * @param {import("./cluster.js").Cluster} cluster
 * @param {URLSearchParams} query
 * @returns {import("./parts.js").Page}
 */
export function generatorPage(cluster, query) {
  const name = query.get("name") ?? "";
  const element = h("div", { class: "stack" });
  /** @type {api.Explanation | undefined} */
  let explanation;
  let isExplaining = false;

  async function explain() {
    isExplaining = true;
    explanation = await api.explain(name).catch(() => undefined);
    if (explanation) refresh();
    isExplaining = false;
  }

  function refresh() {
    const { generators } = cluster;
    const index = generators.findIndex((generator) => generator.name === name);
    if (index < 0) {
      const isKnown = cluster.listed || cluster.problem;
      return patch(element, heading(name, isKnown ? words.generator.missing : words.loading));
    }
    const { kind, definition, states } = generators[index];
    if (kind === "snowflake" && !explanation && !isExplaining) explain();
    const url = new URL(`v1/ids/${name}${fieldsQuery(explanation)}`, location.href);
    const bearer = api.token.get() ? ' \\\n  -H "Authorization: Bearer $TOKEN"' : "";
    const held = states.map((state) => [nameOf(state.node), holding(state), reserve(kind, secondsLeft([state]))]);
    patch(element,
      heading(name, kindTag(kind), h("a", { class: "button", href: `#/decode?${new URLSearchParams({ name })}` }, words.generator.decode)),
      h("div", { class: "split" },
        h("div", { class: "stack" },
          rateCard(cluster, [{ names: [name], color: colorOf(index) }]),
          explanation && card(words.generator.layout, drawLayout(explanation, !definition.format && !definition.scramble)),
          held.length > 0 && h("section", { class: "card flush" }, table([words.nodes.node, words.nodes.holds, words.overview.left], held))),
        h("div", { class: "stack" },
          card(words.generator.call, h("pre", {}, `curl -X POST${bearer} \\\n  '${url}'`)),
          cluster.listed && card(words.generator.definition, toml(name, definition)))));
  }

  return { title: name, element, refresh };
}
