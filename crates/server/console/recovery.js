// The plan of a recovery. It ends in a command and not a button, because the steps before it are done on the database.

import * as api from "./api.js";
import { h, patch } from "./dom.js";
import { field, numberInput, submitting, textInput } from "./forms.js";
import { duration, whole, words } from "./language.js";
import { card, facts, generatorLink, muted } from "./parts.js";

const MAX_GENERATORS = 100;

/**
 * A site and its share, which the server gives as a sentence.
 * @param {string | null} site
 */
export function siteName(site) {
  if (!site || site.startsWith("the only site")) return words.store.onlySite;
  // A store that has lost a split may belong to several.
  const shares = [...site.matchAll(/(\S+), with one in (\d+) /g)];
  return shares.map(([, name, parts]) => words.store.share(name, parts)).join(" / ") || site;
}

export function recoveryCard() {
  const { recovery } = words;
  const [lost, rate] = [textInput({ placeholder: words.form.example("90m") }), numberInput({ placeholder: words.form.example("500") })];
  const outcome = h("div", { class: "outcome stack", "aria-live": "polite" });
  const plan = async () => patch(outcome, ...draw(await api.planRecovery({ lost: lost.value.trim(), rate: rate.value.trim() })));
  return card(recovery.title, h("form", { class: "stack", submit: submitting(outcome, plan) },
    h("p", { class: "muted" }, recovery.lead),
    h("div", { class: "fields" }, field(recovery.lost, lost, recovery.lostHint), field(recovery.rate, rate, recovery.rateHint)),
    h("div", {}, h("button", { class: "primary" }, recovery.submit)),
    outcome));
}

/** @param {import("./replies.js").RecoveryPlan} plan */
function draw({ site, sites, missing, lost_seconds, margin, margins, generators }) {
  const { recovery } = words;
  const flags = [margin, ...Object.entries(margins).map(([name, own]) => `${name}=${own}`)].map((value) => `--margin ${value}`);
  const items = generators.slice(0, MAX_GENERATORS).map((one) =>
    h("li", {},
      h("div", {}, generatorLink(one.name), h("small", {}, recovery.margin(whole(one.margin)))),
      facts([
        [recovery.known, h("span", { lang: "en" }, one.known)],
        [recovery.why, h("span", { lang: "en" }, one.why)],
        [recovery.cost, h("span", { lang: "en" }, one.cost)],
      ])));
  return [
    h("div", { class: "section" },
      facts([[recovery.assumed, duration(lost_seconds)], [recovery.site, siteName(site)], [recovery.missing, missing.join("; ") || recovery.noneMissing]])),
    h("ul", { class: "plan" }, ...items),
    generators.length > MAX_GENERATORS && muted(recovery.more(whole(generators.length - MAX_GENERATORS))),
    h("div", { class: "stack section" },
      h("h3", {}, recovery.next),
      h("ol", { class: "points" }, ...recovery.steps.map((step) => h("li", {}, step))),
      h("pre", {}, `fahao recover ${sites.length ? "--site NAME " : ""}${flags.join(" ")}`)),
  ];
}
