// The store as the answering node sees it: the site, the replicas, and the plan of a recovery.

import { h, patch } from "./dom.js";
import { whole, words } from "./language.js";
import { card, facts, heading, notAllowed, pill, table } from "./parts.js";
import { recoveryCard, siteName } from "./recovery.js";

/** @import { AnsweringNode, Figures } from "./replies.js" */

/** @type {Record<string, Parameters<typeof pill>[0]>} */
const TONES = { primary: "good", awaited: "good", silent: "warn", excused: "warn" };

/** @type {import("./parts.js").PageMaker} */
export function storePage(cluster) {
  if (!cluster.may("monitor") && !cluster.may("recover")) return notAllowed(words.nav.store, "monitor");
  const state = h("div", { class: "split even outcome" });
  const refresh = () => cluster.figures && patch(state, stateCard(cluster.figures), replicasCard(cluster.figures.node));
  const element = h("div", { class: "stack" }, heading(words.nav.store, words.store.lead), state, cluster.may("recover") && recoveryCard());
  return { title: words.nav.store, element, refresh };
}

/** @param {Figures} figures */
function stateCard({ node: { halted, store_error, site, format, failover }, nodes }) {
  const { store } = words;
  const mayUpgrade = nodes.length > 0 && nodes.every((node) => node.state === "silent" || node.format > format);
  return card(store.state, h("div", { class: "stack" },
    facts([
      [store.connection, store_error ? pill("bad", store.down) : pill("good", store.up)],
      [store.issuing, halted ? pill("bad", store.halted) : store_error || failover.waiting ? pill("bad", store.waiting) : pill("good", store.going)],
      [store.format, String(format)],
      [store.term, whole(failover.term)],
    ]),
    h("div", { class: "one-column" }, facts([[store.site, siteName(site)], [store.missing, failover.missing.join(", ")]])),
    mayUpgrade && h("p", { class: "muted" }, store.upgrade)));
}

/** @param {AnsweringNode} node */
function replicasCard({ failover: { servers } }) {
  const { store } = words;
  if (!servers.length) return card(store.servers, h("p", { class: "muted" }, store.noServers));
  const rows = servers.map(({ name, address, standing }) => {
    const [label, meaning] = store.standings[standing] ?? [standing, ""];
    return [name, h("code", {}, address), h("div", {}, pill(TONES[standing] ?? "plain", label), h("small", {}, meaning))];
  });
  return h("section", { class: "card flush wrap servers" }, h("h2", {}, store.servers), table(store.servers, [store.server, store.address, store.standing], rows));
}
