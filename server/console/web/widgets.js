// The pieces that several pages share.

/** @import * as v1 from "detent/v1" */
/** @import { Attributes, Child } from "./dom.js" */
import { h, svg } from "./dom.js";
import { hrefWith, jobHref, route } from "./route.js";
import { dateAndTime, instant, relative, zone } from "./time.js";

const ICONS = {
  check: "M3 8.5l3.2 3.2L13 4.8",
  cross: "M4 4l8 8M12 4l-8 8",
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.6v3M8 11.6v.1",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5z",
  clock: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3.2l2 1.3",
  skip: "M3 4l4 4-4 4M8.5 4l4 4-4 4",
  stop: "M8 2a6 6 0 100 12A6 6 0 008 2zM4 12l8-8",
  plus: "M8 3v10M3 8h10",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  theme: "M13.5 9.6A5.8 5.8 0 016.4 2.5a5.8 5.8 0 107.1 7.1z",
  keys: "M5.6 5.8A2.4 2.4 0 119 8c-.7.4-1 .9-1 1.7M8 12.6v.1",
};

/** @typedef {keyof typeof ICONS} Icon */
/** @typedef {"good" | "bad" | "warn" | "busy" | "held" | "quiet"} Tone */
/** @typedef {{label: string, tone: Tone, icon: Icon}} Look */

/** @type {(label: string, tone: Tone, icon: Icon) => Look} */
const look = (label, tone, icon) => ({ label, tone, icon });

/** @type {Record<v1.JobStatusJson, Look>} */
export const JOB_LOOKS = {
  JOB_STATUS_UNSPECIFIED: look("Unknown", "quiet", "clock"),
  JOB_STATUS_FAILING: look("Failing", "bad", "cross"),
  JOB_STATUS_STUCK: look("Stuck", "warn", "warning"),
  JOB_STATUS_RUNNING: look("Running", "busy", "play"),
  JOB_STATUS_PAUSED: look("Paused", "held", "pause"),
  JOB_STATUS_IDLE: look("Idle", "quiet", "clock"),
  JOB_STATUS_GONE: look("Gone", "quiet", "stop"),
};

/** @type {Record<v1.FireStateJson, Look>} */
export const FIRE_LOOKS = {
  FIRE_STATE_UNSPECIFIED: look("Unknown", "quiet", "clock"),
  FIRE_STATE_SUCCEEDED: look("Succeeded", "good", "check"),
  FIRE_STATE_FAILED: look("Failed", "bad", "cross"),
  FIRE_STATE_TIMED_OUT: look("Timed out", "bad", "clock"),
  FIRE_STATE_LOST: look("Lost", "bad", "warning"),
  FIRE_STATE_RUNNING: look("Running", "busy", "play"),
  FIRE_STATE_PENDING: look("Pending", "busy", "clock"),
  FIRE_STATE_MISSED: look("Missed", "warn", "warning"),
  FIRE_STATE_SKIPPED: look("Skipped", "quiet", "skip"),
  FIRE_STATE_CANCELLED: look("Cancelled", "quiet", "stop"),
  FIRE_STATE_DECLINED: look("Declined", "quiet", "stop"),
};

/** @param {{status?: v1.JobStatusJson}} job */
export const jobLook = (job) => JOB_LOOKS[job.status ?? "JOB_STATUS_UNSPECIFIED"];
/** @param {{state?: v1.FireStateJson}} fire */
export const fireLook = (fire) => FIRE_LOOKS[fire.state ?? "FIRE_STATE_UNSPECIFIED"];

/** @param {Icon} name */
export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: ICONS[name] }),
  );

/** @param {Look} look */
export const badge = ({ label, tone, icon: name }) =>
  h("span", { class: `badge ${tone}` }, icon(name), label);

/**
 * The icon alone, where a badge would be too wide.
 * @param {Look} look
 */
export const emblem = ({ label, tone, icon: name }) =>
  h("span", { class: `emblem ${tone}`, role: "img", "aria-label": label }, icon(name));

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number | string | undefined} count */
export const number = (count) => GROUPED.format(Number(count ?? 0));

/** @type {(count: number | string | undefined, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;

/**
 * Keeps a name's writing direction from spilling into the text around it.
 * @param {{name?: string, group?: string}} key
 */
export const named = ({ name, group }) => [
  group && group !== "DEFAULT" && h("span", { class: "group" }, h("bdi", {}, group), " / "),
  h("bdi", {}, name),
];

/** @param {{name?: string, group?: string}} job */
export const jobLink = (job) => h("a", { class: "name", href: jobHref(job) }, named(job));

/** @param {{jobName?: string, jobGroup?: string}} item */
export const jobOf = (item) => ({ name: item.jobName, group: item.jobGroup });

/** @param {{name?: string, group?: string}} item */
export const keyOf = ({ name, group }) => ({ name, group });

/**
 * "5m ago", with the exact time on hover.
 * @param {string | undefined} timestamp
 */
export const when = (timestamp) =>
  timestamp &&
  h(
    "time",
    { datetime: timestamp, tip: () => `${dateAndTime(instant(timestamp))} (${zone})` },
    relative(instant(timestamp)),
  );

/** @param {Child[]} children */
export const muted = (...children) => h("span", { class: "muted" }, ...children);

/**
 * @param {Child} label
 * @param {() => unknown} onclick
 * @param {Attributes} attributes
 */
export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

/**
 * @param {Child} title
 * @param {Child} tools
 * @param {Child[]} content
 */
export const card = (title, tools, ...content) =>
  h(
    "section",
    { class: "card", "data-key": typeof title === "string" ? title : undefined },
    h("header", {}, h("h2", {}, title), tools),
    ...content,
  );

/**
 * @param {Child} title
 * @param {Child[]} tools
 */
export const heading = (title, ...tools) =>
  h("div", { class: "heading" }, h("h1", {}, title), h("div", { class: "tools" }, ...tools));

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) =>
  h(
    "div",
    { class: "empty" },
    h("strong", {}, title),
    advice.map((line) => line && h("p", {}, line)),
  );

/** @param {Child[]} children */
export const footnote = (...children) => h("p", { class: "footnote" }, ...children);

/**
 * A row of a list that says how something stands and what can be done about it.
 * @param {{key: string, look: Look, title: Child, detail?: Child, aside?: Child}} parts
 */
export const notice = ({ key, look, title, detail, aside }) =>
  h(
    "li",
    { class: "notice", "data-key": key },
    emblem(look),
    h("div", {}, h("div", {}, title), detail && h("div", { class: "muted detail" }, detail)),
    h("div", { class: "tools" }, aside),
  );

/**
 * @param {string[]} columns
 * @param {Child[][]} rows
 */
export const table = (columns, rows) =>
  h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...columns.map((column) => h("th", {}, column)))),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((cell) => h("td", {}, cell))))),
  );

/**
 * Links that choose the value of one of the URL's parameters.
 * @param {string} label
 * @param {string} param
 * @param {Record<string, string>} labels By value.
 * @param {string} chosen
 */
export const choices = (label, param, labels, chosen) =>
  h(
    "nav",
    { class: "choices", "aria-label": label },
    Object.entries(labels).map(([value, text]) =>
      h(
        "a",
        { href: hrefWith({ [param]: value }), "aria-current": value === chosen && "true" },
        text,
      ),
    ),
  );

/**
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {Attributes} attributes
 */
export const select = (options, chosen, attributes) =>
  h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

let typing = 0;

/**
 * An input that sets one of the URL's parameters as one types.
 * @param {string} param
 * @param {string} label
 */
export function filterInput(param, label) {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => {
    const { page } = route();
    clearTimeout(typing);
    typing = setTimeout(() => {
      if (route().page === page) location.replace(hrefWith({ [param]: target.value.trim() }));
    }, 150);
  };
  const value = route().params[param] ?? "";
  return h("input", {
    type: "search",
    name: param,
    placeholder: label,
    "aria-label": label,
    value,
    oninput,
  });
}

/**
 * @param {string | undefined} nextPageToken
 * @param {string} label
 */
export const pager = (nextPageToken, label) =>
  (nextPageToken || route().params.page) &&
  h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    route().params.page && h("a", { class: "button", href: hrefWith({}) }, "First page"),
    nextPageToken &&
      h("a", { class: "button", href: hrefWith({ page: nextPageToken }) }, label, icon("right")),
  );

/**
 * @param {number} part
 * @param {number} whole
 */
export const meter = (part, whole) => [
  h("progress", { value: part, max: whole || 1 }),
  ` ${number(part)} of ${number(whole)}`,
];
