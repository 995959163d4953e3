// Bars and timelines. Places are percentages, so that nothing depends on the window's width.

/** @import * as v1 from "detent/v1" */
/** @import { Child } from "./dom.js" */
/** @import { Tone } from "./widgets.js" */
import { h, svg } from "./dom.js";
import { href } from "./route.js";
import * as time from "./time.js";
import { counted, fireLook } from "./widgets.js";

const { DAY, HOUR, MINUTE } = time;
const TICK_STEPS = [1, 5, 15, 30, 60, 120, 240, 360, 720, 1440, 2880, 10080].map((n) => n * MINUTE);

/** @param {number} share */
const percent = (share) => `${(share * 100).toFixed(2)}%`;

/** A stretch of time, laid over the width of a chart. */
export class Scale {
  /**
   * @param {number} start
   * @param {number} end
   */
  constructor(start, end) {
    this.start = start;
    this.length = end - start;
    const step = TICK_STEPS.find((step) => this.length / step <= 7) ?? 14 * DAY;
    const lag = (step - (time.wall(start) % step)) % step;
    const count = Math.ceil((this.length - lag) / step);
    this.ticks = Array.from({ length: count }, (_, index) => start + lag + index * step);
    this.inDays = step >= DAY;
  }

  /** @param {number} instant */
  share(instant) {
    return Math.min(1, Math.max(0, (instant - this.start) / this.length));
  }

  /** @type {(instant: number, kind: string) => SVGElement} */
  line(instant, kind) {
    const x = percent(this.share(instant));
    return svg("line", { class: kind, x1: x, x2: x, y1: 0, y2: "100%" });
  }

  /** @param {number} [now] Is marked, if it is in view. */
  axis(now = Number.NEGATIVE_INFINITY) {
    const present = this.share(now);
    const labels = this.ticks.filter((tick) =>
      [0, 1, present].every(
        (taken) => Math.abs(this.share(tick) - taken) > (taken % 1 ? 0.1 : 0.04),
      ),
    );
    return svg(
      "svg",
      { class: "axis", "aria-hidden": "true" },
      present % 1 > 0 && svg("text", { class: "now", x: percent(present), y: 14 }, "now"),
      labels.map((tick) => {
        const clock = time.clock(tick).slice(0, 5);
        // A clock change may have moved a tick an hour off midnight.
        const text = this.inDays || clock === "00:00" ? time.date(tick + HOUR).slice(4) : clock;
        return svg("text", { x: percent(this.share(tick)), y: 14 }, text);
      }),
    );
  }
}

/** @param {[kind: string, label: Child][]} entries */
export const legend = (entries) =>
  h(
    "ul",
    { class: "legend" },
    entries.map(([kind, label]) => h("li", {}, h("span", { class: `swatch ${kind}` }), label)),
  );

/** @typedef {{parts: [kind: string, size: number][], tip: string, link: string, rough: boolean}} Bar */

/**
 * @param {{label: string, scale: Scale, bars: Bar[], show: (size: number) => string}} chart
 */
export function barChart({ label, scale, bars, show }) {
  const tallest = Math.max(...bars.map(({ parts }) => parts.reduce((sum, [, n]) => sum + n, 0)), 2);
  const power = 10 ** Math.floor(Math.log10(tallest));
  const top = power * ([1, 2, 4, 6, 8].find((factor) => factor * power >= tallest) ?? 10);
  const columns = bars.map(({ parts, tip, link, rough }, index) => {
    const x = percent((index + 0.12) / bars.length);
    const width = percent(0.76 / bars.length);
    let floor = 1;
    const stack = parts
      .filter(([, size]) => size > 0)
      .map(([kind, size]) => {
        // One failure among a thousand successes still shows.
        const height = Math.max(size / top, 0.02);
        floor -= height;
        return svg("rect", { class: kind, x, width, y: percent(floor), height: percent(height) });
      });
    return svg(
      "a",
      { href: link, tabindex: -1, tip: () => tip, class: rough && "rough" },
      svg("rect", { class: "reach", x, width, height: "100%" }),
      stack,
    );
  });
  const rules = ["0", "50%", "100%"].map((y) =>
    svg("line", { class: "rule", x2: "100%", y1: y, y2: y }),
  );
  return h(
    "div",
    { class: "bar-chart" },
    h("div", { class: "levels" }, ...[top, top / 2, 0].map((n) => h("span", {}, n && show(n)))),
    svg("svg", { class: "plot", role: "img", "aria-label": label }, rules, columns),
    scale.axis(),
  );
}

/** @param {v1.MarkJson} mark */
function describeMark(mark) {
  const { label } = fireLook(mark);
  const scheduled = time.dateAndTime(time.instant(mark.scheduledTime));
  if (mark.count) return `${label}: ${counted(mark.count, "time")}\nfrom ${scheduled}`;
  const took = time.instant(mark.endTime) - time.instant(mark.startTime);
  return `${label}${took >= 0 ? ` after ${time.roughly(took)}` : ""}\n${scheduled}`;
}

/** @param {v1.MarkJson} mark */
const markLink = (mark) => ({
  href: href("runs", { fire: mark.fireId }),
  tabindex: -1,
  tip: () => describeMark(mark),
});

/**
 * A job's latest runs, oldest first.
 * @param {v1.MarkJson[]} marks
 */
export const runStrip = (marks = []) =>
  h(
    "span",
    {
      class: "strip",
      role: "img",
      "aria-label": `Latest runs: ${marks.map((mark) => fireLook(mark).label).join(", ") || "none"}`,
    },
    marks.toReversed().map((mark) => h("a", { ...markLink(mark), class: fireLook(mark).tone })),
  );

// What went wrong is drawn last and tallest, so that it shows without its colour.
/** @type {Record<Tone, {order: number, height: number}>} */
const MARK_SHAPES = {
  quiet: { order: 0, height: 6 },
  held: { order: 0, height: 6 },
  good: { order: 1, height: 12 },
  warn: { order: 2, height: 6 },
  busy: { order: 3, height: 16 },
  bad: { order: 4, height: 22 },
};
const TRACK_HEIGHT = 36;

/**
 * One job's line of a timeline.
 * @param {v1.TimelineRowJson} row
 * @param {Scale} scale
 */
export function track({ job = {}, marks = [], comingTimes = [] }, scale) {
  const now = time.now();
  /** @type {(kind: string, from: number, to: number, height: number) => SVGElement} */
  const block = (kind, from, to, height) =>
    svg("rect", {
      class: kind,
      x: percent(scale.share(from)),
      width: percent(Math.max(scale.share(to) - scale.share(from), 0.004)),
      y: (TRACK_HEIGHT - height) / 2,
      height,
      rx: 1.5,
    });
  /** @param {v1.MarkJson} mark */
  const shape = (mark) => MARK_SHAPES[fireLook(mark).tone];
  const past = marks
    .toSorted((a, b) => shape(a).order - shape(b).order)
    .map((mark) => {
      const from = time.instant(mark.scheduledTime);
      const took = (time.instant(mark.endTime) || now) - time.instant(mark.startTime);
      const to = mark.count ? time.instant(mark.endTime) : from + (took || 0);
      return svg("a", markLink(mark), block(fireLook(mark).tone, from, to, shape(mark).height));
    });
  const coming = comingTimes.map(time.instant).map((at) =>
    svg("circle", {
      class: "coming",
      cx: percent(scale.share(at)),
      cy: "50%",
      r: comingTimes.length > 24 ? 1.2 : 2.8,
      tip: () => `Coming ${time.relative(at)}\n${time.dateAndTime(at)}`,
    }),
  );
  /** @type {(kind: string, from: number, to: number, tip: string) => SVGElement} */
  const band = (kind, from, to, tip) =>
    svg("g", { tip: () => tip }, block(`band ${kind}`, from, to, TRACK_HEIGHT - 8));
  const due = time.instant(job.nextFireTime);
  const end = scale.start + scale.length;
  const pausedAt = time.instant(job.pause?.pauseTime) || scale.start;
  const label = `${counted(marks.length, "past mark")}, ${counted(coming.length, "coming time")}`;
  return svg(
    "svg",
    { class: "track", role: "img", "aria-label": label },
    svg("rect", { class: "future", x: percent(scale.share(now)), width: "100%", height: "100%" }),
    scale.ticks.map((tick) => scale.line(tick, "rule")),
    job.pause && pausedAt < end && band("held", pausedAt, end, `Paused ${job.pause.reason ?? ""}`),
    job.status === "JOB_STATUS_STUCK" &&
      due < Math.min(now, end) &&
      now > scale.start &&
      band("warn", due, now, `Overdue: ${job.statusReason}`),
    job.pause &&
      now < end &&
      svg("text", { class: "held", x: percent(scale.share(now)), dx: 10, y: 22 }, job.pause.reason),
    past,
    coming,
    now > scale.start && now < end && scale.line(now, "now"),
  );
}

/** @param {v1.GetTimelineResponseJson} timeline */
export const scaleOf = ({ startTime, endTime }) =>
  new Scale(time.instant(startTime), time.instant(endTime));

export const trackLegend = () =>
  legend([
    ["good", "Succeeded"],
    ["bad", "Failed"],
    ["busy", "Running"],
    ["warn low", "Missed"],
    ["quiet low", "Skipped"],
    ["coming", "Coming"],
    ["band warn", "Overdue"],
    ["band held", "Paused"],
  ]);
