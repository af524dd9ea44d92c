// Takes an ID apart, finding its generator if need be. The address holds what was asked, so it can be linked to.

import * as api from "./api.js";
import { bitsOf, drawBits } from "./bits.js";
import { h, patch } from "./dom.js";
import { explainError, failure, field, textInput, uniqueId, warningOf } from "./forms.js";
import { language, whole, words } from "./language.js";
import { facts, generatorLink, heading, muted, notAllowed, table } from "./parts.js";
import { pathTo, remember } from "./route.js";

/** @import { Cluster } from "./cluster.js" */
/** @import { Child } from "./dom.js" */
/** @import { Decoded, Explanation, Match } from "./replies.js" */

const MAX_MATCHES = 50;

/** @param {Cluster} cluster */
export function mayDecode(cluster) {
  return cluster.may("identify") || !!cluster.caller?.generators.some(({ may }) => may.includes("decode"));
}

/** @type {import("./parts.js").PageMaker} */
export function decoderPage(cluster, query, signal) {
  const { decoder } = words;
  if (!mayDecode(cluster)) return notAllowed(words.nav.decode, "decode");
  const mayFind = cluster.may("identify");
  const names = h("datalist", { id: uniqueId() });
  const id = textInput({ name: "id", required: true, maxlength: 1024, value: query.get("id") ?? "" });
  const name = textInput({ name: "name", list: names.id, required: !mayFind, placeholder: mayFind && decoder.any, value: query.get("name") ?? "" });
  const result = h("section", { class: "card stack result", "aria-live": "polite" }, h("p", { class: "empty" }, decoder.empty));
  let latest = 0;
  /** @type {Cluster["caller"]} Whose generators are suggested. There may be thousands, so they are not drawn at each poll. */
  let suggested;

  async function show() {
    const [turn, asked] = [++latest, { name: name.value.trim(), id: id.value.trim() }];
    remember(asked);
    const answer = await (asked.name ? read(asked.name, asked.id) : find(asked.id)).catch((error) => [failure(explainError(error))]);
    if (turn === latest && !signal.aborted) patch(result, ...answer);
  }

  function refresh() {
    if (suggested === cluster.caller) return;
    suggested = cluster.caller;
    const open = suggested?.generators.filter(({ may }) => may.includes("decode")) ?? [];
    patch(names, ...open.map((generator) => h("option", { value: generator.name })));
  }

  const form = h("form", { class: "card inline decode-form", submit: (event) => (event.preventDefault(), show()) },
    field("ID", id), field(words.nodes.generator, name), h("button", { class: "primary" }, decoder.submit), names);
  if (id.value) show();
  return { title: words.nav.decode, element: h("div", { class: "stack" }, heading(words.nav.decode, decoder.lead), form, result), refresh };
}

/**
 * @param {string} id
 * @returns {Promise<Child[]>}
 */
async function find(id) {
  const { matches } = await api.identify(id);
  if (matches.length === 1) return read(matches[0].name, id, words.decoder.only);
  return matches.length ? candidates(id, matches) : [h("p", { class: "warning" }, words.decoder.noMatch)];
}

/**
 * @param {string} name
 * @param {string} id
 * @param {string} [note] Why the ID is read as this generator's.
 */
async function read(name, id, note = words.decoder.asNamed) {
  const decoded = await api.decode(name, id);
  const hasLayout = Object.keys(decoded.fields ?? {}).some((part) => part !== "version");
  const explanation = hasLayout ? await api.explain(name).catch(() => undefined) : undefined;
  return [
    h("div", {}, h("p", { class: "big-id" }, decoded.id), h("p", {}, generatorLink(name), " ", muted(note))),
    warningOf(decoded),
    ...describe(decoded, explanation),
  ];
}

/**
 * The latest times come first, since the ID that someone pastes is usually a recent one.
 * @param {string} id
 * @param {Match[]} matches
 */
function candidates(id, matches) {
  const { decoder } = words;
  const rows = matches
    .toSorted((a, b) => (b.decoded.unix_ms ?? -1) - (a.decoded.unix_ms ?? -1))
    .slice(0, MAX_MATCHES)
    .map(({ name, decoded: { time, n, period } }) => [
      h("a", { class: "name link", href: pathTo("decode", { name, id }) }, name),
      time ? decoder.madeAt(time) : [decoder.numbered(n ?? id), period].filter(Boolean).join(" · "),
    ]);
  return [
    h("p", { class: "warning" }, decoder.ambiguous(whole(matches.length))),
    warningOf(matches.find(({ decoded }) => decoded.warning)?.decoded ?? {}),
    h("div", { class: "boxed wrap" }, table(decoder.candidates, [words.nodes.generator, decoder.wouldBe], rows)),
    matches.length > MAX_MATCHES && muted(decoder.more(whole(matches.length - MAX_MATCHES))),
  ];
}

/**
 * @param {Decoded} decoded
 * @param {Explanation | undefined} explanation
 */
function describe(decoded, explanation) {
  const { decoder } = words;
  const { id, time, unix_ms, n, period, holder, key, fields } = decoded;
  const bits = bitsOf(decoded, explanation);
  const local = unix_ms !== undefined && new Date(unix_ms).toLocaleString(language, { timeZoneName: "short" });
  const raw = explanation && String(bits?.value);
  /** @type {[string, string][]} */
  const undrawn = bits ? [] : Object.entries(fields ?? {}).map(([part, value]) => [part, String(value)]);
  return [
    facts([
      [decoder.time, time],
      [decoder.localTime, local],
      [decoder.unixMs, unix_ms?.toString()],
      [decoder.number, n],
      [decoder.period, period],
      [decoder.holder, holder],
      [decoder.key, key],
      [decoder.raw, raw !== id && raw],
      ...undrawn,
    ]),
    bits && drawBits(bits.fields, bits.value),
  ];
}
