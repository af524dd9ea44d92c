// Takes an ID apart. The address holds the generator and the ID, so a result can be linked to.

import * as api from "./api.js";
import { bitsOf, drawBits } from "./bits.js";
import { h, patch } from "./dom.js";
import { fieldsQuery } from "./generator.js";
import { language, words } from "./language.js";
import { facts, failure, heading } from "./parts.js";

/** Drawing from a sequence would leave a hole in someone's numbers. */
const FREE_TO_ISSUE = ["snowflake", "uuid", "ulid"];

/**
 * @param {import("./cluster.js").Cluster} cluster
 * @param {URLSearchParams} query
 * @returns {import("./parts.js").Page}
 */
export function decoderPage(cluster, query) {
  const { decoder } = words;
  const plain = { required: true, autocomplete: "off", spellcheck: "false" };
  const names = h("datalist", { id: "generator-names" });
  const name = h("input", { ...plain, name: "name", list: names.id, value: query.get("name") ?? "default", input: refresh });
  const id = h("input", { ...plain, name: "id", class: "mono", maxlength: 1024, value: query.get("id") ?? "" });
  const issue = h("button", { type: "button", click: () => show(issueOne) }, decoder.issue);
  const result = h("section", { class: "card stack result", "aria-live": "polite" }, h("p", { class: "empty" }, decoder.empty));
  let latest = 0;

  /** @param {string} generator */
  async function issueOne(generator) {
    const fields = fieldsQuery(await api.explain(generator).catch(() => undefined));
    return (id.value = (await api.issue(generator, fields)).ids[0]);
  }

  /** @param {(generator: string) => Promise<string>} getId */
  async function show(getId = async () => id.value.trim()) {
    const [turn, generator] = [++latest, name.value.trim()];
    try {
      const decoded = await api.decode(generator, await getId(generator));
      const hasLayout = Object.keys(decoded.fields ?? {}).some((field) => field !== "version");
      const explanation = hasLayout ? await api.explain(generator).catch(() => undefined) : undefined;
      if (turn !== latest || !result.isConnected) return;
      history.replaceState(null, "", `#/decode?${new URLSearchParams({ name: generator, id: decoded.id })}`);
      patch(result, ...describe(decoded, explanation));
    } catch (error) {
      if (turn === latest) patch(result, failure(api.toProblem(error).message));
    }
  }

  function refresh() {
    const generators = cluster.generators;
    patch(names, ...generators.map((generator) => h("option", { value: generator.name })));
    issue.hidden = !generators.some((generator) => generator.name === name.value.trim() && FREE_TO_ISSUE.includes(generator.kind));
  }

  const form = h("form", { class: "card decode-form", submit: (event) => (event.preventDefault(), show()) },
    h("label", {}, words.nodes.generator, name),
    h("label", { class: "grow" }, "ID", id),
    h("button", { class: "primary" }, decoder.submit),
    issue,
    names);
  if (id.value) show();
  return { title: words.nav.decode, element: h("div", { class: "stack" }, heading(words.nav.decode, decoder.lead), form, result), refresh };
}

/**
 * @param {api.Decoded} decoded
 * @param {api.Explanation | undefined} explanation
 */
function describe(decoded, explanation) {
  const { decoder } = words;
  const { id, time, unix_ms, n, period, holder, key, warning, fields } = decoded;
  const bits = bitsOf(decoded, explanation);
  const local = unix_ms !== undefined && new Date(unix_ms).toLocaleString(language, { timeZoneName: "short" });
  const raw = explanation && String(bits?.value);
  /** @type {[string, string][]} */
  const undrawn = bits ? [] : Object.entries(fields ?? {}).map(([field, value]) => [field, String(value)]);
  return [
    h("p", { class: "big-id" }, id),
    bits && drawBits(bits.fields, bits.value),
    facts([
      [decoder.time, time],
      [decoder.localTime, local],
      [decoder.unixMs, unix_ms?.toString()],
      [decoder.number, n],
      [decoder.period, period],
      [decoder.holder, holder],
      [decoder.key, key],
      [decoder.warning, warning],
      [decoder.raw, raw !== id && raw],
      ...undrawn,
    ]),
  ];
}
