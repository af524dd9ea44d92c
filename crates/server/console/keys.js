// The keys of a definition, and how each goes between a form's text and JSON. The server judges the values, so no
// rule is repeated here but which keys belong together.

/** @import { Definition } from "./replies.js" */

/** @typedef {Record<string, string>} Values What a form holds, by key. A part of `source` is `source.url` and so on. */
/**
 * @typedef {object} Key
 * @property {string} key
 * @property {(values: Values) => boolean} [when] Whether it goes with the other values.
 * @property {string[]} [choices] The first is the default.
 * @property {"integer" | "lines"} [type]
 * @property {string} [fallback] The default, which a blank field shows.
 * @property {string} [example]
 * @property {string[]} [suggestions]
 * @property {"freely" | "narrowly"} [editable] Frozen without it.
 * @property {boolean} [wide]
 */

const PRESETS = [
  "twitter", "js53", "leaf", "bwmarrin", "ecp-snowflake", "baidu", "baidu-29-21-13", "vesta-max-peak", "vesta-min-granularity",
  "vesta-2015-max-peak", "vesta-2015-min-granularity", "shardingsphere", "shardingsphere-utc", "cosid", "cosid-second",
  "cosid-js-ms", "cosid-js-second", "sonyflake", "sonyflake-v2", "yitter", "discord", "tso", "mastodon", "instagram",
  "time:41 worker:6 sequence:12 gene:4",
];
const ZONES = [...new Set([Intl.DateTimeFormat().resolvedOptions().timeZone, "UTC", ...Intl.supportedValuesOf("timeZone")])];

/** @typedef {NonNullable<Key["when"]>} Test */
/** @type {Test} */
const snowflake = ({ kind }) => kind === "snowflake";
/** @type {Test} */
const sequence = ({ kind }) => kind === "sequence";
/** @type {Test} */
const numbered = (values) => snowflake(values) || sequence(values);
/** @type {Test} */
const trend = (values) => numbered(values) && values.order === "trend";
/** @type {Test} */
const strict = (values) => numbered(values) && values.order === "strict";
/** @type {Test} */
const dense = (values) => sequence(values) && values.order === "dense";
/** @type {Test} */
const keyed = (values) => sequence(values) && strict(values) && values.keyed === "true";
/** @type {Test} */
const resets = (values) => sequence(values) && !keyed(values) && values.reset !== "never";
/** @type {Test} */
const sourced = (values) => sequence(values) && trend(values) && !!values["source.type"];

/** @type {Key[]} */
export const KEYS = [
  { key: "kind", choices: ["snowflake", "sequence", "uuid", "ulid"] },
  { key: "order", when: numbered, choices: ["trend", "strict", "dense"] },
  { key: "layout", when: snowflake, fallback: "twitter", suggestions: PRESETS, wide: true },
  { key: "epoch", when: snowflake, example: "2025-01-01T00:00:00Z" },
  { key: "tick", when: snowflake, example: "10ms" },
  { key: "keyed", when: (values) => sequence(values) && strict(values), choices: ["false", "true"] },
  { key: "sections", when: keyed, type: "integer", fallback: "64" },
  { key: "start", when: sequence, type: "integer", fallback: "1" },
  { key: "increment", when: sequence, type: "integer", fallback: "1", editable: "narrowly" },
  { key: "max", when: numbered, type: "integer", example: "2147483647" },
  { key: "timezone", when: numbered, fallback: "UTC", suggestions: ZONES },
  { key: "reset", when: (values) => sequence(values) && !keyed(values), choices: ["never", "hourly", "daily", "weekly", "monthly", "yearly"] },
  { key: "period_start", when: (values) => resets(values) && ["daily", "yearly"].includes(values.reset), example: "04-01" },
  { key: "unique", when: (values) => resets(values) && !trend(values), choices: ["always", "period"] },
  { key: "backdate", when: dense, example: "45d" },
  { key: "format", when: numbered, example: "ORD-{n}{luhn}", wide: true },
  { key: "scramble", when: numbered, choices: ["false", "true", "key", "tail"] },
  { key: "scramble_key_file", when: (values) => numbered(values) && values.scramble !== "false", example: "/etc/fahao/order.key", editable: "narrowly" },
  { key: "source.type", when: (values) => sequence(values) && trend(values), choices: ["", "leaf", "tinyid", "ecp-uid", "cosid", "redis"] },
  { key: "source.url", when: sourced, example: "mysql://user:password@host/leaf", editable: "narrowly", wide: true },
  { key: "source.key", when: sourced, example: "order" },
  { key: "source.table", when: sourced, example: "leaf_alloc" },
  { key: "version", when: ({ kind }) => kind === "uuid", type: "integer", choices: ["7", "4"] },
  { key: "prefix", when: ({ kind, version }) => kind === "uuid" && version === "7", example: "user" },
  { key: "workers", when: snowflake, fallback: "all", editable: "freely" },
  { key: "max_workers", when: snowflake, type: "integer", fallback: "1", editable: "freely" },
  { key: "max_drift", when: snowflake, fallback: "1s", editable: "freely" },
  { key: "lease", when: strict, fallback: "2s", editable: "freely" },
  { key: "max_keys", when: keyed, type: "integer", fallback: "3500000", editable: "freely" },
  { key: "outage_budget", when: trend, fallback: "15m", editable: "freely" },
  { key: "idempotency_ttl", fallback: "24h", editable: "freely" },
  { key: "redis_keys", when: (values) => dense(values) || keyed(values), type: "lines", example: "order:*", editable: "freely", wide: true },
];

/**
 * @param {Key} key
 * @param {Values} values
 */
export function applies({ when }, values) {
  return when?.(values) ?? true;
}

/**
 * How a key may change once the generator exists. A strict snowflake's worker numbers may not, nor a key file that is set.
 * @param {Key} key
 * @param {Values} values
 */
export function editability({ key, editable }, values) {
  return (key === "workers" && strict(values)) || (key === "scramble_key_file" && values[key]) ? undefined : editable;
}

/**
 * The text of every key, for a form.
 * @param {Definition} definition
 * @returns {Values}
 */
export function toValues(definition) {
  return Object.fromEntries(KEYS.map(({ key, choices }) => {
    const value = key.split(".").reduce((/** @type {any} */ within, part) => within?.[part], definition);
    return [key, Array.isArray(value) ? value.join("\n") : String(value ?? choices?.[0] ?? "")];
  }));
}

/**
 * The definition that a form describes. What is blank or at its default is left to the server.
 * @param {Values} values
 */
export function toDefinition(values) {
  const isGiven = (/** @type {Key} */ { key, choices }) => key === "kind" || !["", choices?.[0]].includes(values[key].trim());
  return assemble(KEYS.filter((key) => applies(key, values) && isGiven(key)), values);
}

/**
 * Only the keys that differ between two forms, so that an edit leaves alone what someone else has changed meanwhile.
 * @param {Values} before
 * @param {Values} after
 */
export function toPatch(before, after) {
  return assemble(KEYS.filter(({ key }) => before[key] !== after[key].trim()), after);
}

/**
 * @param {Key[]} keys
 * @param {Values} values
 */
function assemble(keys, values) {
  /** @type {Record<string, any>} */
  const definition = {};
  for (const key of keys) {
    const [outer, inner] = key.key.split(".");
    const value = parse(key, values[key.key].trim() || (key.fallback ?? ""));
    definition[outer] = inner ? { ...definition[outer], [inner]: value } : value;
  }
  return /** @type {Definition} */ (definition);
}

/**
 * An integer stays a string if a double could not hold it.
 * @param {Key} key
 * @param {string} text
 */
function parse({ type, choices }, text) {
  if (type === "lines") return text.split("\n").map((line) => line.trim()).filter(Boolean);
  const isLiteral = type === "integer" ? /^(0|[1-9]\d{0,14})$/.test(text) : choices && /^(true|false)$/.test(text);
  return isLiteral ? JSON.parse(text) : text;
}

/**
 * Whether a call may name a key, and whether it must. A token that may not see the definition is left to try.
 * @param {import("./cluster.js").Generator} generator
 */
export function keyUse({ kind, definition }) {
  if (definition?.keyed || /\{key[:}]/.test(String(definition?.format))) return "required";
  return kind === "dense" || (kind === "strict" && !definition) ? "optional" : undefined;
}
