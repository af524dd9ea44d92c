// The counters of a dense sequence's keys: a page at a time, or one by its key.

import * as api from "./api.js";
import { h, patch } from "./dom.js";
import { explainError, failure, field, submitting, textInput } from "./forms.js";
import { language, words } from "./language.js";
import { muted, table } from "./parts.js";

/** @typedef {{ key?: string, key_hex?: string, period?: string, current: string | null }} Row */
/** @typedef {{ key?: string, cursor?: string }} View With neither, the first page. */

/** @param {string} name */
export function keyList(name) {
  const { keys: text } = words;
  const [rows, outcome] = [h("div", { class: "long boxed" }), h("div", { class: "outcome" })];
  const wanted = textInput({ type: "search", maxlength: 256, input: () => wanted.value || show({}) });
  const more = h("button", { type: "button", hidden: true, click: () => show({ cursor: next }) }, text.next);
  /** @type {View} */
  let shown = {};
  /** @type {string | undefined} */
  let next;

  /**
   * @param {View} view
   * @returns {Promise<{ keys: Row[], next: string | null }>}
   */
  async function read({ key, cursor }) {
    return key ? { keys: [{ key, ...(await api.current(name, key)) }], next: null } : api.keys(name, cursor);
  }

  /** @param {View} view */
  async function show(view) {
    shown = view;
    const page = await read(view).catch(api.toProblem);
    if (view !== shown) return;
    patch(outcome, page instanceof api.Problem && failure(explainError(page)));
    if (page instanceof api.Problem) return patch(rows);
    next = page.next ?? undefined;
    more.hidden = !next;
    patch(rows, page.keys.length ? draw(page.keys) : h("p", { class: "note" }, view.cursor || next ? text.noMore : text.none));
  }

  const element = h("form", { class: "stack section", "aria-label": text.title, submit: submitting(outcome, () => show({ key: wanted.value })) },
    h("h3", {}, text.title),
    h("div", { class: "inline" }, field(text.find, wanted), h("button", {}, text.submit), more),
    outcome,
    rows);
  return { element, reload: () => show(shown) };
}

/** @param {Row[]} keys */
function draw(keys) {
  const { keys: text, counter, decoder } = words;
  const hasPeriods = keys.some(({ period }) => period);
  const rows = keys
    .toSorted((a, b) => (a.key ?? "").localeCompare(b.key ?? "", language, { numeric: true }))
    .map(({ key, key_hex, period, current }) => [
      key_hex ? muted(text.hex(key_hex)) : h("code", {}, key),
      ...(hasPeriods ? [period] : []),
      current === null ? counter.none : BigInt(current).toLocaleString(language),
    ]);
  return table(text.title, [decoder.key, ...(hasPeriods ? [decoder.period] : []), counter.issued], rows);
}
