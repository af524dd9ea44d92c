/** How many seconds a chart shows. */
export const WINDOW_SECONDS = 60;
/** A node that has not answered for this long no longer counts. */
const FORGET_MS = 15_000;

/** @typedef {{ at: number, rates: Map<string, number> }} Sample */

/**
 * IDs a second, from the totals that nodes give. A node knows only its own, and behind a load balancer each
 * poll may reach another, so totals are compared per node and the rates summed.
 */
export class Rates {
  /** @type {Sample[]} */
  samples = [];
  /** @type {Map<string, Sample & { totals: Map<string, number> }>} */
  #nodes = new Map();

  /**
   * @param {string} node
   * @param {Record<string, number>} issued
   * @param {number} at In milliseconds.
   */
  record(node, issued, at) {
    for (const [name, seen] of this.#nodes) if (at - seen.at > FORGET_MS) this.#nodes.delete(name);
    const before = this.#nodes.get(node);
    const totals = new Map(Object.entries(issued));
    const rates = new Map();
    this.#nodes.set(node, { at, rates, totals });
    if (!before) return;
    for (const [name, total] of totals) {
      rates.set(name, (Math.max(0, total - (before.totals.get(name) ?? 0)) * 1000) / Math.max(1, at - before.at));
    }
    const sum = new Map();
    for (const seen of this.#nodes.values()) {
      for (const [name, rate] of seen.rates) sum.set(name, (sum.get(name) ?? 0) + rate);
    }
    const recent = this.samples.filter((sample) => at - sample.at <= (WINDOW_SECONDS + 2) * 1000);
    this.samples = [...recent, { at, rates: sum }];
  }

  /** How many nodes the rates cover. */
  get nodeCount() {
    return this.#nodes.size;
  }

  /**
   * The latest rate of these generators together.
   * @param {string[]} names
   */
  latest(names) {
    const sample = this.samples.at(-1);
    return sample ? rateOf(sample, names) : 0;
  }
}

/**
 * @param {Sample} sample
 * @param {string[]} names
 */
export function rateOf(sample, names) {
  return names.reduce((sum, name) => sum + (sample.rates.get(name) ?? 0), 0);
}
