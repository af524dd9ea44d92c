// Pieces that several pages share.

import { h } from "./dom.js";
import { duration, words } from "./language.js";

/** @import { Child } from "./dom.js" */
/** @import { Definition, GeneratorStatus } from "./api.js" */
/** @typedef {{ title: string, element: HTMLElement, refresh?: () => void }} Page */

/**
 * @param {string} title
 * @param {Child} lead
 * @param {Child[]} actions
 */
export function heading(title, lead, ...actions) {
  const text = h("div", {}, h("h1", {}, title), lead && h("p", { class: "muted" }, lead));
  return h("div", { class: "heading" }, text, ...actions);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), ...children);
}

/**
 * Labelled values. One with no value is left out.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const shown = pairs.filter(([, value]) => value);
  return h("dl", { class: "facts" }, ...shown.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))));
}

/**
 * @param {string[]} headers
 * @param {Child[][]} rows
 */
export function table(headers, rows) {
  const head = h("tr", {}, ...headers.map((header) => h("th", { scope: "col" }, header)));
  const body = rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
}

/** @param {string} text */
export function muted(text) {
  return h("span", { class: "muted" }, text);
}

/** @param {string} text */
export function failure(text) {
  return h("p", { class: "failure", role: "alert" }, text);
}

/**
 * @param {"good" | "warn" | "bad" | "plain"} tone
 * @param {string} text
 */
export function pill(tone, text) {
  return h("span", { class: `pill ${tone}` }, text);
}

/** @param {string} kind */
export function kindTag(kind) {
  return h("span", { class: "tag" }, words.kinds[kind] ?? kind);
}

/** @param {string} name */
export function generatorPath(name) {
  return `#/generator?${new URLSearchParams({ name })}`;
}

/** @param {string} name */
export function generatorLink(name) {
  return h("a", { class: "name", href: generatorPath(name) }, name);
}

/**
 * What would happen if the store went down now.
 * @param {string} kind
 * @param {number | undefined} seconds
 * @param {number} [budgetSeconds] Draws a meter that is full at this much.
 */
export function reserve(kind, seconds, budgetSeconds) {
  const { stops, stopsWithLease, unaffected, unused } = words.overview;
  const fixed = { dense: stops, strict: stopsWithLease, uuid: unaffected, ulid: unaffected }[kind];
  if (fixed || seconds === undefined) return muted(fixed ?? unused);
  const meter = !!budgetSeconds && h("i", { class: "meter", "--share": Math.min(1, seconds / budgetSeconds) });
  return h("span", { class: seconds < 20 ? "reserve low" : "reserve" }, meter, duration(seconds));
}

/**
 * The worker numbers or the lease that a node holds.
 * @param {GeneratorStatus} state
 */
export function holding(state) {
  const text = state.workers.length ? words.nodes.workers(state.workers.join(", ")) : state.owner && words.nodes.owner;
  return text ? h("span", { class: "tag" }, text) : muted("–");
}

/**
 * A definition as its table in a config file.
 * @param {string} name
 * @param {Definition} definition
 */
export function toml(name, definition) {
  const lines = Object.entries(definition).map(([key, value]) => `${key} = ${tomlValue(value)}`);
  const header = `[generators.${/^[\w-]+$/.test(name) ? name : JSON.stringify(name)}]`;
  return h("pre", {}, [header, ...lines].join("\n"));
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function tomlValue(value) {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return JSON.stringify(value);
  return `{ ${Object.entries(value).map(([key, inner]) => `${key} = ${tomlValue(inner)}`).join(", ")} }`;
}
