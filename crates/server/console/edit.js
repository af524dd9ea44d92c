// The form that edits a generator. It shows the change before making it, and never overwrites someone else's.

import * as api from "./api.js";
import { DefinitionFields } from "./definition-fields.js";
import { h, patch } from "./dom.js";
import { confirmed, explainError, failure, labelOf, submitting, success, warningsOf } from "./forms.js";
import { KEYS, applies, editability, toPatch, toValues } from "./keys.js";
import { words } from "./language.js";
import { card, heading, muted, notAllowed, table, toml } from "./parts.js";
import { go, pathTo } from "./route.js";

/** @import { Change, Definition, Described, Revised } from "./replies.js" */

/** @type {import("./parts.js").PageMaker} */
export function editPage(cluster, query, signal) {
  const name = query.get("name") ?? "";
  const title = words.edit.title(name);
  const generator = cluster.generators.find((one) => one.name === name);
  if (!generator) return { title, element: heading(title, words.generator.missing) };
  if (!generator.may.includes("edit")) return notAllowed(title, "admin");
  const body = h("div", {}, muted(words.loading));

  /** @param {Revised} saved */
  async function leave(saved) {
    await cluster.refreshList();
    const bound = saved.mark ? words.edit.mark(saved.mark) : !!saved.ceiling_ms && words.edit.ceiling(new Date(saved.ceiling_ms).toISOString());
    if (!signal.aborted) go(pathTo("generator", { name }), success(words.edit.done), bound && h("p", { class: "warning" }, bound));
  }

  api.describe(name).then(
    (described) => body.replaceChildren(editForm(described, leave)),
    (error) => body.replaceChildren(failure(explainError(error))));
  return { title, element: h("div", { class: "stack" }, heading(title, words.edit.lead), body) };
}

/**
 * @param {Described} base The definition that the reader has seen.
 * @param {(saved: Revised) => Promise<void>} onSaved
 */
function editForm(base, onSaved) {
  const { edit } = words;
  const first = toValues(base.definition);
  const fields = new DefinitionFields(KEYS.filter((key) => applies(key, first) && editability(key, first)));
  const [outcome, config] = [h("div", { class: "outcome stack" }), h("div", {}, toml(base.name, base.definition))];
  fields.write(first);

  async function review() {
    const wanted = toPatch(toValues(base.definition), fields.read());
    const plan = await api.planEdit(base, wanted);
    if (!plan.changes.length) return patch(outcome, h("p", { class: "warning", role: "status" }, edit.nothing));
    const isNarrowed = plan.changes.some(({ key }) => KEYS.some((one) => one.key === key && one.editable === "narrowly"));
    const isSure = await confirmed({ title: edit.sure(base.name), action: edit.action },
      changesTable(plan.changes),
      ...warningsOf(plan),
      isNarrowed && h("p", { class: "warning" }, edit.forGood),
      h("p", { class: "muted" }, edit.reach));
    if (isSure) await onSaved(await api.edit(base, wanted));
  }

  /** Moves the form onto the definition as it is now, keeping only what the reader typed. */
  async function rebase() {
    const [seen, typed, now] = [base, fields.read(), await api.describe(base.name)];
    const before = toValues(seen.definition);
    fields.write({ ...toValues(now.definition), ...Object.fromEntries(Object.entries(typed).filter(([key, text]) => text !== before[key])) });
    base = now;
    patch(config, toml(now.name, now.definition));
    patch(outcome, failure(edit.raced), changesTable(changesBetween(seen.definition, now.definition)));
  }

  async function submit() {
    fields.blame();
    try {
      await review();
    } catch (error) {
      const { reason, isUnanswered } = api.toProblem(error);
      if (reason.reason === "edited_meanwhile") return rebase();
      if (isUnanswered) return patch(outcome, failure(edit.unanswered));
      fields.blame(reason.keys);
      fields.focusBlamed();
      throw error;
    }
  }

  return h("form", { class: "split even", submit: submitting(outcome, submit) },
    card(edit.settings, h("div", { class: "stack" },
      h("div", { class: "fields" }, ...fields.elements()),
      outcome,
      h("div", { class: "actions start" },
        h("button", { class: "primary" }, edit.submit),
        h("a", { class: "button", href: pathTo("generator", { name: base.name }) }, words.form.cancel)))),
    card(edit.present, config));
}

/**
 * @param {Definition} before
 * @param {Definition} after
 * @returns {Change[]}
 */
function changesBetween(before, after) {
  const all = Object.keys({ ...before, ...after }).map((key) => ({ key, from: before[key], to: after[key] }));
  return all.filter(({ from, to }) => JSON.stringify(from) !== JSON.stringify(to));
}

/** @param {Change[]} changes */
function changesTable(changes) {
  const { edit } = words;
  /** @param {unknown} value */
  const shown = (value) => (value === null || value === undefined ? muted(edit.unset) : h("code", {}, typeof value === "string" ? value : JSON.stringify(value)));
  // A password is never sent back, so a new one shows as a change from a value to itself.
  const rows = changes.map(({ key, from, to }) => [labelOf(key) ?? key, shown(from), JSON.stringify(from) === JSON.stringify(to) ? edit.password : shown(to)]);
  return h("div", { class: "boxed wrap" }, table(edit.changes, [edit.setting, edit.from, edit.to], rows));
}
