/** @import * as v1 from "detent/v1" */
/** @import { Page } from "./main.js" */
import { call, readPage } from "./api.js";
import { runStrip } from "./charts.js";
import { h } from "./dom.js";
import { createJob } from "./editor.js";
import { href, namespace } from "./route.js";
import { instant, now, setClock } from "./time.js";
import * as ui from "./widgets.js";

const STATUSES = {
  "": "All",
  failing: "Failing",
  stuck: "Stuck",
  running: "Running",
  paused: "Paused",
  idle: "Idle",
};

export const firstJobAdvice = () =>
  ui.empty(
    `There are no jobs in ${namespace()} yet`,
    ["Add one with ", h("code", {}, "detent add report --every 5m --handler report")],
    createJob(),
  );

/** @param {v1.JobSummaryJson} job */
function nextRun({ pause, nextFireTime, status }) {
  if (pause) return ui.muted("paused ", ui.when(pause.pauseTime));
  if (!nextFireTime) return ui.muted("none");
  const overdue = status === "JOB_STATUS_STUCK" && instant(nextFireTime) < now();
  return overdue
    ? h("span", { class: "caution" }, "due ", ui.when(nextFireTime))
    : ui.when(nextFireTime);
}

/** @param {v1.JobSummaryJson} job */
function jobRow(job) {
  const look = ui.jobLook(job);
  const trouble = job.pause?.reason || job.statusReason;
  const noteClass = job.pause || !trouble ? "muted" : look.tone === "bad" ? "fault" : "caution";
  return h(
    "li",
    { class: `job-row ${look.tone}`, "data-key": JSON.stringify(ui.keyOf(job)) },
    h("div", {}, ui.badge(look)),
    h(
      "div",
      {},
      ui.jobLink(job),
      h("div", { class: `note ${noteClass}` }, trouble || job.description),
    ),
    h(
      "div",
      {},
      job.trigger?.scheduleText || ui.muted("No schedule"),
      job.moreTriggers && ui.muted(", and more"),
      h("div", { class: "note muted" }, h("code", {}, job.handler)),
    ),
    runStrip(job.recent),
    h("div", {}, nextRun(job)),
  );
}

/** @type {Page} */
export async function jobsPage({ q, group, handler, status = "", page }) {
  const filters = {
    query: q,
    group,
    handler,
    status: /** @type {v1.JobStatusJson} */ (`JOB_STATUS_${status.toUpperCase() || "UNSPECIFIED"}`),
  };
  const { jobs, nextPageToken, incomplete, readTime } = await readPage(
    page,
    (pageToken) => call("ListJobSummaries", { ...filters, pageSize: 50, pageToken }),
    (answer) => answer.jobs,
  );
  setClock(readTime);
  const columns = ["Status", "Job", "Schedule and handler", "Latest runs", "Next run"];
  const nothing = () =>
    q || group || handler || status || page
      ? ui.empty(
          nextPageToken ? "No match among the jobs searched so far" : "No job matches",
          h("a", { href: href("jobs") }, "Clear the filters"),
        )
      : firstJobAdvice();
  const header = h(
    "li",
    { class: "job-row columns" },
    ...columns.map((text) => h("div", {}, text)),
  );
  return () => [
    ui.heading("Jobs", createJob()),
    h(
      "div",
      { class: "filters" },
      ui.filterInput("q", "Search jobs"),
      ui.filterInput("group", "Group"),
      ui.filterInput("handler", "Handler"),
      ui.choices("Status", "status", STATUSES, status),
    ),
    h(
      "section",
      { class: "card" },
      jobs ? h("ul", {}, header, jobs.map(jobRow)) : nothing(),
      incomplete && ui.footnote(`Too many jobs may be ${status} to look at them all.`),
    ),
    ui.pager(nextPageToken, jobs?.length === 50 ? "Next page" : "Search further"),
  ];
}
