// Where a sequence stands, and the form that raises it.

import * as api from "./api.js";
import { repeat } from "./cluster.js";
import { h, patch } from "./dom.js";
import { confirmed, explainError, failure, field, numberInput, submitting, success, textInput, warningOf } from "./forms.js";
import { keyList } from "./key-list.js";
import { keyUse } from "./keys.js";
import { language, percent, words } from "./language.js";
import { card, facts } from "./parts.js";

/** @import { Generator } from "./cluster.js" */
/** @import { Counter } from "./replies.js" */

const COUNTER_EVERY_MS = 3000;

/** @param {string | bigint} number */
const grouped = (number) => BigInt(number).toLocaleString(language);

/**
 * @param {Generator} generator
 * @param {AbortSignal} signal
 */
export function counterCard(generator, signal) {
  const { counter: text } = words;
  const { name, kind, may, definition } = generator;
  const standing = h("div", { class: "stack standing" });
  const keys = kind === "dense" ? keyList(name) : undefined;

  async function read() {
    const counter = await api.counter(name).catch(api.toProblem);
    if (counter instanceof api.Problem) return patch(standing, h("p", { class: "warning" }, explainError(counter)));
    const { current, floor, exact, last } = counter;
    // A dense sequence that prints its key never uses the counter that has none.
    const isUsed = !exact || keyUse(generator) !== "required";
    patch(standing,
      facts([
        [exact ? text.issued : text.reserved, isUsed && (current === null ? text.none : grouped(current))],
        [text.floor, !exact && (floor === null ? text.none : grouped(floor))],
        [text.last, grouped(last)],
      ]),
      h("p", { class: "muted" }, [isUsed ? (exact ? text.issuedNote : text.reservedNote) : "", ...notesOn(definition)].join(" ")));
  }

  const reload = () => Promise.all([read(), keys?.reload()]);
  repeat(reload, COUNTER_EVERY_MS, signal);
  const element = card(text.title, h("div", { class: "stack" }, standing, keys?.element, may.includes("advance") && raiseForm(generator, reload)));
  return { element, reload };
}

/** @param {Generator["definition"]} definition */
function notesOn({ reset = "never", format, scramble } = {}) {
  const { perPeriod, raw } = words.counter;
  return [...(reset === "never" ? [] : [perPeriod]), ...(format || scramble ? [raw] : [])];
}

/**
 * @param {Generator} generator
 * @param {() => Promise<unknown>} onRaised
 */
function raiseForm(generator, onRaised) {
  const { raise } = words;
  const { name, kind, definition } = generator;
  const needsKey = keyUse(generator) === "required";
  const [key, number] = [textInput({ maxlength: 256, required: needsKey, placeholder: !needsKey && raise.noKey }), numberInput({ required: true })];
  const outcome = h("div", { class: "outcome stack", role: "status" });

  async function submit() {
    const [above, counter] = [BigInt(number.value), await api.counter(name)];
    const which = key.value || undefined;
    if (which) counter.current = (await api.current(name, which)).current;
    const subject = which ? raise.keyOf(which, name) : name;
    const isHuge = skipped(counter, above) * 2n > BigInt(counter.last);
    const isSure = await confirmed({ title: raise.sure(subject, grouped(above)), action: raise.action, danger: true, typed: isHuge ? name : undefined },
      isHuge && h("p", { class: "warning" }, above >= BigInt(counter.last) ? raise.exhausts : raise.uses(percent(Number(above) / Number(counter.last)))),
      h("ul", { class: "points" }, ...[...effects(counter, above), ...notesOn(definition)].map((effect) => h("li", {}, effect))));
    if (!isSure) return;
    patch(outcome, h("p", { class: "muted" }, raise.waiting));
    const answer = await api.advance(name, { above: String(above), key: which }).catch(api.toProblem);
    if (answer instanceof api.Problem) return patch(outcome, failure(answer.isUnanswered ? raise.unanswered : explainError(answer)));
    await onRaised();
    patch(outcome, success(raise.done(subject, grouped(above))), warningOf(answer));
  }

  return h("form", { class: "stack section", "aria-label": raise.title, submit: submitting(outcome, submit) },
    h("div", {}, h("h3", {}, raise.title), h("p", { class: "muted" }, raise.lead)),
    h("div", { class: "inline" }, kind === "dense" && field(raise.key, key), field(raise.above, number), h("button", {}, raise.submit)),
    outcome);
}

/**
 * How far the counter would jump.
 * @param {Counter} counter
 * @param {bigint} above
 */
function skipped({ current }, above) {
  return above - BigInt(current ?? 0);
}

/**
 * @param {Counter} counter
 * @param {bigint} above
 */
function effects(counter, above) {
  const { raise } = words;
  const { current, exact } = counter;
  const now = current === null ? raise.fromNothing : (exact ? raise.fromIssued : raise.fromReserved)(grouped(current));
  if (exact && skipped(counter, above) <= 0n) return [now, raise.noChange];
  return [now, exact ? raise.leavesGap : raise.dropsReserves, raise.forGood];
}
