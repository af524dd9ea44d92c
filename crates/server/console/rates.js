/** How many seconds a chart shows. */
export const WINDOW_SECONDS = 60;

/** @typedef {{ at: number, rates: Map<string, number> }} Sample A generator that is idle is left out. */

/** The last minute of each generator's IDs a second. */
export class Rates {
  /** @type {Sample[]} */
  samples = [];

  /**
   * @param {import("./replies.js").Figures} figures
   * @param {number} at In milliseconds.
   */
  record({ generators }, at) {
    const rates = new Map(generators.filter(({ rate }) => rate > 0).map(({ name, rate }) => [name, rate]));
    this.samples = [...this.samples.filter((sample) => at - sample.at <= (WINDOW_SECONDS + 2) * 1000), { at, rates }];
  }
}

/**
 * @param {Sample} sample
 * @param {string[]} names
 */
export function rateOf(sample, names) {
  return names.reduce((sum, name) => sum + (sample.rates.get(name) ?? 0), 0);
}
