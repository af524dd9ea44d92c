// The form that creates a generator, with a live preview.

import * as api from "./api.js";
import { drawLayout } from "./bits.js";
import { DefinitionFields } from "./definition-fields.js";
import { h, patch } from "./dom.js";
import { confirmed, explainError, failure, field, submitting, success, textInput, warningsOf } from "./forms.js";
import { KEYS, toDefinition, toValues } from "./keys.js";
import { words } from "./language.js";
import { card, generatorLink, heading, muted, notAllowed, toml } from "./parts.js";
import { go, pathTo } from "./route.js";

const PREVIEW_AFTER_MS = 150;

/** @type {Record<string, import("./replies.js").Definition>} */
const RECIPES = {
  key: { kind: "snowflake" },
  short: { kind: "sequence", start: 10000 },
  order: { kind: "sequence", reset: "daily", format: "PAY{date:%Y%m%d}{n:8}{luhn}", scramble: true },
  invoice: { kind: "sequence", order: "dense", reset: "yearly", format: "INV-{date:%Y}-{n:6}" },
  version: { kind: "sequence", order: "strict" },
  uuid: { kind: "uuid" },
};

const blankDraft = () => ({ recipe: "key", name: "", values: toValues(RECIPES.key) });
/** What has been typed. It outlives the page, so that a change of language loses nothing. */
let draft = blankDraft();

/**
 * Whether a token's pattern, in which `*` is any run of characters, covers a name.
 * @param {string} pattern
 * @param {string} name
 */
function covers(pattern, name) {
  return new RegExp(`^${pattern.split("*").map((part) => part.replace(/\W/g, "\\$&")).join(".*")}$`).test(name);
}

/** @type {import("./parts.js").PageMaker} */
export function createPage(cluster, _query, signal) {
  const { create } = words;
  if (!cluster.may("create")) return notAllowed(words.nav.new, "admin");
  const patterns = cluster.caller?.patterns ?? [];
  const name = textInput({ name: "name", required: true, pattern: "[\\w.:\\-]{1,128}", title: create.nameRule, value: draft.name });
  const fields = new DefinitionFields(KEYS);
  const [preview, config, outcome] = [h("div", { class: "stack preview", "aria-live": "polite" }), h("div"), h("div", { class: "outcome" })];
  let [timer, latest] = [0, 0];

  function readForm() {
    draft = { ...draft, name: name.value, values: fields.read() };
    const isCovered = !name.value || patterns.some((pattern) => covers(pattern, name.value));
    name.setCustomValidity(isCovered ? "" : create.notCovered(patterns.join(", ")));
    patch(config, toml(draft.name || "NAME", toDefinition(draft.values)));
    patch(outcome);
    clearTimeout(timer);
    timer = setTimeout(showPreview, PREVIEW_AFTER_MS, ++latest);
  }

  /** @param {number} turn */
  async function showPreview(turn) {
    const asked = toDefinition(draft.values);
    const answer = await api.preview(asked).catch(api.toProblem);
    if (turn !== latest || signal.aborted) return;
    fields.blame(answer instanceof api.Problem ? answer.reason.keys : []);
    if (answer instanceof api.Problem) return patch(preview, failure(explainError(answer)));
    patch(preview,
      ...warningsOf(answer),
      h("div", {}, h("ol", { class: "samples" }, ...answer.samples.map((sample) => h("li", {}, sample))), muted(create.notIssued)),
      answer.explanation && drawLayout(answer.explanation, answer.definition));
  }

  async function save() {
    const [wanted, asked] = [draft.name, toDefinition(draft.values)];
    const checked = await api.preview(asked).catch(api.toProblem);
    if (checked instanceof api.Problem) {
      if (checked.status !== 400) throw checked;
      await showPreview(++latest);
      return fields.focusBlamed();
    }
    const warnings = warningsOf(checked);
    if (warnings.length && !(await confirmed({ title: create.despite(wanted), action: create.anyway }, ...warnings))) return;
    const answer = await api.create(wanted, asked).catch(api.toProblem);
    if (answer instanceof api.Problem) {
      if (answer.isUnanswered) return patch(outcome, failure(create.unanswered));
      if (answer.reason.reason === "name_taken") return patch(outcome, failure(create.taken, " ", generatorLink(wanted)));
      throw answer;
    }
    forgetDraft();
    await cluster.refreshList();
    if (!signal.aborted) go(pathTo("generator", { name: wanted }), success(answer.created ? create.done(wanted) : create.same(wanted)));
  }

  const recipes = Object.entries(RECIPES).map(([recipe, definition]) => {
    const change = () => ((draft.recipe = recipe), fields.write(toValues(definition)), readForm());
    const [title, note] = create.recipes[recipe];
    return h("label", {}, h("input", { type: "radio", name: "recipe", checked: recipe === draft.recipe, change }), h("b", {}, title), muted(note));
  });
  const later = h("details", { class: "card" },
    h("summary", {}, create.editable),
    h("div", { class: "fields" }, ...fields.elements(({ editable }) => editable === "freely")));
  const nameField = field(create.name, name, patterns.includes("*") ? create.nameRule : create.notCovered(patterns.join(", ")));
  nameField.classList.add("wide");
  const element = h("div", { class: "stack" },
    heading(words.nav.new, create.lead),
    h("div", { class: "recipes", role: "radiogroup", "aria-label": create.start }, ...recipes),
    h("form", { class: "split even", input: readForm, submit: submitting(outcome, save) },
      h("div", { class: "stack" },
        card(create.frozen, h("div", { class: "fields" }, nameField, ...fields.elements(({ editable }) => editable !== "freely"))),
        later),
      h("div", { class: "stack sticky" },
        card(create.preview, h("div", { class: "stack" }, preview, outcome, h("div", {}, h("button", { class: "primary" }, create.submit)))),
        card(create.asToml, config))));
  fields.write(draft.values);
  readForm();
  return { title: words.nav.new, element };
}

/** A draft may hold a source's password, which the next person to sign in must not find. */
export function forgetDraft() {
  draft = blankDraft();
}
