// The counters of a dense sequence's keys: a page at a time, or one by its key.

import * as api from "./api.js";
import { h, patch } from "./dom.js";
import { explainError, failure, field, submitting, textInput } from "./forms.js";
import { language, words } from "./language.js";
import { muted, table } from "./parts.js";

/** @typedef {{ key?: string, key_hex?: string, period?: string, current: string | null }} Row */

/** @param {string} name */
export function keyList(name) {
  const { keys: text } = words;
  const [rows, outcome] = [h("div", { class: "long boxed", "aria-live": "polite" }), h("div", { class: "outcome" })];
  const wanted = textInput({ type: "search", maxlength: 256, input: () => wanted.value || reload() });
  const more = h("button", { type: "button", hidden: true, click: () => reload(next) }, text.next);
  /** @type {string | undefined} */
  let next;
  let latest = 0;

  /**
   * @param {string} key
   * @param {string} [cursor]
   * @returns {Promise<{ keys: Row[], next: string | null }>}
   */
  async function read(key, cursor) {
    return key ? { keys: [{ key, ...(await api.current(name, key)) }], next: null } : api.keys(name, cursor);
  }

  /** @param {string} [cursor] */
  async function reload(cursor) {
    const turn = ++latest;
    const page = await read(wanted.value, cursor).catch(api.toProblem);
    if (turn !== latest) return;
    patch(outcome, page instanceof api.Problem && failure(explainError(page)));
    if (page instanceof api.Problem) return;
    next = page.next ?? undefined;
    more.hidden = !next;
    patch(rows, page.keys.length ? draw(page.keys) : h("p", { class: "note" }, cursor || next ? text.noMore : text.none));
  }

  reload();
  const element = h("form", { class: "stack section", "aria-label": text.title, submit: submitting(outcome, () => reload()) },
    h("h3", {}, text.title),
    h("div", { class: "inline" }, field(text.find, wanted), h("button", {}, text.submit), more),
    outcome,
    rows);
  return { element, reload: () => reload() };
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
