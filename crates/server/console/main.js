// The frame around the pages, and the routing between them.

import { token } from "./api.js";
import { banners } from "./banners.js";
import { Cluster } from "./cluster.js";
import { createPage } from "./create.js";
import { decoderPage } from "./decoder.js";
import { h, patch, svg } from "./dom.js";
import { generatorPage } from "./generator.js";
import { language, switchLanguage, words } from "./language.js";
import { nodesPage } from "./nodes.js";
import { overviewPage } from "./overview.js";
import { pill } from "./parts.js";
import { signInPage } from "./sign-in.js";

/** @import { Page } from "./parts.js" */

const THEME_KEY = "fahao.theme";
const TABS = /** @type {const} */ (["generators", "nodes", "decode", "new"]);
const PAGES = new Map(
  /** @type {[string, (cluster: Cluster, query: URLSearchParams) => Page][]} */ ([
    ["generator", generatorPage], ["nodes", nodesPage], ["decode", decoderPage], ["new", createPage],
  ]),
);

const root = document.documentElement;
const cluster = new Cluster();
const [header, alerts, main] = [h("header"), h("div", { class: "banners", role: "alert" }), h("main", { tabindex: -1 })];
/** @type {Page | undefined} */
let page;
let isSigningIn = false;

function route() {
  const [, path = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return { path, query: new URLSearchParams(query) };
}

function openPage() {
  const { path, query } = route();
  isSigningIn = cluster.problem?.status === 401;
  page = isSigningIn ? signInPage(cluster) : (PAGES.get(path) ?? overviewPage)(cluster, query);
  root.lang = language;
  document.title = `${page.title} · fahao`;
  main.replaceChildren(page.element);
  refresh();
  main.querySelector("input[autofocus]")?.closest("label")?.control?.focus();
}

function refresh() {
  if (isSigningIn !== (cluster.problem?.status === 401)) return openPage();
  const troubles = banners(cluster);
  patch(alerts, ...troubles);
  patch(header, ...headerParts(troubles.length > 0 || cluster.liveNodes.length < cluster.nodes.length));
  page?.refresh?.();
}

/** @param {boolean} hasTrouble */
function headerParts(hasTrouble) {
  const current = TABS.find((tab) => tab === route().path) ?? TABS[0];
  const { ok, trouble, unknown } = words.health;
  const health = hasTrouble ? pill("warn", trouble) : pill("good", ok);
  const halfMoon = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("circle", { cx: 8, cy: 8, r: 6.5 }),
    svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z" }));
  return [
    h("button", { class: "skip", click: () => main.focus() }, words.skip),
    h("a", { class: "brand", href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "fahao"),
    h("nav", {}, ...TABS.map((tab) => h("a", { href: `#/${tab}`, "aria-current": tab === current && "page" }, words.nav[tab]))),
    cluster.status && !cluster.problem ? health : pill("plain", unknown),
    h("button", { class: "quiet", click: () => (switchLanguage(), openPage()) }, words.otherLanguage),
    h("button", { class: "quiet", "aria-label": words.switchTheme, title: words.switchTheme, click: switchTheme }, halfMoon),
    !!token.get() && h("button", { class: "quiet", click: () => cluster.useToken("") }, words.token.signOut),
  ];
}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME_KEY, root.dataset.theme);
}

root.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
document.body.replaceChildren(header, alerts, main);
cluster.addEventListener("change", refresh);
cluster.addEventListener("token", openPage);
addEventListener("hashchange", () => (main.focus({ preventScroll: true }), scrollTo(0, 0), openPage()));
openPage();
cluster.start();
