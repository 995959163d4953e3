// The buttons that run, pause, resume and delete. Each is left out if the caller may not use it.

/** @import * as v1 from "detent/v1" */
/** @import { Child } from "./dom.js" */
/** @typedef {{name?: string, group?: string}} Key */
import { call } from "./api.js";
import { h } from "./dom.js";
import * as forms from "./forms.js";
import { href, namespace } from "./route.js";
import { DAY, dateAndTime, instant, MINUTE, now, toTimestamp } from "./time.js";
import { counted, icon, jobOf, keyOf, named, number } from "./widgets.js";

/** @param {Child[]} text */
const says = (...text) => h("p", {}, ...text);

/** @param {Key} job */
export const runNow = (job) =>
  forms.action("TriggerJob", [icon("play"), "Run now"], () => {
    const data = forms.dataField("Data for this run only");
    return {
      title: ["Run ", named(job), " now"],
      content: [says("This is an extra run, also if the job is paused."), data.element],
      verb: "Run now",
      request: () => ({ ...keyOf(job), data: data.value() }),
      done: () => "The run is queued.",
    };
  });

/**
 * @param {"PauseJob" | "PauseTrigger" | "PauseNamespace"} method
 * @param {Child} label
 * @param {Child} subject
 * @param {Key} key
 */
const pause = (method, label, subject, key) =>
  forms.action(method, label, () => {
    const reason = forms.textField("Reason", "", { placeholder: "For whoever finds it paused" });
    return {
      title: ["Pause ", subject],
      content: [says("Runs that are under way will finish."), reason.element],
      verb: "Pause",
      request: () => ({ ...key, reason: reason.value() }),
      done: () => "Paused.",
    };
  });

/** @param {Key} job */
export const pauseJob = (job) =>
  pause("PauseJob", [icon("pause"), "Pause"], named(job), keyOf(job));

/** @param {Key} trigger */
export const pauseTrigger = (trigger) =>
  pause("PauseTrigger", "Pause trigger", ["trigger ", named(trigger)], keyOf(trigger));

export const pauseNamespace = () =>
  pause("PauseNamespace", [icon("pause"), "Pause all"], `every job in ${namespace()}`, {});

/**
 * @param {"ResumeJob" | "ResumeTrigger" | "ResumeGroup" | "ResumeNamespace"} method
 * @param {Child} label
 * @param {Child} subject
 * @param {Key & {ofJobs?: boolean}} key
 */
const resumeWith = (method, label, subject, key) =>
  forms.action(method, label, () => {
    const missed = forms.selectField(
      "Times inside the pause",
      {
        PAUSED_TIMES_SKIP: "Skip them",
        PAUSED_TIMES_ONCE: "Run the latest",
        PAUSED_TIMES_ALL: "Run them all, in order",
      },
      /** @type {v1.PausedTimesJson} */ ("PAUSED_TIMES_SKIP"),
    );
    const spread = forms.durationField("Spread the catching up over", undefined, {
      placeholder: "5m",
    });
    return {
      title: ["Resume ", subject],
      content: forms.row(missed, spread),
      verb: "Resume",
      request: () => ({ ...key, missed: missed.value(), spread: spread.value() }),
      done: () => "Resumed.",
    };
  });

/**
 * Lifts one layer of pause.
 * @param {v1.PauseJson} layer
 * @param {Key} paused The job or trigger, if the layer is its own.
 */
export function resume({ scope, group }, paused = {}) {
  if (scope === "PAUSE_SCOPE_JOB") {
    return resumeWith("ResumeJob", [icon("play"), "Resume"], named(paused), keyOf(paused));
  }
  if (scope === "PAUSE_SCOPE_TRIGGER") {
    return resumeWith(
      "ResumeTrigger",
      "Resume trigger",
      ["trigger ", named(paused)],
      keyOf(paused),
    );
  }
  if (scope === "PAUSE_SCOPE_NAMESPACE") {
    return resumeWith("ResumeNamespace", "Resume all", `namespace ${namespace()}`, {});
  }
  const ofJobs = scope === "PAUSE_SCOPE_JOB_GROUP";
  return resumeWith("ResumeGroup", "Resume group", `group ${group}`, { group, ofJobs });
}

/** @param {Key} job */
export const deleteJob = (job) =>
  forms.action(
    "DeleteJob",
    "Delete",
    () => ({
      title: ["Delete ", named(job), "?"],
      content: says(
        "Its triggers, listeners and pending runs go with it, and cannot be brought back. ",
        "Runs that are under way finish, and the history stays.",
      ),
      verb: "Delete job",
      destructive: true,
      request: () => keyOf(job),
      done: () => {
        location.assign(href("jobs"));
        return `Deleted ${job.name}.`;
      },
    }),
    { class: "risky" },
  );

/** @param {Key} trigger */
export const removeTrigger = (trigger) =>
  forms.action("UnscheduleTrigger", "Remove", () => ({
    title: ["Remove trigger ", named(trigger), "?"],
    content: says("If it is the last trigger, its job is deleted too, unless the job is durable."),
    verb: "Remove trigger",
    destructive: true,
    request: () => keyOf(trigger),
    done: ({ jobDeleted }) => {
      if (jobDeleted) location.assign(href("jobs"));
      return jobDeleted ? "Removed the trigger and its job." : "Removed the trigger.";
    },
  }));

/** @param {Key} trigger */
export const resetTrigger = (trigger) =>
  forms.action("ResetTrigger", "Reset", () => ({
    title: ["Reset trigger ", named(trigger)],
    content: says("It will fire again. Its misfire rule decides about the times that it missed."),
    verb: "Reset",
    request: () => keyOf(trigger),
    done: () => "The trigger is reset.",
  }));

/** @param {v1.FireRecordJson} fire */
const theRun = (fire) => [
  "The run of ",
  h("strong", {}, named(jobOf(fire))),
  ` for ${dateAndTime(instant(fire.scheduledTime))}`,
];

/** @param {v1.FireRecordJson} fire */
export const cancelFire = (fire) =>
  forms.action("CancelFire", "Cancel run", () => {
    const reason = forms.textField("Reason");
    return {
      title: "Cancel this run?",
      content: [says(theRun(fire), " ends, and its worker is told to stop."), reason.element],
      verb: "Cancel run",
      destructive: true,
      request: () => ({ fireId: fire.fireId, reason: reason.value() }),
      done: () => "The run is cancelled.",
    };
  });

/** @param {v1.FireRecordJson} fire */
export const retryFire = (fire) =>
  forms.action("RetryFire", "Retry", () => ({
    title: "Retry this run?",
    content: says(theRun(fire), " gets another attempt now, with its original data."),
    verb: "Retry",
    request: () => ({ fireId: fire.fireId }),
    done: ({ attempt }) => `Attempt ${attempt} is queued.`,
  }));

/** @param {v1.BackfillResponseJson} plan */
function describePlan({ backfill: { total = 0, skipped = 0 } = {}, times = [] }) {
  const coming = times.filter(({ state }) => state !== "BACKFILL_TIME_STATE_SKIPPED").slice(0, 5);
  const left = total - skipped - coming.length;
  return [
    h("strong", {}, `${counted(total - skipped, "run")} to make`),
    skipped > 0 && says(`${counted(skipped, "time")} will be skipped as done or in hand.`),
    h("ol", {}, ...coming.map((one) => h("li", {}, dateAndTime(instant(one.scheduledTime))))),
    left > 0 && says(`and ${number(left)} more`),
  ];
}

/** @param {Key} job */
export const backfill = (job) =>
  forms.action("Backfill", "Backfill", () => {
    const end = Math.floor(now() / MINUTE) * MINUTE;
    const from = forms.instantField("From", toTimestamp(end - DAY), { required: true });
    const to = forms.instantField("Up to", toTimestamp(end));
    const parallelism = forms.numberField("Runs at once", 1, { min: 1 });
    const rerun = forms.checkField("Also run the times that succeeded");
    const stop = forms.checkField("Stop at the first failure");
    const request = () => ({
      ...keyOf(job),
      startTime: from.value(),
      endTime: to.value(),
      parallelism: parallelism.value(),
      rerunSucceeded: rerun.value(),
      stopOnFailure: stop.value(),
    });
    const fields = h(
      "div",
      {},
      forms.row(from, to),
      parallelism.element,
      rerun.element,
      stop.element,
    );
    const preview = forms.livePreview(fields, async () =>
      describePlan(await call("Backfill", { ...request(), dryRun: true })),
    );
    return {
      title: ["Backfill ", named(job)],
      content: [says("Runs the job for its times in a past period, in order."), fields, preview],
      verb: "Start backfill",
      request,
      done: () => "The backfill has started.",
    };
  });

/** @param {v1.BackfillRecordJson} record */
export const cancelBackfill = ({ backfillId }) =>
  forms.action("CancelBackfill", "Stop", () => ({
    title: "Stop this backfill?",
    content: says("It starts no further run. Those that are under way finish."),
    verb: "Stop backfill",
    destructive: true,
    request: () => ({ backfillId }),
    done: () => "The backfill is stopped.",
  }));
