// Pieces that several pages share.

import { h } from "./dom.js";
import { words } from "./language.js";
import { pathTo } from "./route.js";

/** @import { Child } from "./dom.js" */
/** @import { Definition } from "./replies.js" */
/** @typedef {{ title: string, element: HTMLElement, refresh?: () => void }} Page */
/**
 * `signal` tells that the reader has left the page.
 * @typedef {(cluster: import("./cluster.js").Cluster, query: URLSearchParams, signal: AbortSignal) => Page} PageMaker
 */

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
 * It can take the focus, so that a keyboard can scroll one that does not fit.
 * @param {string} label
 * @param {string[]} headers
 * @param {Child[][]} rows
 */
export function table(label, headers, rows) {
  const head = h("tr", {}, ...headers.map((header) => h("th", { scope: "col" }, header)));
  const body = rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell))));
  return h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label },
    h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
}

/**
 * The page that stands in for one which the token may not use.
 * @param {string} title
 * @param {string} scope
 * @returns {Page}
 */
export function notAllowed(title, scope) {
  return { title, element: heading(title, words.token.lacks(scope)) };
}

/** @param {string} text */
export function muted(text) {
  return h("span", { class: "muted" }, text);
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
export function generatorLink(name) {
  return h("a", { class: "name", href: pathTo("generator", { name }) }, name);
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
