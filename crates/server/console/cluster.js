// What the console knows of the cluster, kept fresh by polling.

import * as api from "./api.js";
import { Rates } from "./rates.js";

const STATUS_EVERY_MS = 1000;
const LIST_EVERY_MS = 5000;
/** Five of a node's reports. */
const SILENT_AFTER_MS = 15_000;

export class Cluster extends EventTarget {
  /** @type {api.Status | undefined} */
  status;
  /** @type {api.Problem | undefined} Why the last poll failed. */
  problem;
  /** @type {api.GeneratorInfo[] | undefined} */
  listed;
  /** @type {api.Refused[]} The generators that the node cannot read. */
  refused = [];
  rates = new Rates();
  /** @type {api.NodeReport[]} The last reports that the store gave. */
  #reports = [];

  start() {
    repeat(() => this.refreshStatus(), STATUS_EVERY_MS);
    repeat(() => this.refreshList(), LIST_EVERY_MS);
  }

  /**
   * Forgets what the last token could see.
   * @param {string} secret
   */
  async useToken(secret) {
    api.token.set(secret);
    this.refused = [];
    this.status = this.problem = this.listed = undefined;
    this.rates = new Rates();
    this.dispatchEvent(new Event("token"));
    await Promise.all([this.refreshStatus(), this.refreshList()]);
  }

  async refreshStatus() {
    if (this.problem?.status === 401) return;
    const secret = api.token.get();
    const answer = await api.status().catch(api.toProblem);
    if (secret !== api.token.get()) return;
    if (answer instanceof api.Problem) {
      this.problem = answer;
    } else {
      [this.status, this.problem] = [answer, undefined];
      if (answer.nodes.length) this.#reports = answer.nodes;
      this.rates.record(answer.node.node, answer.issued, performance.now());
    }
    this.dispatchEvent(new Event("change"));
  }

  /** The list comes from the store, so the last one stands during an outage. */
  async refreshList() {
    if (this.problem?.status === 401) return;
    const secret = api.token.get();
    const answer = await api.list().catch(() => undefined);
    if (!answer || secret !== api.token.get()) return;
    [this.listed, this.refused] = [answer.generators, answer.refused ?? []];
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Every node that has reported, or the answering one alone while the store is down.
   * @returns {api.NodeReport[]}
   */
  get nodes() {
    if (!this.status) return [];
    const { node: own, nodes } = this.status;
    if (!nodes.length) return [{ ...own, address: this.#reports.find(({ node }) => node === own.node)?.address }];
    // A node that crashed and came back leaves its old report behind for a while.
    const live = new Set(nodes.filter((node) => !isSilent(node)).map(nameOf));
    return nodes
      .filter((node) => !isSilent(node) || !live.has(nameOf(node)))
      .sort((a, b) => nameOf(a).localeCompare(nameOf(b), "en", { numeric: true }));
  }

  get liveNodes() {
    return this.nodes.filter((node) => !isSilent(node));
  }

  /** @returns {Generator[]} */
  get generators() {
    const inUse = (this.status?.node.generators ?? []).map(({ name, kind }) => ({ name, definition: { kind } }));
    const nodes = this.liveNodes;
    return (this.listed ?? inUse).map((/** @type {api.GeneratorInfo} */ { name, definition }) => ({
      name,
      definition,
      kind: kindOf(definition),
      states: nodes.flatMap((node) =>
        node.generators.filter((state) => state.name === name).map((state) => ({ ...state, node })),
      ),
    }));
  }
}

/** @typedef {api.GeneratorInfo & { kind: string, states: (api.GeneratorStatus & { node: api.NodeReport })[] }} Generator */

/**
 * @param {() => Promise<void>} poll
 * @param {number} pauseMs
 */
async function repeat(poll, pauseMs) {
  try {
    if (!document.hidden) await poll();
  } finally {
    setTimeout(() => repeat(poll, pauseMs), pauseMs);
  }
}

/** @param {api.Definition} definition */
export function kindOf(definition) {
  return String(definition.kind === "sequence" ? (definition.order ?? "trend") : (definition.kind ?? "snowflake"));
}

/** @param {api.NodeReport} node */
export function nameOf(node) {
  return node.address?.replace(/^\w+:\/\//, "") ?? node.node;
}

/** @param {api.NodeReport} node */
export function isSilent(node) {
  return (node.age_ms ?? 0) > SILENT_AFTER_MS;
}

/**
 * How long the worst placed node could go on without the store. Strict and dense generators keep no reserve.
 * @param {api.GeneratorStatus[]} states
 */
export function secondsLeft(states) {
  const reserves = states.filter(({ kind }) => kind === "snowflake" || kind === "trend");
  const seconds = reserves.flatMap((state) => state.seconds_left ?? []);
  return seconds.length ? Math.min(...seconds) : undefined;
}
