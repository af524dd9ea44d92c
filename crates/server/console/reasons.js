// The server's errors and warnings in the page's language, naming the form's fields and not a definition's keys.
// The English is the server's own, so it is written once.

import { language } from "./language.js";
import { reasonsZh } from "./reasons-zh.js";

/** @typedef {{ detail: string, reason?: string, params?: Record<string, string>, keys?: string[] }} Reason */
/**
 * The label of a key's field, or with `value` of that choice. Nothing, if the form has none.
 * @typedef {(key: string, value?: string) => string | undefined} Label
 */

/**
 * A problem's body or a warning, as plain text. One with no translation is left in the server's words.
 * @param {Reason | string} reason
 * @param {Label} label
 * @returns {string}
 */
export function sentence(reason, label = () => undefined) {
  if (typeof reason === "string") return reason;
  return language === "en" ? english(reason, label) : (chinese(reason, label) ?? reason.detail);
}

/**
 * @param {Reason} reason
 * @param {Label} label
 */
function english({ detail, reason, params = {} }, label) {
  if (!reason) return detail;
  // A layout's field may be named like a key, and the user's text, which is in double quotes, may hold anything.
  const names = [params.field, params.other, params.near];
  return detail.replace(/`([^`]+)`|"(?:[^"\\]|\\.)*"/g, (written, /** @type {string | undefined} */ marked) => {
    const field = marked && !names.includes(marked) && labelled(marked, label, ": ");
    return field ? `“${field}”` : written;
  });
}

/**
 * @param {Reason} reason
 * @param {Label} label
 */
function chinese({ reason = "", params = {}, keys: [main] = [] }, label) {
  const text = Object.hasOwn(reasonsZh, reason) ? reasonsZh[reason] : "";
  // Behind a load balancer, the page and the reply may come from nodes of different versions.
  if (!text || [...text.matchAll(/\$(\w+)/g)].some(([, name]) => !Object.hasOwn(params, name))) return undefined;
  /** @param {string} part */
  const filled = (part) => part.replace(/\$(\w+)/g, (_, name) => params[name]);
  // Every second part was between backticks.
  const parts = text.split("`").map(filled);
  const said = parts.map((part, index) => (index % 2 ? `“${labelled(part, label, "：") ?? part}”` : part)).join("");
  const namesMain = parts.some((part, index) => index % 2 && part.split(" ")[0] === main);
  return main && !namesMain ? `“${label(main) ?? main}”：${said}` : said;
}

/**
 * What the form calls `key` or `key = "value"`.
 * @param {string} marked
 * @param {Label} label
 * @param {string} colon
 */
function labelled(marked, label, colon) {
  const [, key, value] = /^(\w+)(?: = "?([^"]*)"?)?$/.exec(marked) ?? [];
  const field = key ? label(key) : undefined;
  return field && value !== undefined ? `${field}${colon}${label(key, value) ?? value}` : field;
}
