/** @import * as v1 from "detent/v1" */
/** @import { Child } from "./dom.js" */
/** @import { Page } from "./main.js" */
/** @import { Params } from "./route.js" */
import { cancelFire, retryFire } from "./actions.js";
import { call, readPage } from "./api.js";
import { h } from "./dom.js";
import { href, hrefWith } from "./route.js";
import { dateAndTime, instant, now, roughly } from "./time.js";
import * as ui from "./widgets.js";

/** @type {Partial<Record<v1.FireOriginJson, string>>} */
const ORIGINS = {
  FIRE_ORIGIN_MANUAL: "manual",
  FIRE_ORIGIN_LISTENER: "listener",
  FIRE_ORIGIN_BACKFILL: "backfill",
};

/**
 * @param {Params} params
 * @param {v1.ListFiredRequestJson} filters
 */
export function readRuns({ state, page }, filters) {
  const wanted = /** @type {v1.FireStateJson} */ (
    `FIRE_STATE_${state?.toUpperCase() ?? "UNSPECIFIED"}`
  );
  return readPage(
    page,
    (pageToken) => call("ListFired", { pageSize: 25, ...filters, state: wanted, pageToken }),
    (answer) => answer.fires,
  );
}

/** @param {Params} params */
export function stateFilter({ state = "" }) {
  const [, ...looks] = Object.entries(ui.FIRE_LOOKS);
  /** @type {[string, string][]} */
  const options = looks.map(([name, { label }]) => [name.slice(11).toLowerCase(), label]);
  return ui.select([["", "Every outcome"], ...options], state, {
    "aria-label": "Outcome",
    onchange: ({ target }) => location.assign(hrefWith({ state: target.value })),
  });
}

/** @param {[term: string, value: Child][]} entries */
export const facts = (entries) =>
  h(
    "dl",
    {},
    entries.map(([term, value]) => value && h("div", {}, h("dt", {}, term), h("dd", {}, value))),
  );

/**
 * What can be done about an attempt that no other has followed.
 * @param {v1.FireRecordJson} fire
 */
export function fireActions(fire) {
  const { state, attempt = 0 } = fire;
  if (state === "FIRE_STATE_RUNNING") return [cancelFire(fire)];
  if (state === "FIRE_STATE_PENDING") return [attempt > 1 && retryFire(fire), cancelFire(fire)];
  return [attempt > 0 && state !== "FIRE_STATE_SUCCEEDED" && retryFire(fire)];
}

/**
 * @param {v1.FireRecordJson} fire
 * @param {boolean} isLatest
 */
function runDetail(fire, isLatest) {
  /** @param {string | undefined} timestamp */
  const exactly = (timestamp) => timestamp && dateAndTime(instant(timestamp));
  const pending = fire.state === "FIRE_STATE_PENDING";
  const lateness = instant(fire.startTime) - instant(fire.scheduledTime);
  const onSchedule = !pending && fire.attempt === 1 && fire.origin === "FIRE_ORIGIN_SCHEDULE";
  /** @type {(title: string, text: string | undefined, kind?: string) => Child} */
  const printed = (title, text, kind) =>
    text && h("div", {}, h("h3", {}, title), h("pre", { class: kind, tabindex: 0 }, text));
  return h(
    "div",
    { class: "run-detail" },
    fire.reason && h("p", {}, fire.reason),
    printed("Error", fire.error, "fault"),
    printed("Output", fire.output),
    facts([
      ["Fire", h("a", { href: href("runs", { fire: fire.fireId }) }, h("code", {}, fire.fireId))],
      [
        "Trigger",
        fire.triggerName && ui.named({ name: fire.triggerName, group: fire.triggerGroup }),
      ],
      [pending ? "Due" : "Started", exactly(fire.startTime)],
      ["Late by", onSchedule && lateness >= 0 && roughly(lateness)],
      [fire.count ? "Last time" : "Ended", exactly(fire.lastScheduledTime ?? fire.endTime)],
      ["Worker", fire.workerId && h("code", {}, fire.workerId)],
    ]),
    h("div", { class: "tools" }, isLatest && fireActions(fire)),
  );
}

/**
 * @param {v1.FireRecordJson[]} fires
 * @param {{withJobs?: boolean, open?: boolean}} options
 */
export function runList(fires, { withJobs, open }) {
  return fires.map((fire, index) => {
    const { attempt = 0, state, count } = fire;
    const took = (instant(fire.endTime) || now()) - instant(fire.startTime);
    const isLatest = fires[index - 1]?.fireId !== fire.fireId;
    const tags = [
      (attempt > 1 || !isLatest) && `attempt ${attempt}`,
      fire.recovering && "recovering",
      count && ui.counted(count, "time"),
      ORIGINS[fire.origin ?? "FIRE_ORIGIN_SCHEDULE"],
    ];
    const gist =
      [fire.error, fire.output?.trimEnd().split("\n").at(-1)].filter(Boolean).join(": ") ||
      fire.reason;
    return h(
      "details",
      { class: "run", open, "data-key": `${fire.fireId}/${attempt}` },
      h(
        "summary",
        {},
        h("div", {}, ui.badge(ui.fireLook(fire))),
        h("div", { class: "whole" }, dateAndTime(instant(fire.scheduledTime))),
        h(
          "div",
          { class: "note" },
          withJobs && ui.jobLink(ui.jobOf(fire)),
          tags.map((tag) => tag && h("span", { class: "tag" }, tag)),
          h("bdi", { class: fire.error && isLatest ? "fault" : "muted" }, gist?.slice(0, 200)),
        ),
        ui.muted(state !== "FIRE_STATE_PENDING" && took >= 0 && roughly(took)),
      ),
      runDetail(fire, isLatest),
    );
  });
}

/** @type {Page} */
export async function runsPage(params) {
  const { fire: fireId, from: startTime, to: endTime, state, page } = params;
  const { fires, nextPageToken } = await readRuns(params, {
    fireId,
    startTime,
    endTime,
    pageSize: 50,
  });
  const limits = [
    fireId && `Fire ${fireId}`,
    startTime && `From ${dateAndTime(instant(startTime))}`,
    endTime && `Before ${dateAndTime(instant(endTime))}`,
  ].filter(Boolean);
  const filtered = limits.length > 0 || state || page;
  return () => [
    ui.heading("Runs"),
    h(
      "div",
      { class: "filters" },
      stateFilter(params),
      limits.map((limit) => h("span", { class: "tag" }, limit)),
      filtered && h("a", { href: href("runs") }, "Clear the filters"),
    ),
    h(
      "section",
      { class: "card", "data-key": fireId },
      fires
        ? runList(fires, { withJobs: true, open: Boolean(fireId) })
        : ui.empty(filtered ? "No run matches" : "Nothing has run yet"),
    ),
    ui.pager(nextPageToken, "Older runs"),
  ];
}
