/** @import * as v1 from "detent/v1" */
/** @import { Page } from "./main.js" */
import * as actions from "./actions.js";
import { call, messageOf } from "./api.js";
import { scaleOf, track, trackLegend } from "./charts.js";
import { h } from "./dom.js";
import { addTrigger, editJob, editTrigger, OVERLAPS } from "./editor.js";
import { inform, instantField, openDialog, toast } from "./forms.js";
import { href, hrefWith } from "./route.js";
import { facts, fireActions, readRuns, runList, stateFilter } from "./runs_page.js";
import * as time from "./time.js";
import { TIMELINE_SPANS } from "./timeline_page.js";
import * as ui from "./widgets.js";

const { JOB_LOOKS, FIRE_LOOKS } = ui;

/** @type {Partial<Record<v1.CauseJson, ui.Look>>} */
const CAUSE_LOOKS = {
  CAUSE_ERROR: JOB_LOOKS.JOB_STATUS_FAILING,
  CAUSE_FAILED: JOB_LOOKS.JOB_STATUS_FAILING,
  CAUSE_PAUSED: JOB_LOOKS.JOB_STATUS_PAUSED,
  CAUSE_RUNNING: JOB_LOOKS.JOB_STATUS_RUNNING,
  CAUSE_SUCCEEDED: FIRE_LOOKS.FIRE_STATE_SUCCEEDED,
};

/** @param {v1.FindingJson} finding */
function remedy({ cause, pause, fire, triggerName: name, triggerGroup: group }) {
  if (pause?.scope === "PAUSE_SCOPE_TRIGGER") return actions.resume(pause, { name, group });
  if (cause === "CAUSE_ERROR" && name) return actions.resetTrigger({ name, group });
  if (!fire) return undefined;
  return [
    h("a", { href: href("runs", { fire: fire.fireId }) }, "See the run"),
    ...fireActions(fire),
  ];
}

function askAboutThePast() {
  const moment = instantField("Time", time.toTimestamp(time.now() - time.HOUR), { required: true });
  const fault = h("p", { class: "fault", role: "alert" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    try {
      location.assign(hrefWith({ at: moment.value() }));
      dialog.close();
    } catch (error) {
      fault.textContent = messageOf(error);
    }
  };
  const buttons = [
    ui.button("Go back", () => dialog.close()),
    h("button", { class: "primary" }, "Explain"),
  ];
  const dialog = openDialog(
    "What happened at a past time?",
    h("form", { onsubmit }, moment.element, h("footer", {}, fault, buttons)),
  );
}

/**
 * @param {v1.FindingJson[]} findings
 * @param {string | undefined} at
 */
const whyCard = (findings, at) =>
  ui.card(
    at ? `Why, on ${time.dateAndTime(time.instant(at))}` : "Why",
    at
      ? h("a", { href: hrefWith({ at: undefined }) }, "Back to now")
      : ui.button("Ask about a past time", askAboutThePast),
    h(
      "ul",
      {},
      findings.map((finding) =>
        ui.notice({
          key: `${finding.cause} ${finding.triggerName}`,
          look:
            CAUSE_LOOKS[finding.cause ?? "CAUSE_UNSPECIFIED"] ??
            (finding.problem ? JOB_LOOKS.JOB_STATUS_STUCK : JOB_LOOKS.JOB_STATUS_IDLE),
          title: finding.text,
          detail: finding.nextStep,
          aside: remedy(finding),
        }),
      ),
    ),
  );

/** @type {Partial<Record<v1.TriggerStateJson, ui.Look>>} */
const TRIGGER_LOOKS = {
  TRIGGER_STATE_PAUSED: JOB_LOOKS.JOB_STATUS_PAUSED,
  TRIGGER_STATE_BLOCKED: { ...JOB_LOOKS.JOB_STATUS_STUCK, label: "Queued" },
  TRIGGER_STATE_ERROR: { ...JOB_LOOKS.JOB_STATUS_FAILING, label: "Error" },
  TRIGGER_STATE_COMPLETE: { ...JOB_LOOKS.JOB_STATUS_GONE, label: "Finished" },
};

/**
 * @param {v1.TriggerJson} trigger
 * @param {boolean} isAlone
 */
function triggerItem(trigger, isAlone) {
  const look = TRIGGER_LOOKS[trigger.state ?? "TRIGGER_STATE_UNSPECIFIED"];
  const ownPause = trigger.pauses?.find(({ scope }) => scope === "PAUSE_SCOPE_TRIGGER");
  return h(
    "li",
    { class: "item", "data-key": JSON.stringify(ui.keyOf(trigger)) },
    h("strong", {}, trigger.scheduleText || "The schedule cannot be read"),
    h(
      "div",
      { class: "tools muted" },
      h("span", {}, ui.named(trigger)),
      trigger.cron && h("code", { class: "tag" }, trigger.cron.expression),
      look && ui.badge(look),
    ),
    h(
      "div",
      { class: "tools" },
      editTrigger(trigger),
      ownPause ? actions.resume(ownPause, trigger) : !isAlone && actions.pauseTrigger(trigger),
      actions.removeTrigger(trigger),
    ),
  );
}

/**
 * @param {v1.UpcomingFireJson[]} fires
 * @param {boolean} paused
 */
function nextTimesCard(fires, paused) {
  const lines = fires.map(({ dueTime, overdue }) =>
    h(
      "li",
      { class: overdue && "caution" },
      time.dateAndTime(time.instant(dueTime)),
      ui.muted(overdue && "due ", ui.when(dueTime)),
    ),
  );
  const none = paused ? "Nothing runs while it is paused" : "No run is coming";
  return ui.card(
    "Next times",
    null,
    lines.length ? h("ol", { class: "times" }, lines) : ui.empty(none),
  );
}

/** @type {Partial<Record<v1.BackfillStateJson, ui.Look>>} */
const BACKFILL_LOOKS = {
  BACKFILL_STATE_SUCCEEDED: FIRE_LOOKS.FIRE_STATE_SUCCEEDED,
  BACKFILL_STATE_FAILED: FIRE_LOOKS.FIRE_STATE_FAILED,
  BACKFILL_STATE_CANCELLED: FIRE_LOOKS.FIRE_STATE_CANCELLED,
};

/** @param {v1.BackfillRecordJson} backfill */
function backfillItem(backfill) {
  const { total = 0, succeeded = 0, skipped = 0, failed = 0, startTime, endTime } = backfill;
  const ended = BACKFILL_LOOKS[backfill.state ?? "BACKFILL_STATE_RUNNING"];
  return h(
    "li",
    { class: "item", "data-key": backfill.backfillId },
    [startTime, endTime].map((end) => time.dateAndTime(time.instant(end))).join(" to "),
    h(
      "div",
      { class: "tools" },
      ui.badge(ended ?? FIRE_LOOKS.FIRE_STATE_RUNNING),
      h("span", {}, ui.meter(succeeded + skipped + failed, total)),
      failed > 0 && h("span", { class: "fault" }, `${ui.number(failed)} failed`),
      !ended && actions.cancelBackfill(backfill),
    ),
    ui.muted(backfill.stateReason),
  );
}

/** @param {v1.JobJson} job */
async function showData(job) {
  const { data = {}, payload } = await call("GetJob", ui.keyOf(job));
  const entries = Object.keys(data).sort();
  inform(
    ["Data of ", ui.named(job)],
    entries.length
      ? ui.table(
          ["Key", "Value"],
          entries.map((key) => [key, h("pre", {}, data[key])]),
        )
      : h("p", {}, "It has no entries."),
    payload && h("p", {}, `It also has a payload of ${ui.counted(atob(payload).length, "byte")}.`),
  );
}

/** @param {v1.JobJson} job */
const settingsCard = (job) =>
  ui.card(
    "Settings",
    ui.button("Show data", () => showData(job).catch((error) => toast(messageOf(error)))),
    facts([
      [
        "Handler",
        h("a", { href: href("jobs", { handler: job.handler }) }, h("code", {}, job.handler)),
      ],
      ["Overlap", OVERLAPS[job.overlap ?? "OVERLAP_ALLOW"]],
      ["Runs at once", job.maxConcurrentRuns],
      ["Retries", job.retry?.maxRetries ?? "None"],
      ["Timeout", job.timeout ? time.inUnits(time.span(job.timeout)) : "None"],
      ["Lost worker", job.atMostOnce ? "Record as lost" : "Run again"],
      ["Pauses after", job.pauseAfterFailures && ui.counted(job.pauseAfterFailures, "failure")],
    ]),
  );

/** @param {v1.JobJson} job */
const jobActions = (job) => [
  actions.runNow(job),
  job.pause ? actions.resume(job.pause, job) : actions.pauseJob(job),
  actions.backfill(job),
  editJob(job),
  actions.deleteJob(job),
];

/** @type {Page} */
export async function jobPage(params) {
  const { name, group = "DEFAULT", at, span = "3h" } = params;
  const ofJob = { jobName: name, jobGroup: group };
  const [why, timeline, upcoming, runs, { backfills }] = await Promise.all([
    call("Explain", { name, group, time: at, timeZone: time.zone }),
    call("GetTimeline", { ...ofJob, span: time.toDuration(time.parseSpan(span)), centerTime: at }),
    call("ListUpcoming", { ...ofJob, pageSize: 5 }),
    readRuns(params, ofJob),
    call("ListBackfills", { ...ofJob, pageSize: 3 }),
  ]);
  time.setClock(timeline.readTime);
  const { job, triggers = [], findings = [] } = why;
  const row = timeline.rows?.[0] ?? {};
  const scale = scaleOf(timeline);
  const shownTriggers = triggers.slice(0, 10);
  /** @param {v1.JobJson} job */
  const sideCards = (job) => [
    ui.card(
      "Schedule",
      addTrigger(job),
      triggers.length
        ? h(
            "ul",
            {},
            ...shownTriggers.map((trigger) => triggerItem(trigger, triggers.length === 1)),
          )
        : ui.empty("It runs only on request"),
      triggers.length > shownTriggers.length &&
        ui.footnote("Only the next ten triggers are shown."),
    ),
    nextTimesCard(upcoming.fires ?? [], Boolean(row.job?.pause)),
    backfills && ui.card("Backfills", null, h("ul", {}, backfills.map(backfillItem))),
    settingsCard(job),
  ];
  return () => [
    ui.heading(
      [h("span", {}, ui.named({ name, group })), ui.badge(ui.jobLook(row.job ?? {}))],
      job && jobActions(job),
    ),
    job?.description && h("p", { class: "lead muted" }, job.description),
    whyCard(findings, at),
    h(
      "div",
      { class: job && "with-side" },
      h("div", { class: "stack side" }, job && sideCards(job)),
      h(
        "div",
        { class: "stack" },
        ui.card(
          "Timeline",
          ui.choices("Span", "span", TIMELINE_SPANS, span),
          h(
            "div",
            { class: "lone-track" },
            track(row, scale),
            scale.axis(time.now()),
            trackLegend(),
          ),
        ),
        ui.card(
          "Runs",
          stateFilter(params),
          runs.fires
            ? runList(runs.fires, {})
            : ui.empty(params.state ? "No run matches" : "It has not run yet"),
        ),
        ui.pager(runs.nextPageToken, "Older runs"),
      ),
    ),
  ];
}
