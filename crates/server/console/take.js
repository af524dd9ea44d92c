// Takes one real ID from a generator, with whatever its kind needs of the caller.

import * as api from "./api.js";
import { h, patch } from "./dom.js";
import { confirmed, failure, field, numberInput, submitting, textInput } from "./forms.js";
import { keyUse } from "./keys.js";
import { words } from "./language.js";
import { card, muted } from "./parts.js";
import { pathTo } from "./route.js";

/**
 * @param {import("./cluster.js").Generator} generator
 * @param {{ name: string, bits: number }[]} callerFields
 * @param {() => void} onTaken
 */
export function takeCard(generator, callerFields, onTaken) {
  const { take } = words;
  const { name, kind, may, definition } = generator;
  const [keys, isDense] = [keyUse(generator), kind === "dense"];
  const [outcome, command] = [h("div", { class: "outcome", role: "status" }), h("pre")];
  /** Kept until an answer comes, so that a second press after a lost reply leaves no gap in a dense sequence. */
  let idempotencyKey = "";

  function query() {
    const given = [...new FormData(form)].map(([key, value]) => [key, key === "key" ? String(value) : String(value).trim()]);
    return Object.fromEntries(given.filter(([, value]) => value));
  }

  function readForm() {
    idempotencyKey = "";
    const bearer = api.token.get() ? ' \\\n  -H "Authorization: Bearer $TOKEN"' : "";
    // The query is percent-encoded, so nothing that was typed can end the quotes.
    const url = new URL(`v1/ids/${name}${api.queryString(query())}`, location.href).href.replaceAll("'", "%27");
    patch(command, `curl -X POST${bearer} \\\n  '${url}'`);
  }

  async function takeOne() {
    if (isDense && !idempotencyKey && !(await confirmed({ title: take.sure(name), action: take.submit }, h("p", {}, take.spendsDense)))) return;
    if (isDense) idempotencyKey ||= `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
    const answer = await api.issue(name, { ...query(), idempotency_key: idempotencyKey }).catch(api.toProblem);
    if (answer instanceof api.Problem) {
      if (!answer.isUnanswered) throw answer;
      return patch(outcome, failure(isDense ? take.lostDense : take.lost));
    }
    idempotencyKey = "";
    const [id] = answer.ids;
    patch(outcome, h("div", { class: "taken" },
      h("code", {}, id),
      answer.period && muted(`${words.decoder.period} ${answer.period}`),
      may.includes("decode") && h("a", { class: "link", href: pathTo("decode", { name, id }) }, words.decoder.submit)));
    onTaken();
  }

  const form = h("form", { class: "stack", input: readForm, submit: submitting(outcome, takeOne) },
    h("p", { class: "muted" }, take.spends),
    keys && field(take.key, textInput({ name: "key", required: keys === "required", maxlength: 256 }), keys === "optional" && take.ownCounter),
    isDense && !!definition?.backdate && field(take.date, h("input", { type: "date", name: "date" }), take.dateHint(String(definition.backdate))),
    ...callerFields.map(({ name: part, bits }) =>
      field(part, numberInput({ name: `field.${part}`, required: true }), take.fieldHint(String(2n ** BigInt(bits) - 1n)))),
    h("div", {}, h("button", { class: "primary" }, take.submit)),
    outcome,
    h("details", {}, h("summary", {}, take.asCommand), command));
  readForm();
  return card(take.title, form);
}
