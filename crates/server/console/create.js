// The form that creates a generator. The server judges the definition, so the form repeats none of its rules.

import * as api from "./api.js";
import { drawLayout } from "./bits.js";
import { h, patch } from "./dom.js";
import { words } from "./language.js";
import { card, failure, generatorPath, heading, muted, toml } from "./parts.js";

const PREVIEW_AFTER_MS = 150;
const PRESETS = ["twitter", "js53", "leaf", "sonyflake", "discord", "time:41 worker:6 sequence:12 gene:4"];

/** @type {Record<string, Record<string, string>>} */
const RECIPES = {
  key: { kind: "snowflake" },
  short: { kind: "sequence", start: "10000" },
  order: { kind: "sequence", reset: "daily", format: "PAY{date:%Y%m%d}{n:8}{luhn}", scramble: "true" },
  invoice: { kind: "sequence", order: "dense", reset: "yearly", format: "INV-{date:%Y}-{n:6}" },
  version: { kind: "sequence", order: "strict" },
  uuid: { kind: "uuid" },
};

const NUMBERED = ["snowflake", "sequence"];

/** @type {{ key: string, kinds?: string[], choices?: string[], hint?: string, wide?: boolean }[]} */
const INPUTS = [
  { key: "kind", choices: ["snowflake", "sequence", "uuid", "ulid"] },
  { key: "layout", kinds: ["snowflake"], hint: "twitter", wide: true },
  { key: "epoch", kinds: ["snowflake"], hint: "2025-01-01T00:00:00Z" },
  { key: "tick", kinds: ["snowflake"], hint: "10ms" },
  { key: "workers", kinds: ["snowflake"], hint: "0-511" },
  { key: "order", kinds: ["sequence"], choices: ["trend", "strict", "dense"] },
  { key: "reset", kinds: ["sequence"], choices: ["never", "hourly", "daily", "weekly", "monthly", "yearly"] },
  { key: "start", kinds: ["sequence"], hint: "1000" },
  { key: "increment", kinds: ["sequence"], hint: "2" },
  { key: "max", kinds: ["sequence"], hint: "2147483647" },
  { key: "timezone", kinds: NUMBERED, hint: "Asia/Shanghai" },
  { key: "scramble", kinds: NUMBERED, choices: ["false", "true", "tail"] },
  { key: "format", kinds: NUMBERED, hint: "ORD-{n}{luhn}", wide: true },
  { key: "version", kinds: ["uuid"], choices: ["7", "4"] },
];

/** What has been typed. It outlives the page, so that a change of language or token loses nothing. */
let draft = { recipe: "key", name: "", values: { ...RECIPES.key } };

/** @param {typeof INPUTS[number]} input */
function applies({ kinds }) {
  return kinds?.includes(draft.values.kind) ?? true;
}

/** A number stays a string if a double could not hold it. */
function definition() {
  const given = INPUTS.filter(applies).flatMap(({ key, choices }) => {
    const text = draft.values[key]?.trim();
    if (!text || (key !== "kind" && text === choices?.[0])) return [];
    const isLiteral = key === "scramble" ? text === "true" : /^(start|increment|max|version)$/.test(key) && /^[1-9]\d{0,14}$/.test(text);
    return [[key, isLiteral ? JSON.parse(text) : text]];
  });
  return Object.fromEntries(given);
}

/**
 * @param {import("./cluster.js").Cluster} cluster
 * @returns {import("./parts.js").Page}
 */
export function createPage(cluster) {
  const { create } = words;
  const plain = { class: "mono", autocomplete: "off", spellcheck: "false" };
  const name = h("input", { ...plain, name: "name", required: true, pattern: "[\\w.:\\-]{1,128}", title: create.nameRule, value: draft.name });
  const controls = INPUTS.map((input) => {
    const { key, choices, hint, wide } = input;
    const options = choices?.map((value) => h("option", { value }, create.choices[value] ?? words.kinds[value] ?? value));
    const control = options
      ? h("select", { name: key }, ...options)
      : h("input", { ...plain, name: key, maxlength: 1024, placeholder: create.example(hint ?? ""), list: key === "layout" && "presets" });
    return { input, control, label: h("label", { class: wide && "wide" }, create.keys[key], control) };
  });
  const [preview, config, outcome] = [h("div", { class: "stack preview", "aria-live": "polite" }), h("div"), h("div", { class: "wide" })];
  const submit = h("button", { class: "primary" }, create.submit);
  let [timer, latest] = [0, 0];

  function fillForm() {
    for (const { input, control } of controls) control.value = draft.values[input.key] ?? input.choices?.[0] ?? "";
    readForm();
  }

  function readForm() {
    draft.name = name.value;
    for (const { input, control } of controls) draft.values[input.key] = control.value;
    for (const { input, label } of controls) label.hidden = !applies(input);
    patch(config, toml(draft.name || "NAME", definition()));
    patch(outcome);
    clearTimeout(timer);
    timer = setTimeout(showPreview, PREVIEW_AFTER_MS, ++latest);
  }

  /** @param {number} turn */
  async function showPreview(turn) {
    const asked = definition();
    const answer = await api.preview(asked).catch(api.toProblem);
    if (turn !== latest) return;
    if (answer instanceof api.Problem) return patch(preview, failure(answer.message));
    patch(preview,
      ...(answer.warnings ?? []).map((warning) => h("p", { class: "warning" }, warning)),
      h("div", {}, h("ol", { class: "samples" }, ...answer.samples.map((sample) => h("li", {}, sample))), muted(create.notIssued)),
      answer.explanation && drawLayout(answer.explanation, !asked.format && !asked.scramble));
  }

  /** @param {Event} event */
  async function save(event) {
    event.preventDefault();
    const [wanted, asked] = [draft.name, definition()];
    submit.disabled = true;
    try {
      // The same request would edit a generator that exists.
      const present = await api.describe(wanted).catch(api.toProblem);
      if (!(present instanceof api.Problem)) throw new api.Problem(409, create.exists);
      if (present.status !== 404) throw present;
      await api.define(wanted, asked);
      await cluster.refreshList();
      draft.name = "";
      location.hash = generatorPath(wanted);
    } catch (error) {
      patch(outcome, failure(api.toProblem(error).message));
    }
    submit.disabled = false;
  }

  const recipes = Object.entries(RECIPES).map(([recipe, values]) => {
    const change = () => ((draft = { ...draft, recipe, values: { ...values } }), fillForm());
    const [title, note] = create.recipes[recipe];
    return h("label", {}, h("input", { type: "radio", name: "recipe", checked: recipe === draft.recipe, change }), h("b", {}, title), muted(note));
  });
  const form = h("form", { class: "card fields", input: readForm, submit: save },
    h("label", {}, create.keys.name, name),
    ...controls.map(({ label }) => label),
    h("datalist", { id: "presets" }, ...PRESETS.map((value) => h("option", { value }))),
    outcome,
    h("div", { class: "wide" }, submit));
  fillForm();
  const element = h("div", { class: "stack" },
    heading(words.nav.new, create.lead),
    h("div", { class: "recipes", role: "radiogroup", "aria-label": create.start }, ...recipes),
    h("div", { class: "split even" }, form, h("div", { class: "stack" }, card(create.preview, preview), card(create.asToml, config))));
  return { title: words.nav.new, element };
}
