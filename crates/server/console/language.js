// Words and numbers in the reader's language.

import { en } from "./en.js";
import { zh } from "./zh.js";

const LANGUAGE_KEY = "fahao.language";

export let language = (localStorage.getItem(LANGUAGE_KEY) ?? navigator.language).startsWith("zh") ? "zh-CN" : "en";
export let words = language === "en" ? en : zh;

export function switchLanguage() {
  [language, words] = language === "en" ? ["zh-CN", zh] : ["en", en];
  localStorage.setItem(LANGUAGE_KEY, language);
}

/** @param {number} value */
export function whole(value) {
  return Math.round(value).toLocaleString(language);
}

/**
 * A rate, which reads as 0 only if it is.
 * @param {number} rate
 */
export function perSecond(rate) {
  return rate > 0 && rate < 0.5 ? "<1" : whole(rate);
}

/** @param {number} value */
export function compact(value) {
  return value.toLocaleString(language, { notation: "compact", maximumSignificantDigits: 3 });
}

/** @param {number} share */
export function percent(share) {
  return share.toLocaleString(language, { style: "percent", maximumFractionDigits: 1 });
}

/**
 * A span of time in its two largest units.
 * @param {number} seconds
 */
export function duration(seconds) {
  const rest = Math.floor(Math.max(0, seconds));
  const parts = [Math.floor(rest / 86_400), Math.floor(rest / 3600) % 24, Math.floor(rest / 60) % 60, rest % 60];
  const first = rest ? parts.findIndex(Boolean) : 3;
  const shown = [first, first + 1].filter((index) => index === first || parts[index]);
  return shown.map((index) => `${parts[index]}${words.units[index]}`).join(" ");
}

/** @param {number} ms */
export function offset(ms) {
  const size = Math.abs(ms);
  return `${["−", "", "+"][Math.sign(ms) + 1]}${size < 10_000 ? `${size} ms` : duration(size / 1000)}`;
}

/**
 * The milliseconds in a duration as the server prints it, such as `1h30m`.
 * @param {string} text
 */
export function parseDuration(text) {
  /** @type {Record<string, number>} */
  const units = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
  return [...text.matchAll(/(\d+)(ms|[smhd])/g)].reduce((sum, [, count, unit]) => sum + Number(count) * units[unit], 0);
}
