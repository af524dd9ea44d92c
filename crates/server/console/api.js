// The HTTP API. Paths are relative, so a proxy may mount the console under a prefix.

import { words } from "./language.js";

/** @import { Reason } from "./reasons.js" */
/** @import * as reply from "./replies.js" */
/** @typedef {Record<string, string | undefined>} Query A blank parameter is left out. */

const TOKEN_KEY = "fahao.token";
const POLL_TIMEOUT_MS = 8000;
/** An `advance` waits for the other nodes, and a recovery's plan reads every counter. */
const SLOW_TIMEOUT_MS = 60_000;

/** A refusal by the server. `status` is 0 when there was no answer. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {Reason} reason
   */
  constructor(status, reason) {
    super(reason.detail);
    this.status = status;
    this.reason = reason;
  }

  /** Whether the request may have taken effect all the same. A proxy answers 502 or 504 for a reply that it lost. */
  get isUnanswered() {
    return [0, 502, 504].includes(this.status);
  }
}

/** @param {unknown} error */
export function toProblem(error) {
  return error instanceof Problem ? error : new Problem(0, { detail: String(error) });
}

/** The secret lives as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY) ?? "",
  /** @param {string} secret */
  set: (secret) => (secret ? sessionStorage.setItem(TOKEN_KEY, secret) : sessionStorage.removeItem(TOKEN_KEY)),
};

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [`${encodeURIComponent(key)}=${encodeURIComponent(value)}`] : []));
  return given.length ? `?${given.join("&")}` : "";
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{ query?: Query, body?: object, secret?: string, timeoutMs?: number }} options
 * @returns {Promise<any>}
 */
async function call(method, path, { query = {}, body, secret = token.get(), timeoutMs } = {}) {
  const headers = new Headers({ accept: "application/json" });
  // A header holds bytes, and the server compares UTF-8.
  if (secret) headers.set("authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(secret))}`);
  if (body) headers.set("content-type", "application/json");
  const signal = AbortSignal.timeout(timeoutMs ?? (method === "GET" ? POLL_TIMEOUT_MS : SLOW_TIMEOUT_MS));
  const response = await fetch(`v1/${path}${queryString(query)}`, { method, headers, body: JSON.stringify(body), signal });
  if (response.ok) return response.status === 204 ? undefined : response.json();
  throw new Problem(response.status, { detail: `HTTP ${response.status}`, ...(await response.json().catch(() => ({}))) });
}

/**
 * A browser resolves `.` and `..` however they are escaped, which would turn decoding into issuing.
 * @param {string} text
 */
function segment(text) {
  if (/^\.{0,2}$/.test(text)) throw new Problem(400, { detail: words.form.notASegment(text) });
  return encodeURIComponent(text);
}

/** @type {(method: string, name: string, action: string, options?: Parameters<typeof call>[2]) => Promise<any>} */
const onGenerator = async (method, name, action, options) => call(method, `generators/${segment(name)}${action}`, options);

/** @type {(secret?: string) => Promise<reply.Caller>} */
export const caller = (secret) => call("GET", "caller", { secret });

/** @type {(generator?: string) => Promise<reply.Figures>} */
export const figures = (generator) => call("GET", "cluster", { query: { generator } });

/** @type {() => Promise<{ clients?: reply.Loan[] }>} */
export const loans = () => call("GET", "status", { query: { clients: "true" } });

/** @type {(query: Query) => Promise<reply.RecoveryPlan>} */
export const planRecovery = (query) => call("GET", "recover/plan", { query, timeoutMs: SLOW_TIMEOUT_MS });

/** @type {() => Promise<{ generators: reply.Described[] }>} */
export const list = () => call("GET", "generators");

/** @type {(definition: reply.Definition) => Promise<reply.Preview>} */
export const preview = (body) => call("POST", "preview", { body });

/** @type {(name: string) => Promise<reply.Described>} */
export const describe = (name) => onGenerator("GET", name, "");

/**
 * Never edits a generator that exists, and is safe to repeat.
 * @type {(name: string, definition: reply.Definition) => Promise<reply.Revised>}
 */
export const create = (name, body) => onGenerator("PUT", name, "", { query: { revision: "none" }, body });

/** @type {(from: reply.Described, patch: reply.Definition) => Promise<reply.Revised>} */
export const planEdit = ({ name, revision }, body) => onGenerator("PATCH", name, "/plan", { query: { revision }, body });

/**
 * Refused if the definition is no longer `from`.
 * @type {(from: reply.Described, patch: reply.Definition) => Promise<reply.Revised>}
 */
export const edit = ({ name, revision }, body) => onGenerator("PATCH", name, "", { query: { revision }, body });

/** @type {(name: string) => Promise<void>} */
export const remove = (name) => onGenerator("DELETE", name, "");

/** @type {(name: string) => Promise<reply.Explanation>} */
export const explain = (name) => onGenerator("GET", name, "/explain");

/** @type {(name: string) => Promise<reply.Counter>} */
export const counter = (name) => onGenerator("GET", name, "/counter");

/** @type {(name: string, key: string) => Promise<{ current: string | null }>} */
export const current = (name, key) => onGenerator("GET", name, "/current", { query: { key } });

/** @type {(name: string, cursor?: string) => Promise<reply.KeyPage>} */
export const keys = (name, cursor) => onGenerator("GET", name, "/keys", { query: { cursor } });

/** @type {(name: string, body: { above: string, key?: string }) => Promise<reply.WarnedOnce>} */
export const advance = (name, body) => onGenerator("POST", name, "/advance", { body });

/** @type {(id: string) => Promise<{ matches: reply.Match[] }>} */
export const identify = async (id) => call("GET", `decode/${segment(id)}`);

/** @type {(name: string, id: string) => Promise<reply.Decoded>} */
export const decode = async (name, id) => call("GET", `ids/${segment(name)}/${segment(id)}`, { query: { holder: "true" } });

/** @type {(name: string, query: Query) => Promise<{ ids: string[], period?: string }>} */
export const issue = async (name, query) => call("POST", `ids/${segment(name)}`, { query });
