// The address, which holds the page and whatever should survive Back, a reload or being sent to a colleague.

import { queryString } from "./api.js";

/** @import { Query } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @type {Child[]} */
let notice = [];

export function route() {
  const [, path = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return { path, query: new URLSearchParams(query) };
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function pathTo(path, query = {}) {
  return `#/${path}${queryString(query)}`;
}

/**
 * Notes the open page's state in the address, with no new entry in the history.
 * @param {Query} query
 */
export function remember(query) {
  history.replaceState(null, "", pathTo(route().path, query));
}

/**
 * Opens another page, which begins by saying what has just been done.
 * @param {string} address
 * @param {Child[]} said
 */
export function go(address, ...said) {
  notice = said;
  location.hash = address;
}

export function takeNotice() {
  return notice.splice(0);
}
