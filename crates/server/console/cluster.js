// What the console knows of the cluster and of its own token, kept fresh by polling.

import * as api from "./api.js";
import { Rates } from "./rates.js";

/** @import { Action, Caller, ClusterAction, Definition, Figures, NodeFigures, Usage } from "./replies.js" */
/**
 * @typedef {object} Generator
 * @property {string} name
 * @property {string} kind
 * @property {number} index Its place in the list, which gives it its colour.
 * @property {Action[]} may What the token may do with it.
 * @property {Definition} [definition] If the token may see it.
 * @property {Usage} [usage] If it is in use, and the token may see that.
 */

const FIGURES_EVERY_MS = 1000;
const LIST_EVERY_MS = 5000;
/** The list comes from the store, and no page should wait long for one that is down. */
const LIST_WAIT_MS = 1500;

export class Cluster extends EventTarget {
  /** @type {Caller | undefined} */
  caller;
  /** @type {Figures | undefined} */
  figures;
  /** @type {api.Problem | undefined} Why the last poll failed. */
  problem;
  rates = new Rates();
  /** @type {Map<string, Definition>} The last list stands during an outage. */
  #definitions = new Map();
  /** Ends the polls of the present token, and makes their late answers count for nothing. */
  #session = new AbortController();

  /**
   * Forgets what the last token could see, and starts to poll.
   * @param {string} secret
   */
  async useToken(secret) {
    api.token.set(secret);
    this.#session.abort();
    const { signal } = (this.#session = new AbortController());
    this.caller = this.figures = this.problem = undefined;
    [this.rates, this.#definitions] = [new Rates(), new Map()];
    this.dispatchEvent(new Event("token"));
    await repeat(() => this.refreshList(), LIST_EVERY_MS, signal);
    await repeat(() => this.#refreshFigures(), FIGURES_EVERY_MS, signal);
  }

  /** Reads the generators, and what the token may do with each. */
  async refreshList() {
    const { signal } = this.#session;
    if (this.isLockedOut) return;
    const caller = await api.caller().catch(api.toProblem);
    if (!(caller instanceof api.Problem) && caller.generators.some(({ may }) => may.includes("describe"))) {
      const listing = api.list().then(({ generators }) => {
        if (!signal.aborted) this.#definitions = new Map(generators.map(({ name, definition }) => [name, definition]));
      }, () => {});
      await Promise.race([listing, new Promise((resolve) => setTimeout(resolve, LIST_WAIT_MS))]);
    }
    if (signal.aborted) return;
    if (caller instanceof api.Problem) this.problem = caller;
    else [this.caller, this.problem] = [caller, undefined];
    this.dispatchEvent(new Event("change"));
  }

  async #refreshFigures() {
    const { signal } = this.#session;
    if (this.isLockedOut || !this.may("monitor")) return;
    const answer = await api.figures().catch(api.toProblem);
    if (signal.aborted) return;
    if (answer instanceof api.Problem) {
      this.problem = answer;
    } else {
      [this.figures, this.problem] = [answer, undefined];
      this.rates.record(answer, performance.now());
    }
    this.dispatchEvent(new Event("change"));
  }

  /** The node wants a token, and has not been given one that it knows. */
  get isLockedOut() {
    return this.problem?.status === 401;
  }

  /** @param {ClusterAction} action */
  may(action) {
    return this.caller?.may.includes(action) ?? false;
  }

  /** @returns {Generator[]} */
  get generators() {
    const usages = new Map(this.figures?.generators.map((usage) => [usage.name, usage]));
    return (this.caller?.generators ?? []).map((one, index) => ({
      ...one, index, definition: this.#definitions.get(one.name), usage: usages.get(one.name),
    }));
  }

  get nodes() {
    return (this.figures?.nodes ?? []).toSorted((a, b) => nameOf(a).localeCompare(nameOf(b), "en", { numeric: true }));
  }
}

/**
 * Polls now, and again after each pause while the tab is visible, until `signal` ends it.
 * @param {() => Promise<unknown>} poll
 * @param {number} pauseMs
 * @param {AbortSignal} signal
 */
export async function repeat(poll, pauseMs, signal) {
  if (signal.aborted) return;
  try {
    if (!document.hidden) await poll();
  } finally {
    setTimeout(() => repeat(poll, pauseMs, signal), document.hidden ? FIGURES_EVERY_MS : pauseMs);
  }
}

/** @param {NodeFigures} node */
export function nameOf(node) {
  return node.address?.replace(/^\w+:\/\//, "") ?? node.node;
}
