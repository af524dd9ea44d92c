// The HTTP API. Paths are relative, so a proxy may mount the console under a prefix.

/** @typedef {Record<string, unknown>} Definition */
/** @typedef {{ name: string, definition: Definition }} GeneratorInfo */
/** @typedef {{ name: string, refusal: string }} Refused */
/** @typedef {{ offset_ms: number, witness_offset_ms: number | null, alarm: boolean }} Clock */
/**
 * @typedef {object} GeneratorStatus
 * @property {string} name
 * @property {string} kind
 * @property {number | null} seconds_left
 * @property {number[]} workers
 * @property {number | null} share_used
 * @property {number | null} ends_ms
 * @property {boolean} owner
 */
/**
 * @typedef {object} NodeReport
 * @property {string} node
 * @property {string | null} [address]
 * @property {string} [version]
 * @property {number} [started_ms]
 * @property {number} [wall_ms]
 * @property {number} [age_ms]
 * @property {Clock} clock
 * @property {GeneratorStatus[]} generators
 */
/**
 * @typedef {object} Failover
 * @property {string | null} waiting
 * @property {string[]} missing
 * @property {{ name: string, address: string, standing: string }[]} servers
 * @property {string | null} warning
 */
/**
 * @typedef {object} Status
 * @property {NodeReport & { store_error: string | null, halted: string | null, failover?: Failover }} node
 * @property {NodeReport[]} nodes
 * @property {Record<string, number>} issued
 */
/** @typedef {{ name: string, role: string, bits: number, shift: number, value?: number }} Field */
/**
 * @typedef {object} Explanation
 * @property {Field[]} fields
 * @property {string} epoch
 * @property {string} tick
 * @property {string} last_time
 * @property {number} workers
 * @property {number} ids_per_second
 * @property {boolean} ordered
 * @property {boolean} javascript_safe
 */
/**
 * @typedef {object} Decoded
 * @property {string} id
 * @property {number} [unix_ms]
 * @property {string} [time]
 * @property {string} [n]
 * @property {string} [period]
 * @property {string} [holder]
 * @property {string} [key]
 * @property {string} [warning]
 * @property {Record<string, number | string>} [fields]
 */
/** @typedef {{ definition: Definition, explanation: Explanation | null, samples: string[], warnings?: string[] }} Preview */

const TOKEN_KEY = "fahao.token";
const TIMEOUT_MS = 8000;

/** A refusal by the server. `status` is 0 when there was no answer. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {unknown} error */
export function toProblem(error) {
  return error instanceof Problem ? error : new Problem(0, error instanceof Error ? error.message : String(error));
}

/** The secret lives as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY) ?? "",
  /** @param {string} secret */
  set: (secret) => (secret ? sessionStorage.setItem(TOKEN_KEY, secret) : sessionStorage.removeItem(TOKEN_KEY)),
};

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {{ body?: Definition, secret?: string }} options
 * @returns {Promise<T>}
 */
async function call(method, path, { body, secret = token.get() } = {}) {
  const headers = new Headers({ accept: "application/json" });
  // A header holds bytes, and the server compares UTF-8.
  if (secret) headers.set("authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(secret))}`);
  if (body) headers.set("content-type", "application/json");
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`v1/${path}`, { method, headers, body: JSON.stringify(body), signal });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.detail ?? `HTTP ${response.status}`);
}

/**
 * A browser resolves `.` and `..` however they are escaped, which would turn decoding into issuing.
 * @param {string} text
 */
function segment(text) {
  if (/^\.{0,2}$/.test(text)) throw new Problem(400, `"${text}" is neither a name nor an ID`);
  return encodeURIComponent(text);
}

/** @type {(secret?: string) => Promise<Status>} */
export const status = (secret) => call("GET", "status", { secret });

/** @type {() => Promise<{ generators: GeneratorInfo[], refused?: Refused[] }>} */
export const list = () => call("GET", "generators");

/** @type {(name: string) => Promise<GeneratorInfo>} */
export const describe = async (name) => call("GET", `generators/${segment(name)}`);

/** @type {(name: string, definition: Definition) => Promise<GeneratorInfo>} */
export const define = async (name, body) => call("PUT", `generators/${segment(name)}`, { body });

/** @type {(name: string) => Promise<Explanation>} */
export const explain = async (name) => call("GET", `generators/${segment(name)}/explain`);

/** @type {(definition: Definition) => Promise<Preview>} */
export const preview = (body) => call("POST", "preview", { body });

/** @type {(name: string, id: string) => Promise<Decoded>} */
export const decode = async (name, id) => call("GET", `ids/${segment(name)}/${segment(id)}`);

/** @type {(name: string, query: string) => Promise<{ ids: string[] }>} */
export const issue = async (name, query) => call("POST", `ids/${segment(name)}${query}`);
