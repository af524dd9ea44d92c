// The frame around the pages, and the routing between them.

import { token } from "./api.js";
import { Cluster } from "./cluster.js";
import { createPage, forgetDraft } from "./create.js";
import { decoderPage, mayDecode } from "./decoder.js";
import { h, patch, svg } from "./dom.js";
import { editPage } from "./edit.js";
import { generatorPage } from "./generator.js";
import { banners, verdict } from "./health.js";
import { language, switchLanguage, words } from "./language.js";
import { nodesPage } from "./nodes.js";
import { overviewPage } from "./overview.js";
import { heading, muted } from "./parts.js";
import { pathTo, route, takeNotice } from "./route.js";
import { signInPage } from "./sign-in.js";
import { storePage } from "./store.js";

/** @import { Page, PageMaker } from "./parts.js" */

const THEME_KEY = "fahao.theme";
const PAGES = new Map(Object.entries({
  generator: generatorPage, edit: editPage, new: createPage, nodes: nodesPage, store: storePage, decode: decoderPage,
}));

const root = document.documentElement;
const cluster = new Cluster();
const [header, alerts, main] = [h("header"), h("div", { class: "banners", role: "status" }), h("main", { tabindex: -1 })];
/** @type {Page | undefined} */
let page;
let visit = new AbortController();
/** The rights that the open page was made for. */
let openedWith = "";

/** @type {PageMaker} */
const loadingPage = () => ({ title: words.loading, element: h("p", {}, !cluster.problem && muted(words.loading)) });
/** @type {PageMaker} */
const issueOnlyPage = () => ({ title: words.token.issueOnly, element: heading(words.token.issueOnly, words.token.issueOnlyCure) });

/** @returns {PageMaker} */
function pageMaker() {
  const { caller, isLockedOut } = cluster;
  if (isLockedOut) return signInPage;
  if (!caller) return loadingPage;
  if (!caller.may.length) return caller.anonymous ? signInPage : issueOnlyPage;
  return PAGES.get(route().path) ?? overviewPage;
}

const rights = () => JSON.stringify([cluster.isLockedOut, cluster.caller?.may]);

function openPage() {
  visit.abort();
  visit = new AbortController();
  document.querySelector("dialog")?.close();
  openedWith = rights();
  page = pageMaker()(cluster, route().query, visit.signal);
  root.lang = language;
  document.title = `${page.title} · fahao`;
  const notice = h("div", { class: "stack notice", role: "status" });
  main.replaceChildren(notice, page.element);
  patch(notice, ...takeNotice());
  refresh();
  /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"))?.focus();
}

function refresh() {
  if (openedWith !== rights()) return openPage();
  patch(alerts, ...banners(cluster));
  patch(header, ...headerParts());
  page?.refresh?.();
}

function tabs() {
  const isIn = !cluster.isLockedOut && !!cluster.caller?.may.length;
  const isOpen = { generators: true, nodes: cluster.may("monitor"), store: cluster.may("monitor") || cluster.may("recover"), decode: mayDecode(cluster) };
  const current = Object.hasOwn(isOpen, route().path) ? route().path : "generators";
  return /** @type {const} */ (["generators", "nodes", "store", "decode"])
    .filter((tab) => isIn && isOpen[tab])
    .map((tab) => h("a", { href: pathTo(tab), "aria-current": tab === current && "page" }, words.nav[tab]));
}

function headerParts() {
  const halfMoon = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("circle", { cx: 8, cy: 8, r: 6.5 }),
    svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z" }));
  const isSignedIn = !!token.get() && !!cluster.caller && !cluster.isLockedOut;
  return [
    h("button", { class: "skip", click: () => main.focus() }, words.skip),
    h("a", { class: "brand", href: "#/", "aria-label": "fahao" }, h("img", { src: "console/icon.svg", alt: "" }), h("span", {}, "fahao")),
    h("nav", {}, ...tabs()),
    h("div", { class: "verdict" }, cluster.may("monitor") && verdict(cluster)),
    h("button", { class: "quiet", lang: language === "en" ? "zh-CN" : "en", click: () => (switchLanguage(), openPage()) }, words.otherLanguage),
    h("button", { class: "quiet", "aria-label": words.switchTheme, title: words.switchTheme, click: switchTheme }, halfMoon),
    isSignedIn && h("button", { class: "quiet", title: cluster.caller?.name, click: () => cluster.useToken("") }, words.token.signOut),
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
cluster.addEventListener("token", () => (forgetDraft(), openPage()));
addEventListener("hashchange", () => (main.focus({ preventScroll: true }), scrollTo(0, 0), openPage()));
cluster.useToken(token.get());
