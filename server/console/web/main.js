// Reads the page that the URL names, shows it, and keeps it fresh.

/** @import { Leaf } from "./dom.js" */
/** @import { Params } from "./route.js" */
import { ApiError, call, identify, messageOf } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { jobPage } from "./job_page.js";
import { jobsPage } from "./jobs_page.js";
import { overviewPage } from "./overview_page.js";
import { href, hrefWith, namespace, reload, route } from "./route.js";
import { runsPage } from "./runs_page.js";
import { pauseBanner, showBar, signInForm, startShell } from "./shell.js";
import { clock, now, readZone } from "./time.js";
import { timelinePage } from "./timeline_page.js";
import { button, empty } from "./widgets.js";

/**
 * Reads a page's data. What it returns draws the page, once it is known what the caller may do.
 * @typedef {(params: Params) => Promise<() => Leaf[]>} Page
 */

/** @type {Map<string, Page>} */
const PAGES = new Map([
  ["", overviewPage],
  ["timeline", timelinePage],
  ["jobs", jobsPage],
  ["job", jobPage],
  ["runs", runsPage],
]);
const REFRESH_MILLIS = 2000;

/** @type {string[]} */
let namespaces = [];
let shown = { url: "", subject: "", time: 0 };
let latestRead = 0;
let timer = 0;
let live = true;

/** What the page is about. Filters and spans change only how it is shown. */
function subjectOfUrl() {
  const { page, params } = route();
  return JSON.stringify([
    page,
    params.ns,
    params.name,
    page === "job" && params.group,
    params.page,
  ]);
}

/** @param {Leaf[]} content */
function show(content) {
  const subject = subjectOfUrl();
  byId("page").inert = false;
  patch(byId("page"), [h("div", { class: "stack", "data-key": subject }, content)]);
  if (shown.subject && subject !== shown.subject) {
    if (document.activeElement === document.body) byId("page").focus();
    scrollTo(0, 0);
  }
  shown = { url: location.href, subject, time: now() };
  const title = route().params.name ?? byId("page").querySelector("h1")?.textContent;
  document.title = [title, namespace(), "Detent"].filter(Boolean).join(" · ");
  dispatchEvent(new Event("shown"));
}

/** @type {Page} */
const unknownPage = () => Promise.reject(new ApiError("NOT_FOUND", "There is no such page."));

/** @type {Record<string, string>} */
const FAULT_TITLES = {
  NOT_FOUND: "Not found",
  PERMISSION_DENIED: "Not allowed",
  UNAVAILABLE: "No answer",
};

/**
 * @param {string} code
 * @param {string} message
 */
function showFault(code, message) {
  const stale = byId("page").querySelector(".stale");
  if (code === "UNAVAILABLE" && stale instanceof HTMLElement && shown.url === location.href) {
    stale.textContent = `${message} This is how it was at ${clock(shown.time)}.`;
    stale.hidden = false;
    return;
  }
  const ways = [
    button("Try again", reload),
    h("a", { class: "button", href: href("jobs") }, "See the jobs"),
  ];
  const title = FAULT_TITLES[code] ?? "This page cannot be shown";
  show([h("section", { class: "card", role: "alert" }, empty(title, message, ways))]);
}

/** @returns {Promise<() => Leaf[]>} */
async function read() {
  const { page, params } = route();
  const listing = call("ListNamespaces", {}).then((answer) => {
    namespaces = answer.namespaces ?? [];
  });
  const [draw, { pauses = [] }] = await Promise.all([
    (PAGES.get(page) ?? unknownPage)(params),
    call("ListPauses", {}),
    identify(),
    listing,
  ]).finally(() => listing);
  const stale = h("p", { class: "stale warn", role: "alert", hidden: true });
  return () => [stale, pauseBanner(pauses), ...draw()];
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++latestRead;
  const started = performance.now();
  readZone();
  // Its buttons would act in the namespace of the new URL.
  byId("page").inert = subjectOfUrl() !== shown.subject;
  showBar({ namespaces, live });
  const outcome = await read().catch((/** @type {Error} */ error) => error);
  if (mine !== latestRead) return;
  const code = outcome instanceof ApiError ? outcome.code : "";
  live = code !== "UNAVAILABLE";
  showBar({ namespaces, live });
  if (code === "UNAUTHENTICATED") {
    byId("page").replaceChildren();
    show([signInForm(messageOf(outcome))]);
    return byId("page").querySelector("input")?.focus();
  }
  if (code === "PERMISSION_DENIED" && !route().params.ns && namespaces.length > 0) {
    return location.replace(hrefWith({ ns: namespaces[0] }));
  }
  // A slow node is asked less often, and a hidden tab asks nothing.
  const wait = Math.min(Math.max(REFRESH_MILLIS, 20 * (performance.now() - started)), 10_000);
  timer = setTimeout(() => document.hidden || refresh(), wait);
  if (outcome instanceof Error) showFault(code, messageOf(outcome));
  else show(outcome());
}

startShell();
addEventListener("hashchange", refresh);
addEventListener("reload", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !byId("page").querySelector(".sign-in")) refresh();
});
refresh();
