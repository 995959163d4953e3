/** @import * as v1 from "detent/v1" */
/** @import { Page } from "./main.js" */
import { pauseNamespace, resetTrigger } from "./actions.js";
import { call } from "./api.js";
import { barChart, legend, runStrip, Scale } from "./charts.js";
import { h } from "./dom.js";
import { firstJobAdvice } from "./jobs_page.js";
import { href } from "./route.js";
import * as time from "./time.js";
import * as ui from "./widgets.js";

const SPANS = { "10m": "10 min", "1h": "1 hour", "6h": "6 hours", "1d": "1 day", "7d": "7 days" };
const { JOB_STATUS_FAILING: FAILING, JOB_STATUS_STUCK: STUCK } = ui.JOB_LOOKS;

/** @type {(look: ui.Look, verdict: string) => (job: v1.JobSummaryJson) => HTMLElement} */
const jobNotice = (look, verdict) => (job) => {
  const failure = job.recent?.find((mark) => ui.fireLook(mark).tone === "bad");
  const state = job.status === "JOB_STATUS_GONE" ? " failed, and is gone" : ` ${verdict}`;
  return ui.notice({
    key: JSON.stringify([verdict, job.name, job.group]),
    look,
    title: [ui.jobLink(job), state, job.pause && ", and paused"],
    detail: job.statusReason,
    aside: [
      runStrip(job.recent),
      ui.muted(ui.when(look === FAILING ? failure?.endTime : job.nextFireTime)),
    ],
  });
};

/** @param {v1.HandlerBacklogJson} backlog */
function backlogNotice({ handler, hasWorker, overdue, moreOverdue, dueTime }) {
  const link = h(
    "a",
    { class: "name", href: href("jobs", { handler }) },
    ui.named({ name: handler }),
  );
  const waiting = overdue
    ? `${moreOverdue ? "Over " : ""}${ui.counted(overdue, "run")} overdue.`
    : "Nothing is overdue yet.";
  return ui.notice({
    key: `handler ${handler}`,
    look: STUCK,
    title: ["Handler ", link, hasWorker ? " is behind" : " has no worker"],
    detail: `${waiting} ${hasWorker ? "Add workers or slots." : "Start a worker that serves it."}`,
    aside: ui.muted("due ", ui.when(dueTime)),
  });
}

/** @param {v1.TriggerJson} trigger */
const errorNotice = (trigger) =>
  ui.notice({
    key: JSON.stringify(["error", trigger.name, trigger.group]),
    look: { ...FAILING, icon: "warning", label: "Error" },
    title: ["Trigger ", ui.named(trigger), " of ", ui.jobLink(ui.jobOf(trigger)), " is in error"],
    detail: trigger.stateReason,
    aside: resetTrigger(trigger),
  });

/** @param {v1.GetOverviewResponseJson} overview */
function attention(overview) {
  const notices = [
    ...(overview.failingJobs ?? []).map(jobNotice(FAILING, "is failing")),
    ...(overview.errorTriggers ?? []).map(errorNotice),
    ...(overview.backlogs ?? []).map(backlogNotice),
    ...(overview.blockedJobs ?? []).map(jobNotice(STUCK, "is held up")),
  ];
  /** @type {(status: string) => HTMLElement} */
  const more = (status) =>
    ui.footnote(
      `This list is cut off. There may be more `,
      h("a", { href: href("jobs", { status }) }, `${status} jobs`),
      ".",
    );
  const cuts = [
    overview.moreFailingJobs && more("failing"),
    (overview.moreBacklogs || overview.moreBlockedJobs || overview.moreErrorTriggers) &&
      more("stuck"),
  ];
  if (notices.length > 0) {
    const count = h("span", { class: "badge bad" }, notices.length, cuts.some(Boolean) && "+");
    return ui.card(["Needs attention", count], null, h("ul", {}, notices), cuts);
  }
  if (!overview.hasJobs) return h("section", { class: "card" }, firstJobAdvice());
  const calm = ui.notice({
    key: "calm",
    look: ui.FIRE_LOOKS.FIRE_STATE_SUCCEEDED,
    title: h("h2", {}, "Nothing needs attention"),
    detail: "No job is failing or overdue, and every handler has a worker.",
  });
  return h("section", { class: "card" }, h("ul", {}, calm), cuts);
}

/** @type {[key: "succeeded" | "skipped" | "missed" | "failed", tone: ui.Tone][]} */
const OUTCOMES = [
  ["succeeded", "good"],
  ["skipped", "quiet"],
  ["missed", "warn"],
  ["failed", "bad"],
];

/** @param {v1.PeriodJson[]} periods */
function hedge(periods) {
  if (periods.some(({ precision }) => precision === "PRECISION_AT_LEAST")) return "at least ";
  return periods.some(({ precision }) => precision === "PRECISION_ESTIMATED") ? "about " : "";
}

/** @param {v1.GetOverviewResponseJson} overview */
function charts({ periods = [], periodLength }) {
  const length = time.span(periodLength);
  const start = time.instant(periods[0]?.startTime);
  const scale = new Scale(start, start + periods.length * length);
  /** @type {(period: v1.PeriodJson, lines: string[]) => {tip: string, link: string}} */
  const about = ({ startTime }, lines) => ({
    tip: [`${time.dateAndTime(time.instant(startTime))}, ${time.inUnits(length)}`, ...lines].join(
      "\n",
    ),
    link: href("runs", { from: startTime, to: time.toTimestamp(time.instant(startTime) + length) }),
  });
  /** @type {(some: v1.PeriodJson[], key: typeof OUTCOMES[number][0]) => string} */
  const total = (some, key) =>
    `${ui.number(some.reduce((sum, period) => sum + Number(period[key] ?? 0), 0))} ${key}`;
  const fires = barChart({
    label: "Fires in each period",
    scale,
    show: (count) => count.toLocaleString("en-US", { notation: "compact" }),
    bars: periods.map((period) => ({
      parts: OUTCOMES.map(([key, tone]) => [tone, Number(period[key] ?? 0)]),
      rough: period.precision !== "PRECISION_EXACT",
      ...about(
        period,
        OUTCOMES.filter(([key]) => period[key]).map(
          ([key]) => hedge([period]) + total([period], key),
        ),
      ),
    })),
  });
  const lateness = barChart({
    label: "Lateness in each period",
    scale,
    show: time.roughly,
    bars: periods.map((period) => {
      const [median, worst] = [time.span(period.medianLateness), time.span(period.maxLateness)];
      const lines = [`median ${time.roughly(median)}`, `worst ${time.roughly(worst)}`];
      return {
        parts: [
          ["busy", median],
          ["busy pale", worst - median],
        ],
        rough: period.latenessSampled ?? false,
        ...about(period, period.maxLateness ? lines : []),
      };
    }),
  });
  const worst = Math.max(...periods.map(({ maxLateness }) => time.span(maxLateness)));
  const rough = hedge(periods);
  return h(
    "div",
    { class: "pair" },
    ui.card(
      "Fires",
      legend(OUTCOMES.map(([key, tone]) => [tone, total(periods, key)])),
      fires,
      rough &&
        ui.footnote(`Outlined bars had too many runs to count, so totals are ${rough}these.`),
    ),
    ui.card(
      "Lateness",
      legend([
        ["busy", "median"],
        ["busy pale", `worst${worst ? `, up to ${time.roughly(worst)}` : ""}`],
      ]),
      lateness,
      rough && ui.footnote("Outlined bars are sampled from the earliest runs of their period."),
    ),
  );
}

/** @param {v1.ListNodesResponseJson} answer */
function nodesCard({ nodes = [] }) {
  const alive = { ...ui.FIRE_LOOKS.FIRE_STATE_SUCCEEDED, label: "Up" };
  const rows = nodes.map((node) => [
    h("code", {}, node.nodeId),
    node.alive
      ? ui.badge(alive)
      : [ui.badge({ ...STUCK, label: "Silent" }), " ", ui.when(node.checkinTime)],
    ui.number(node.workers),
  ]);
  return ui.card("Nodes", null, ui.table(["Node", "State", "Workers"], rows));
}

/** @param {v1.ListWorkersResponseJson} answer */
function workersCard({ workers = [], nextPageToken }) {
  const rows = workers.map(({ workerId, handlers = [], busySlots = 0, slots = 0 }) => [
    h("code", {}, workerId),
    handlers.slice(0, 5).join(", ") +
      (handlers.length > 5 ? ` and ${handlers.length - 5} more` : ""),
    h("span", { class: "whole" }, ui.meter(busySlots, slots)),
  ]);
  const command = h("code", {}, "detent worker --handler NAME -- COMMAND");
  return ui.card(
    "Workers",
    null,
    rows.length
      ? ui.table(["Worker", "Handlers", "Busy slots"], rows)
      : ui.empty("No worker is connected", ["Start one with ", command]),
    nextPageToken && ui.footnote(`Only the first ${rows.length} workers are shown.`),
  );
}

/** @type {Page} */
export async function overviewPage({ span = "1h" }) {
  const [overview, nodes, workers] = await Promise.all([
    call("GetOverview", { span: time.toDuration(time.parseSpan(span)) }),
    call("ListNodes", {}),
    call("ListWorkers", { pageSize: 20 }),
  ]);
  time.setClock(overview.readTime);
  return () => [
    ui.heading("Overview", overview.hasJobs && pauseNamespace()),
    attention(overview),
    h(
      "div",
      { class: "heading" },
      h("h2", {}, "Activity"),
      ui.choices("Span", "span", SPANS, span),
    ),
    charts(overview),
    h("div", { class: "pair" }, nodesCard(nodes), workersCard(workers)),
  ];
}
