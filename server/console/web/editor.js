// Creates and edits jobs and triggers. What a form does not show is sent back as it was read.

/** @import * as v1 from "detent/v1" */
/** @import { Field } from "./forms.js" */
/** @typedef {{name?: string, group?: string}} Key */
import { call } from "./api.js";
import { h } from "./dom.js";
import * as forms from "./forms.js";
import { jobHref } from "./route.js";
import { dateAndTime, instant, relative, zone } from "./time.js";
import { icon, keyOf, muted, named } from "./widgets.js";

/** @type {Record<v1.OverlapJson, string>} */
export const OVERLAPS = {
  OVERLAP_UNSPECIFIED: "Run both",
  OVERLAP_ALLOW: "Run both",
  OVERLAP_QUEUE: "Wait for the other run",
  OVERLAP_SKIP: "Skip the new time",
  OVERLAP_REPLACE: "Cancel the other run",
};

/** @type {Record<Exclude<v1.MisfireJson, "MISFIRE_UNSPECIFIED">, string>} */
const MISFIRES = {
  MISFIRE_FIRE_LATEST: "Run the latest missed time",
  MISFIRE_FIRE_ALL: "Run every missed time",
  MISFIRE_SKIP: "Run none of them",
  MISFIRE_FIRE_NOW: "Run once, as of now",
  MISFIRE_RESTART_KEEP_COUNT: "Start again, with all repeats left",
  MISFIRE_RESTART_REDUCE_COUNT: "Start again, less the missed repeats",
  MISFIRE_SKIP_KEEP_COUNT: "Run none, and do not count them",
  MISFIRE_QUARTZ_SMART: "As Quartz's smart policy",
};

const CLOCK_UNITS = { UNIT_SECOND: "seconds", UNIT_MINUTE: "minutes", UNIT_HOUR: "hours" };
const UNITS = {
  ...CLOCK_UNITS,
  UNIT_DAY: "days",
  UNIT_WEEK: "weeks",
  UNIT_MONTH: "months",
  UNIT_YEAR: "years",
};
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/** @param {{timeZone?: string} | undefined} schedule */
const zoneField = (schedule) =>
  forms.textField("Time zone", schedule ? schedule.timeZone : zone, { list: "zones" });

/** @param {{repeatCount?: number} | undefined} schedule */
const repeatsField = (schedule) =>
  forms.numberField("Repeats after the first", schedule?.repeatCount, { placeholder: "Forever" });

/** @typedef {(stored: v1.TriggerJson) => Field<v1.TriggerJson>} ScheduleFields */

/** @type {ScheduleFields} */
function cronFields({ cron }) {
  const expression = forms.textField("Cron expression", cron?.expression ?? "0 9 * * MON-FRI", {
    class: "code",
  });
  const timeZone = zoneField(cron);
  return {
    element: forms.row(expression, timeZone),
    value: () => ({ cron: { expression: expression.value(), timeZone: timeZone.value() } }),
  };
}

/** @type {ScheduleFields} */
function simpleFields({ simple }) {
  const interval = forms.durationField("Every", simple ? simple.interval : "300s");
  const repeats = repeatsField(simple);
  return {
    element: forms.row(interval, repeats),
    value: () => ({ simple: { interval: interval.value(), repeatCount: repeats.value() } }),
  };
}

/** @type {ScheduleFields} */
function onceFields({ at }) {
  const time = forms.instantField("At", at);
  const value = () => {
    if (!time.value()) throw new Error("Choose a date and time.");
    return { at: time.value(), startTime: undefined, endTime: undefined };
  };
  return { element: time.element, value };
}

/** @type {ScheduleFields} */
function calendarFields({ calendarInterval: stored }) {
  const interval = forms.numberField("Every", stored?.interval ?? 1);
  const unit = forms.selectField("Unit", UNITS, stored?.unit ?? "UNIT_MONTH");
  const timeZone = zoneField(stored);
  const value = () => ({
    calendarInterval: {
      ...stored,
      interval: interval.value(),
      unit: unit.value(),
      timeZone: timeZone.value(),
    },
  });
  return { element: forms.row(interval, unit, timeZone), value };
}

/** @type {ScheduleFields} */
function dailyFields({ dailyTimeInterval: stored }) {
  const interval = forms.numberField("Every", stored?.interval ?? 15);
  const unit = forms.selectField("Unit", CLOCK_UNITS, stored?.unit ?? "UNIT_MINUTE");
  const timeZone = zoneField(stored);
  const asTime = { type: "time", step: 1 };
  const opening = forms.textField("From", stored ? stored.startTimeOfDay : "09:00:00", asTime);
  const closing = forms.textField("Until", stored ? stored.endTimeOfDay : "17:00:00", asTime);
  const repeats = repeatsField(stored);
  const days = WEEKDAYS.map((day) =>
    forms.checkField(day, stored?.daysOfWeek?.includes(day.toUpperCase()) ?? true),
  );
  const value = () => {
    const chosen = WEEKDAYS.filter((_, index) => days[index]?.value());
    if (chosen.length === 0) throw new Error("Choose at least one day.");
    const dailyTimeInterval = {
      interval: interval.value(),
      unit: unit.value(),
      timeZone: timeZone.value(),
      startTimeOfDay: opening.value(),
      endTimeOfDay: closing.value(),
      repeatCount: repeats.value(),
      daysOfWeek: chosen.map((day) => day.toUpperCase()),
    };
    return { dailyTimeInterval };
  };
  const element = h(
    "div",
    {},
    forms.row(interval, unit, timeZone),
    forms.row(opening, closing, repeats),
    h("div", { class: "tools" }, ...days.map((day) => day.element)),
  );
  return { element, value };
}

const KINDS = {
  cron: "Cron",
  simple: "Fixed interval",
  at: "Once",
  calendarInterval: "Days, weeks or months",
  dailyTimeInterval: "Within daily hours",
};

/** @type {Record<keyof typeof KINDS, ScheduleFields>} */
const FIELDS_OF_KIND = {
  cron: cronFields,
  simple: simpleFields,
  at: onceFields,
  calendarInterval: calendarFields,
  dailyTimeInterval: dailyFields,
};

/** @param {v1.PreviewScheduleResponseJson} preview */
function describePreview({ scheduleText, fireTimes = [], notes = [], clockChanges = [], dialect }) {
  const times = fireTimes.map(instant);
  const read = dialect && ` Read as ${dialect === "CRON_DIALECT_UNIX" ? "Unix" : "Quartz"} cron.`;
  return [
    h("strong", {}, scheduleText),
    h("p", { class: "muted" }, times.length ? `Next times in ${zone}.` : "It never fires.", read),
    h("ol", {}, ...times.map((time) => h("li", {}, dateAndTime(time), muted(relative(time))))),
    [...notes, ...clockChanges.map(({ text }) => text)].map((note) =>
      h("p", { class: "caution" }, note),
    ),
  ];
}

/**
 * @param {v1.TriggerJson} stored
 * @returns {Field<v1.TriggerJson>}
 */
function triggerFields(stored) {
  const kinds = /** @type {(keyof typeof KINDS)[]} */ (Object.keys(KINDS));
  const kind = forms.selectField("Schedule", KINDS, kinds.find((one) => stored[one]) ?? "cron");
  let schedule = FIELDS_OF_KIND[kind.value()](stored);
  kind.element.oninput = () => {
    const replaced = schedule;
    schedule = FIELDS_OF_KIND[kind.value()](stored);
    replaced.element.replaceWith(schedule.element);
  };
  // A one-off's start is its time, which would hold a repeating schedule back.
  const start = forms.instantField("Start", stored.at ? undefined : stored.startTime);
  const end = forms.instantField("End", stored.endTime);
  const calendar = forms.textField("Except calendar", stored.calendarName);
  const misfire = forms.selectField(
    "When too late",
    MISFIRES,
    stored.misfire ?? "MISFIRE_FIRE_LATEST",
  );
  const jitter = forms.durationField("Jitter", stored.jitter);
  const data = forms.dataField("Trigger's data", stored.data);
  const value = () => ({
    description: stored.description,
    priority: stored.priority,
    misfireThreshold: stored.misfireThreshold,
    startTime: start.value(),
    endTime: end.value(),
    calendarName: calendar.value(),
    misfire: misfire.value(),
    jitter: jitter.value(),
    data: data.value(),
    ...schedule.value(),
  });
  const more = [forms.row(start, end), forms.row(calendar, misfire, jitter), data.element];
  const zones = Intl.supportedValuesOf("timeZone").map((name) => h("option", { value: name }));
  const element = h(
    "div",
    {},
    kind.element,
    schedule.element,
    h("datalist", { id: "zones" }, zones),
  );
  element.append(
    forms.livePreview(element, async () =>
      describePreview(await call("PreviewSchedule", { trigger: value(), count: 5 })),
    ),
    forms.folded("Start, end, calendar and lateness", more),
  );
  return { element, value };
}

/**
 * @param {v1.JobJson} stored
 * @returns {Field<v1.JobJson> & {rules: HTMLElement}}
 */
function jobFields(stored) {
  const handler = forms.textField("Handler", stored.handler, { required: true });
  const description = forms.textField("Description", stored.description);
  const { OVERLAP_UNSPECIFIED: _, ...overlaps } = OVERLAPS;
  const overlap = forms.selectField(
    "If a run is still going",
    overlaps,
    stored.overlap ?? "OVERLAP_ALLOW",
  );
  const retries = forms.numberField("Retries", stored.retry?.maxRetries, { placeholder: "0" });
  const timeout = forms.durationField("Timeout", stored.timeout, { placeholder: "None" });
  const cap = forms.numberField("Most runs at once", stored.maxConcurrentRuns, {
    placeholder: "Any",
  });
  const failures = forms.numberField("Pause after failures", stored.pauseAfterFailures, {
    placeholder: "Never",
  });
  const atMostOnce = forms.checkField("Do not run again when a worker is lost", stored.atMostOnce);
  const durable = forms.checkField("Keep the job when it has no trigger left", stored.durable);
  const data = forms.dataField("Data", stored.data);
  const value = () => ({
    ...stored,
    handler: handler.value(),
    description: description.value(),
    overlap: overlap.value(),
    retry: retries.value() ? { ...stored.retry, maxRetries: retries.value() } : undefined,
    timeout: timeout.value(),
    maxConcurrentRuns: cap.value(),
    pauseAfterFailures: failures.value(),
    atMostOnce: atMostOnce.value(),
    durable: durable.value(),
    data: data.value(),
  });
  const rules = h(
    "div",
    {},
    forms.row(overlap, cap),
    forms.row(retries, timeout, failures),
    [atMostOnce, durable, data].map((one) => one.element),
  );
  return { element: forms.row(handler, description), rules, value };
}

export const createJob = () =>
  forms.action(
    "ScheduleJob",
    [icon("plus"), "New job"],
    () => {
      const name = forms.textField("Name", "", { required: true });
      const group = forms.textField("Group", "", { placeholder: "DEFAULT" });
      const job = jobFields({});
      const trigger = triggerFields({});
      const key = () => ({ name: name.value(), group: group.value() });
      const rules = forms.folded("Overlap, retries and data", job.rules);
      return {
        title: "New job",
        content: [forms.row(name, group), job.element, trigger.element, rules],
        verb: "Create job",
        request: () => ({ job: { ...job.value(), ...key() }, triggers: [trigger.value()] }),
        done: ({ change }) => {
          location.assign(jobHref(key()));
          return change === "CHANGE_CREATED" ? "Created the job." : "The job was there already.";
        },
      };
    },
    { class: "primary" },
  );

/** @param {Key} key */
export const editJob = (key) =>
  forms.action("AddJob", "Edit", async () => {
    const job = jobFields(await call("GetJob", keyOf(key)));
    return {
      title: ["Edit ", named(key)],
      content: [job.element, job.rules],
      verb: "Save",
      request: () => ({ job: job.value(), replace: true }),
      done: () => "Saved.",
    };
  });

/** @param {Key} key */
export const editTrigger = (key) =>
  forms.action("RescheduleTrigger", "Edit schedule", async () => {
    const trigger = triggerFields(await call("GetTrigger", keyOf(key)));
    return {
      title: ["Edit trigger ", named(key)],
      content: trigger.element,
      verb: "Save",
      request: () => ({ ...keyOf(key), trigger: trigger.value() }),
      done: () => "Saved.",
    };
  });

/** @param {Key} job */
export const addTrigger = ({ name: jobName, group: jobGroup }) =>
  forms.action("AddTrigger", [icon("plus"), "Add"], () => {
    const name = forms.textField("Trigger's name", "", { required: true });
    const trigger = triggerFields({});
    return {
      title: ["Add a trigger to ", named({ name: jobName, group: jobGroup })],
      content: [name.element, trigger.element],
      verb: "Add trigger",
      request: () => ({
        trigger: { ...trigger.value(), name: name.value(), group: jobGroup, jobName, jobGroup },
      }),
      done: () => "Added the trigger.",
    };
  });
