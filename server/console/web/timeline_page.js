/** @import { Page } from "./main.js" */
import { call } from "./api.js";
import { scaleOf, track, trackLegend } from "./charts.js";
import { h } from "./dom.js";
import { firstJobAdvice } from "./jobs_page.js";
import { hrefWith } from "./route.js";
import * as time from "./time.js";
import * as ui from "./widgets.js";

export const TIMELINE_SPANS = {
  "15m": "±15m",
  "1h": "±1h",
  "3h": "±3h",
  "12h": "±12h",
  "3d": "±3d",
};

/** @type {Page} */
export async function timelinePage({ span = "3h", at, q, group }) {
  const reach = time.parseSpan(span);
  const timeline = await call("GetTimeline", {
    span: time.toDuration(reach),
    centerTime: at,
    query: q,
    jobGroup: group,
  });
  time.setClock(timeline.readTime);
  const { rows = [], moreRows, step } = timeline;
  const scale = scaleOf(timeline);
  /** @type {(side: "left" | "right", label: string, by: number) => HTMLElement} */
  const shift = (side, label, by) => {
    const link = hrefWith({ at: time.toTimestamp(scale.start + reach + by) });
    return h("a", { href: link, "aria-label": label }, ui.icon(side));
  };
  const lines = rows.map(({ job = {}, ...row }) =>
    h(
      "li",
      { "data-key": JSON.stringify(ui.keyOf(job)) },
      h("div", { class: "label" }, ui.emblem(ui.jobLook(job)), ui.jobLink(job)),
      track({ job, ...row }, scale),
    ),
  );
  const ruler = h(
    "li",
    { class: "ruler" },
    ui.muted(time.date(scale.start + reach)),
    scale.axis(time.now()),
  );
  const nothing = () => (q || group ? ui.empty("No job matches") : firstJobAdvice());
  return () => [
    ui.heading(
      "Timeline",
      h(
        "nav",
        { class: "choices", "aria-label": "Move" },
        shift("left", "Earlier", -reach),
        h("a", { href: hrefWith({ at: undefined }), "aria-current": !at && "true" }, "Now"),
        shift("right", "Later", reach),
      ),
      ui.choices("Span", "span", TIMELINE_SPANS, span),
    ),
    h(
      "div",
      { class: "filters" },
      ui.filterInput("q", "Search jobs"),
      ui.filterInput("group", "Group"),
      trackLegend(),
    ),
    h(
      "section",
      { class: "card" },
      lines.length ? h("ul", { class: "timeline" }, ruler, lines) : nothing(),
      lines.length > 0 &&
        ui.footnote(
          moreRows && `Not every job is shown; search for others. `,
          `Each ${time.inUnits(time.span(step))} shows at most one run of each outcome.`,
        ),
    ),
  ];
}
