import { h, svg } from "./dom.js";
import { compact, duration, words } from "./language.js";
import { muted } from "./parts.js";
import { WINDOW_SECONDS, rateOf } from "./rates.js";

/** @import { Cluster } from "./cluster.js" */
/** @import { Sample } from "./rates.js" */

const COLORS = 6;

/**
 * The colour of a generator, from its place in the list.
 * @param {number} index
 */
export function colorOf(index) {
  return `var(--series-${index % COLORS})`;
}

/**
 * The least number at or above `peak` whose quarters are round.
 * @param {number} peak
 */
function ceiling(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 4) / 4));
  return 4 * unit * ([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8].find((step) => 4 * unit * step >= peak) ?? 10);
}

/**
 * How many seconds to show. It starts short, so that a page just opened is not nearly empty.
 * @param {Sample[]} samples
 */
function spanOf(samples) {
  const seconds = ((samples.at(-1)?.at ?? 0) - (samples[0]?.at ?? 0)) / 1000;
  return [20, 40].find((span) => span >= seconds) ?? WINDOW_SECONDS;
}

/**
 * Bands, each stacked on the one before, in a box that stretches to fit.
 * @param {Sample[]} samples
 * @param {{ names: string[], color: string }[]} bands
 */
function plot(samples, bands) {
  const [end, span] = [samples.at(-1)?.at ?? 0, spanOf(samples)];
  const xs = samples.map(({ at }) => (100 - (end - at) / (10 * span)).toFixed(2));
  const levels = [samples.map(() => 0)];
  for (const [below, { names }] of bands.entries()) {
    levels.push(samples.map((sample, index) => levels[below][index] + rateOf(sample, names)));
  }
  const top = ceiling(Math.max(0, ...levels[bands.length]));
  const points = levels.map((level) => level.map((rate, index) => `${xs[index]},${(99 - (98 * rate) / top).toFixed(2)}`));
  const shapes = bands.map(({ color }, below) =>
    svg("g", { "--color": color },
      svg("polygon", { points: [...points[below + 1], ...points[below].toReversed()].join(" ") }),
      svg("polyline", { points: points[below + 1].join(" ") })));
  const box = { class: "plot", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" };
  return { top, element: svg("svg", box, ...shapes.toReversed()) };
}

/**
 * @param {Sample[]} samples
 * @param {string} name
 * @param {string} color
 */
export function sparkline(samples, name, color) {
  return h("div", { class: "sparkline" }, plot(samples, [{ names: [name], color }]).element);
}

/**
 * Which nodes the rates come from. A silent node is taken for dead, so nothing of it is missing.
 * @param {Cluster} cluster
 */
export function coverage({ nodes }) {
  const counted = nodes.filter(({ state }) => state === "answered").length;
  const alive = nodes.filter(({ state }) => state !== "silent").length;
  return counted < alive ? words.overview.onSome(counted, alive) : words.overview.onAll;
}

/**
 * @param {Cluster} cluster
 * @param {{ names: string[], color: string }[]} bands
 * @param {import("./replies.js").Traffic} [traffic] Tells whether clients are issuing what the chart cannot show.
 */
export function rateCard(cluster, bands, traffic) {
  const { overview } = words;
  const { samples } = cluster.rates;
  const isQuiet = samples.length > 0 && !samples.some((sample) => bands.some(({ names }) => rateOf(sample, names)));
  const { top, element } = plot(samples, bands);
  const rates = [4, 3, 2, 1, 0].map((quarters) => h("span", {}, compact((top * quarters) / 4)));
  const times = [4, 3, 2, 1].map((quarters) => h("span", {}, `−${duration((spanOf(samples) * quarters) / 4)}`));
  return h("section", { class: "card" },
    h("h2", {}, overview.lastMinute, muted(overview.chartNote)),
    h("div", { class: "chart" },
      h("div", { class: "y-axis", "aria-hidden": "true" }, ...rates),
      element,
      h("div", { class: "x-axis", "aria-hidden": "true" }, ...times, h("span", {}, overview.now)),
      isQuiet && h("p", {}, traffic?.clients || traffic?.reserved_rate ? overview.onlyClients : overview.quiet)));
}
