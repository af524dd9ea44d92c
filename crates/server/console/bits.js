// Draws an ID's bits, and says what a layout can hold.

import { h } from "./dom.js";
import { parseDuration, whole, words } from "./language.js";
import { facts } from "./parts.js";

/** @import { Decoded, Definition, Explanation, Field } from "./replies.js" */

const CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/**
 * @param {[name: string, role: string, bits: number][]} parts From high to low.
 * @returns {Field[]}
 */
function stack(parts) {
  let shift = parts.reduce((sum, [, , bits]) => sum + bits, 0);
  return parts.map(([name, role, bits]) => ({ name, role, bits, shift: (shift -= bits) }));
}

const ULID = stack([["time", "time", 48], ["random", "sequence", 80]]);
const UUID_7 = stack([
  ["time", "time", 48], ["version", "constant", 4], ["rand_a", "sequence", 12], ["variant", "constant", 2], ["rand_b", "sequence", 62],
]);
const UUID_4 = UUID_7.map((field) => (field.role === "constant" ? field : { ...field, name: "random", role: "sequence" }));
const NUMBER = stack([["n", "sequence", 64]]);

/**
 * A snowflake's fields, under the bits that it leaves unused.
 * @param {Explanation} explanation
 * @returns {Field[]}
 */
export function fieldsOf({ fields }) {
  const shift = fields[0].shift + fields[0].bits;
  return shift < 64 ? [{ name: "unused", role: "unused", bits: 64 - shift, shift }, ...fields] : fields;
}

/**
 * The bits of a decoded ID. They are put together from its parts, because its text may be formatted or scrambled.
 * @param {Decoded} decoded
 * @param {Explanation} [explanation] A snowflake's.
 * @returns {{ fields: Field[], value: bigint } | undefined}
 */
export function bitsOf({ id, n, unix_ms, fields: values }, explanation) {
  if (explanation) {
    const ticks = BigInt((unix_ms ?? 0) - Date.parse(explanation.epoch)) / BigInt(parseDuration(explanation.tick));
    const fields = fieldsOf(explanation);
    const placed = fields.map(({ name, role, shift }) => (role === "time" ? ticks : BigInt(values?.[name] ?? 0)) << BigInt(shift));
    return { fields, value: placed.reduce((all, part) => all | part) };
  }
  if (n !== undefined) return { fields: NUMBER, value: BigInt(n) };
  if (!values && /^[0-9A-Z]{26}$/.test(id)) {
    return { fields: ULID, value: [...id].reduce((value, digit) => value * 32n + BigInt(CROCKFORD.indexOf(digit)), 0n) };
  }
  const fields = /^[0-9a-f-]{36}$/.test(id) ? { 4: UUID_4, 7: UUID_7 }[id[14]] : undefined;
  return fields && { fields, value: BigInt(`0x${id.replaceAll("-", "")}`) };
}

/**
 * A cell for each bit, 64 to a row, and a key to the fields. Without `value`, the cells are blank.
 * @param {Field[]} fields
 * @param {bigint} [value]
 */
export function drawBits(fields, value) {
  const parts = fields.map((field, index) => ({
    ...field,
    // Neighbours with one role, such as datacenter and worker, get different shades.
    style: `role-${field.role}${fields.slice(0, index).filter(({ role }) => role === field.role).length % 2 ? " second" : ""}`,
    part: value === undefined ? undefined : BigInt.asUintN(field.bits, value >> BigInt(field.shift)),
  }));
  const cells = parts.flatMap(({ name, bits, shift, style, part }) =>
    [...(part?.toString(2).padStart(bits, "0") ?? " ".repeat(bits))].map((digit, index) =>
      h("i", { class: `${style}${digit === "0" ? "" : " set"}`, title: `${name} · ${shift + bits - 1 - index}` }, digit.trim())));
  const key = parts.map(({ name, bits, style, part, value: constant }) =>
    h("div", { class: style },
      h("dt", {}, name, h("small", {}, words.layout.bits(bits))),
      h("dd", {}, String(part ?? constant ?? ""))));
  return h("div", { class: value === undefined ? "bits blank" : "bits" },
    h("div", { class: "cells", "aria-hidden": "true" }, ...cells),
    h("dl", { class: "key" }, ...key));
}

/**
 * @param {Explanation} explanation
 * @param {Definition} [definition] Without it, nothing is said that a format or scrambling could make untrue.
 */
export function drawLayout(explanation, definition) {
  const isNumber = definition && !definition.format;
  // Scrambling spreads IDs up to `max`, however narrow the layout is.
  const isSmall = definition?.scramble === true ? Number.isSafeInteger(Number(definition.max)) : explanation.javascript_safe;
  const { layout, yes, no } = words;
  return h("div", { class: "stack" },
    drawBits(fieldsOf(explanation)),
    facts([
      [layout.epoch, explanation.epoch.split("T")[0]],
      [layout.last, explanation.last_time.split("T")[0]],
      [layout.tick, explanation.tick],
      [layout.workers, whole(explanation.workers)],
      [layout.perSecond, whole(explanation.ids_per_second)],
      [layout.ordered, isNumber && (explanation.ordered && definition.scramble !== true ? yes : no)],
      [layout.javascript, isNumber && (isSmall ? yes : no)],
    ]));
}
