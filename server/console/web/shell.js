// What surrounds every page: the bar, the sign-in form, tips and keys.

/** @import * as v1 from "detent/v1" */
import { resume } from "./actions.js";
import { caller, token } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { inform, textField } from "./forms.js";
import { href, hrefWith, namespace, reload, route } from "./route.js";
import { browserZone, zone } from "./time.js";
import * as ui from "./widgets.js";

/** @type {[page: string, label: string][]} */
const TABS = [
  ["", "Overview"],
  ["timeline", "Timeline"],
  ["jobs", "Jobs"],
  ["runs", "Runs"],
];
const THEMES = ["system", "dark", "light"];

const theme = () => localStorage.getItem("theme") ?? "system";

function nextTheme() {
  localStorage.setItem("theme", THEMES[THEMES.indexOf(theme()) + 1] ?? "system");
  applyTheme();
  reload();
}

function applyTheme() {
  document.documentElement.dataset.theme = theme();
}

function showKeys() {
  const keys = [
    ["1 2 3 4", TABS.map(([, label]) => label).join(", ")],
    ["/", "Search jobs"],
    ["j k", "Next and previous row"],
    ["n", "New job, on the Jobs page"],
    ["Esc", "Close a dialog, or leave a field"],
  ];
  const rows = keys.map(([key, effect]) => [h("kbd", {}, key), effect]);
  inform("Keys", ui.table(["Key", "Effect"], rows));
}

function signOut() {
  token.set("");
  location.reload();
}

/**
 * Its list is long, and slow to lay out, so it is filled when it is first used.
 * @param {string} label
 * @param {() => string[]} names
 * @param {string} chosen
 * @param {(name: string) => void} choose
 */
function picker(label, names, chosen, choose) {
  const options = () =>
    [...new Set([...names(), chosen])].map(
      (name) => new Option(name, name, false, name === chosen),
    );
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const fill = ({ currentTarget: list }) => {
    if (list.length === 1) list.replaceChildren(...options());
  };
  return h(
    "select",
    {
      "aria-label": label,
      title: label,
      onfocus: fill,
      onpointerdown: fill,
      onchange: ({ target }) => choose(target.value),
    },
    document.activeElement?.ariaLabel === label ? options() : new Option(chosen, chosen),
  );
}

let shownBar = "";

/** @param {{namespaces: string[], live: boolean}} state */
export function showBar({ namespaces, live }) {
  const page = route().page === "job" ? "jobs" : route().page;
  // An open list would close if it were touched.
  const shown = JSON.stringify([href(page), zone, namespaces, live, caller.name, theme()]);
  if (shown === shownBar) return;
  shownBar = shown;
  const zones = () => ["UTC", browserZone, ...Intl.supportedValuesOf("timeZone")];
  const themeLabel = `Theme: ${theme()}`;
  patch(byId("bar"), [
    ui.button("Skip to the content", () => byId("page").focus(), { class: "skip" }),
    h("a", { class: "brand", href: href("") }, h("img", { src: "icon.svg", alt: "" }), "Detent"),
    h(
      "nav",
      { class: "tabs", "aria-label": "Main" },
      TABS.map(([tab, label]) =>
        h("a", { href: href(tab), "aria-current": tab === page && "page" }, label),
      ),
    ),
    h(
      "div",
      { class: "tools" },
      h("span", { class: `pulse ${live ? "good" : "warn"}` }, live ? "Live" : "Offline"),
      picker(
        "Namespace",
        () => namespaces,
        namespace(),
        (ns) => location.assign(href(page, { ns })),
      ),
      picker("Time zone", zones, zone, (tz) => {
        localStorage.setItem("tz", tz);
        location.assign(hrefWith({ tz }));
      }),
      ui.button(ui.icon("theme"), nextTheme, { "aria-label": themeLabel, title: themeLabel }),
      ui.button(ui.icon("keys"), showKeys, {
        "aria-label": "Keys",
        title: "Keys",
        class: "wide-only",
      }),
      token.get() && ui.button("Sign out", signOut, { title: `Signed in as ${caller.name}` }),
    ),
  ]);
}

/** @param {v1.PauseJson[]} pauses */
export function pauseBanner(pauses) {
  const most = 3;
  const widest = pauses.toSorted((a, b) => Number(Boolean(a.group)) - Number(Boolean(b.group)));
  const notices = widest.slice(0, most).map((pause) => {
    const kind = pause.scope === "PAUSE_SCOPE_JOB_GROUP" ? "Job group " : "Trigger group ";
    const subject = h("strong", {}, ui.named({ name: pause.group ?? namespace() }));
    return ui.notice({
      key: `${pause.scope} ${pause.group}`,
      look: ui.JOB_LOOKS.JOB_STATUS_PAUSED,
      title: [pause.group ? kind : "Namespace ", subject, " was paused ", ui.when(pause.pauseTime)],
      detail: pause.reason,
      aside: resume(pause),
    });
  });
  const rest =
    pauses.length > most && ui.footnote(`${pauses.length - most} more groups are paused.`);
  return h(
    "div",
    { class: "card banner held", hidden: !pauses.length },
    h("ul", {}, notices),
    rest,
  );
}

/** @param {string} refusal */
export function signInForm(refusal) {
  const field = textField("Token", "", {
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
  });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(field.value());
    reload();
  };
  return h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    h("p", { class: "muted" }, "This node needs a token. It is kept until you close the tab."),
    field.element,
    token.get() && h("p", { class: "fault", role: "alert" }, refusal),
    h("button", { class: "primary" }, "Sign in"),
  );
}

/** @param {PointerEvent} event */
function showTip(event) {
  const { clientX, clientY } = event;
  const tip = byId("tip");
  const text = event
    .composedPath()
    .map((node) => Reflect.get(node, "tip"))
    .find((tip) => typeof tip === "function")?.();
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const left = Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8);
  tip.style.translate = `${left}px ${Math.max(clientY - tip.offsetHeight - 12, 0)}px`;
}

/** @param {number} by */
function moveAlongRows(by) {
  const rows = [...byId("page").querySelectorAll("li a.name, .run > summary")];
  const next = rows[rows.findIndex((row) => row.contains(document.activeElement)) + by];
  if (next instanceof HTMLElement) next.focus();
}

function focusSearch() {
  const search = () => byId("page").querySelector("input");
  if (search()) return search()?.focus();
  addEventListener("shown", () => search()?.focus(), { once: true });
  location.assign(href("jobs"));
}

/** @type {Record<string, () => void>} */
const KEYS = {
  ...Object.fromEntries(TABS.map(([tab], index) => [index + 1, () => location.assign(href(tab))])),
  "/": focusSearch,
  "?": showKeys,
  j: () => moveAlongRows(1),
  k: () => moveAlongRows(-1),
  n: () =>
    byId("page")
      .querySelector(/** @type {"button"} */ ("[data-key=ScheduleJob]"))
      ?.click(),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]"))
    return;
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    if (key === "Escape") target.blur();
  } else if (KEYS[key]) {
    event.preventDefault();
    KEYS[key]();
  }
}

export function startShell() {
  applyTheme();
  addEventListener("keydown", onKey);
  addEventListener("pointermove", showTip);
  addEventListener("hashchange", () => {
    byId("tip").hidden = true;
    // A form must not outlive the namespace that it was opened in.
    document.querySelector("dialog")?.close();
  });
}
