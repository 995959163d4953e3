// The console in Chromium, against a real node. Each test has a namespace of its own.

import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { eventually, launchChromium, Node, PATIENCE, TOKENS } from "./support.js";

const YEARLY = { cron: { expression: "0 0 4 1 7 ? 2090-2099" } };
const node = new Node();
let browser;
let page;
let ns;
let tests = 0;
// Script errors, breaches of the policy and requests to other hosts.
let faults = [];

const call = (method, request = {}) => node.call(method, { namespace: ns, ...request });
const schedule = (name, script, trigger = YEARLY, job = {}) =>
  call("ScheduleJob", {
    job: { name, handler: "shell", data: { script }, durable: true, ...job },
    triggers: [trigger],
  });
const justNow = (seconds = 0) => ({ at: new Date(Date.now() - seconds * 1000).toISOString() });

/** Waits for a job's records, newest first, to be in these states. */
const runsOf = (jobName, states, jobGroup) =>
  eventually(async () => {
    const { fires = [] } = await call("ListFired", { jobName, jobGroup });
    assert.deepEqual(
      fires.map(({ state }) => state.slice("FIRE_STATE_".length)),
      states,
    );
    return fires;
  });

async function open(path, params = {}) {
  await page.goto(`${node.url}/#/${path}?${new URLSearchParams({ ns, tz: "UTC", ...params })}`);
  await page.locator(`main > [data-key*='"${path}","${ns}"']`).waitFor();
}

const dialog = () => page.locator("dialog");
const field = (label) => dialog().getByLabel(label, { exact: true });
const buttonIn = (scope, name) => scope.getByRole("button", { name, exact: true }).first();
const press = (name) => buttonIn(page.locator("main"), name).click();
const see = (text, scope = page.locator("main")) =>
  scope.getByText(text).locator("visible=true").first().waitFor();

async function confirm(verb) {
  await buttonIn(dialog(), verb).click();
  await dialog().waitFor({ state: "detached" });
}

async function pick(label, option) {
  await page.getByLabel(label).focus();
  await page.getByLabel(label).selectOption(option);
}

async function signIn(token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

function test(name, body) {
  it(name, async () => {
    ns = `test-${++tests}`;
    faults = [];
    await body();
    assert.deepEqual(faults, []);
  });
}

describe("the console", () => {
  before(async () => {
    [browser] = await Promise.all([launchChromium(), node.start(node.accessFlags())]);
    page = await browser.newPage();
    page.setDefaultTimeout(PATIENCE);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
    );
    page.on("request", (request) => {
      const url = request.url();
      if (url.startsWith("http") && !url.startsWith(node.url)) faults.push(url);
    });
    await page.goto(node.url);
    await signIn(TOKENS.admin);
    await see("Overview");
  });
  after(() => Promise.all([browser.close(), node.remove()]));

  test("asks for a token, and shows a reader no action", async () => {
    ns = "shared";
    await schedule("report", "true");
    await call("TriggerJob", { name: "report" });
    await call("PauseNamespace", { reason: "audit" });
    await buttonIn(page, "Sign out").click();
    await signIn("wrong-0123456789abcdef");
    await page.locator(".sign-in [role=alert]").waitFor();
    await signIn(TOKENS.reader);
    await page.waitForURL(/ns=shared/);
    const buttons = new Set();
    for (const path of ["", "timeline", "jobs", "runs", "job"]) {
      await open(path, { name: "report" });
      await see("audit");
      for (const label of await page.locator("main button").allTextContents()) buttons.add(label);
    }
    assert.deepEqual([...buttons], ["Ask about a past time", "Show data"]);
    await page.goto(`${node.url}/#/jobs?ns=other`);
    await see("Not allowed");
    await buttonIn(page, "Sign out").click();
    await signIn(TOKENS.admin);
    await see("There are no jobs in other yet");
  });

  test("creates a job with a live preview", async () => {
    await open("");
    await press("New job");
    await field("Name").fill("billing");
    await field("Handler").fill("bill");
    await field("Cron expression").fill("61 2 * * *");
    await see(/minute/, dialog().locator(".preview .fault"));
    await buttonIn(dialog(), "Create job").click();
    await see(/minute/, dialog().getByRole("alert"));
    await field("Cron expression").fill("30 2 * * *");
    await field("Time zone").fill("Asia/Tokyo");
    await see("17:30:00", dialog().locator(".preview"));
    await dialog().getByText("Overlap, retries and data").click();
    await field("Timeout").fill("1h 30 min");
    await confirm("Create job");
    await see(/02:30.*Asia\/Tokyo/);
    assert.equal((await call("GetJob", { name: "billing" })).timeout, "5400s");
    const { cron } = await call("GetTrigger", { name: "billing" });
    assert.deepEqual(cron, { expression: "30 2 * * *", timeZone: "Asia/Tokyo" });
  });

  test("adds a trigger of every other kind, and removes one", async () => {
    await schedule("report", "true");
    await open("job", { name: "report", tz: "Europe/Berlin" });
    const kinds = [
      ["simple", "Every", "90s", (simple) => simple.interval, "90s"],
      ["at", "At (Europe/Berlin)", "2090-07-01T09:00", (at) => at, "2090-07-01T07:00:00Z"],
      ["calendarInterval", "Every", "3", (one) => `${one.interval} ${one.unit}`, "3 UNIT_MONTH"],
      ["dailyTimeInterval", "From", "08:15", (daily) => daily.startTimeOfDay, "08:15:00"],
    ];
    for (const [kind, label, typed, read, stored] of kinds) {
      await press("Add");
      await field("Trigger's name").fill(kind);
      await field("Schedule").selectOption(kind);
      await field(label).fill(typed);
      await confirm("Add trigger");
      assert.equal(read((await call("GetTrigger", { name: kind }))[kind]), stored);
    }
    await buttonIn(page.locator(".item", { hasText: "calendarInterval" }), "Remove").click();
    await confirm("Remove trigger");
    await assert.rejects(call("GetTrigger", { name: "calendarInterval" }), /NOT_FOUND/);
  });

  test("edits a job and its schedule, and keeps all that was not touched", async () => {
    const data = JSON.parse('{"lines": "\\n a\\r\\nb ", "__proto__": "x", "": "no key"}');
    const retry = { maxRetries: 2, multiplier: 3, jitter: 0 };
    const kept = { priority: 0, jitter: "1.500s", data, misfire: "MISFIRE_SKIP", description: "d" };
    await schedule("report", "", { ...YEARLY, ...kept }, { data, retry, payload: "AP8=" });
    await call("PauseJob", { name: "report" });
    const read = () =>
      Promise.all(["GetJob", "GetTrigger"].map((get) => call(get, { name: "report" })));
    const [job, trigger] = await read();
    await open("job", { name: "report" });
    await press("Edit");
    await field("Description").fill("Sums up the year");
    await confirm("Save");
    await press("Edit schedule");
    await field("Cron expression").fill("0 0 5 1 7 ? 2090-2099");
    await confirm("Save");
    const [editedJob, editedTrigger] = await read();
    assert.deepEqual(editedJob, { ...job, description: "Sums up the year" });
    assert.deepEqual(editedTrigger, {
      ...trigger,
      cron: { expression: "0 0 5 1 7 ? 2090-2099", timeZone: "UTC" },
      nextFireTime: "2090-07-01T05:00:00Z",
      scheduleText: editedTrigger.scheduleText,
    });
  });

  test("pauses with a reason, shows no coming run, and resumes", async () => {
    await schedule("report", "true", { simple: { interval: "600s" }, startTime: justNow(-600).at });
    await open("job", { name: "report" });
    await page.locator("circle.coming").first().waitFor();
    await press("Pause");
    await field("Reason").fill("the ledger is being moved");
    await confirm("Pause");
    await see("the ledger is being moved");
    await see("Nothing runs while it is paused");
    assert.equal(await page.locator("circle.coming, .times li").count(), 0);
    await press("Resume");
    await confirm("Resume");
    await page.locator(".times li").first().waitFor();
    assert.equal((await call("GetJob", { name: "report" })).pause, undefined);
  });

  test("pauses and resumes a trigger, a group and the namespace", async () => {
    await schedule("report", "true");
    await call("AddTrigger", { trigger: { name: "second", jobName: "report", ...YEARLY } });
    const paused = async () =>
      (await call("ListTriggers", { state: "TRIGGER_STATE_PAUSED" })).triggers?.length ?? 0;
    await open("");
    await press("Pause all");
    await confirm("Pause");
    await open("job", { name: "report" });
    await press("Pause trigger");
    await confirm("Pause");
    await call("PauseGroup", { group: "DEFAULT", ofJobs: true });
    for (const [label, before] of [
      ["Resume all", 2],
      ["Resume group", 2],
      ["Resume trigger", 1],
    ]) {
      assert.equal(await paused(), before, label);
      await press(label);
      await confirm("Resume");
    }
    assert.equal(await paused(), 0);
  });

  test("runs a job once though an answer is lost, and shows its output", async () => {
    node.startWorker(ns);
    await schedule("report", "echo sent 12 invoices");
    await open("job", { name: "report" });
    await page.route("**/TriggerJob", (route) => route.fetch().then(() => route.abort()), {
      times: 1,
    });
    await press("Run now");
    await buttonIn(dialog(), "Run now").click();
    await see("The node does not answer", dialog());
    await confirm("Run now");
    await page.locator(".run summary", { hasText: "Succeeded" }).click();
    await see("sent 12 invoices", page.locator(".run pre"));
    await runsOf("report", ["SUCCEEDED"]);
  });

  test("cancels a run and retries it", async () => {
    node.startWorker(ns);
    await schedule("slow", '[ "$DETENT_ATTEMPT" = 2 ] || sleep 600', justNow());
    await runsOf("slow", ["RUNNING"]);
    await open("job", { name: "slow" });
    await press("Cancel run");
    await field("Reason").fill("it hangs");
    await confirm("Cancel run");
    const [cancelled] = await runsOf("slow", ["CANCELLED"]);
    assert.match(cancelled.reason, /it hangs/);
    await open("runs", { fire: cancelled.fireId });
    await press("Retry");
    await confirm("Retry");
    await runsOf("slow", ["SUCCEEDED", "CANCELLED"]);
    await see("attempt 2");
  });

  test("backfills a period after a preview, and stops a backfill", async () => {
    await schedule("daily", "true", { cron: { expression: "0 0 4 * * ? 2020,2090" } });
    await open("job", { name: "daily" });
    const backfill = async () => {
      await press("Backfill");
      await field("From (UTC)").fill("2020-03-01T00:00");
      await field("Up to (UTC)").fill("2020-03-04T00:00");
      await see("3 runs to make", dialog());
      await confirm("Start backfill");
    };
    await backfill();
    await press("Stop");
    await confirm("Stop backfill");
    assert.equal((await call("ListBackfills")).backfills[0].state, "BACKFILL_STATE_CANCELLED");
    await backfill();
    node.startWorker(ns);
    await see("3 of 3");
    assert.equal((await call("ListFired", { state: "FIRE_STATE_SUCCEEDED" })).fires.length, 3);
  });

  test("resets a trigger in error, and explains a past time", async () => {
    await schedule("report", "true");
    node.sql(`UPDATE qrtz_triggers SET trigger_state = 'ERROR' WHERE sched_name = '${ns}'`);
    await open("");
    await see("Trigger report of report is in error");
    await press("Reset");
    await confirm("Reset");
    assert.equal((await call("GetTrigger", { name: "report" })).state, "TRIGGER_STATE_WAITING");
    await open("job", { name: "report" });
    await press("Ask about a past time");
    await field("Time (UTC)").fill("2020-03-02T04:00");
    await confirm("Explain");
    await see("Why, on Mon 2 Mar 2020, 04:00:00");
  });

  test("deletes a job only after confirmation", async () => {
    await schedule("report", "true");
    await open("job", { name: "report" });
    await press("Delete");
    await page.keyboard.press("Enter");
    await dialog().waitFor({ state: "detached" });
    await call("GetJob", { name: "report" });
    await press("Delete");
    await confirm("Delete job");
    await see("There are no jobs");
    await assert.rejects(call("GetJob", { name: "report" }), /NOT_FOUND/);
  });

  test("puts trouble first, tells statuses apart, and searches by keyboard", async () => {
    node.startWorker(ns);
    await schedule("failing-sync", "echo disk full >&2; exit 3", justNow());
    await schedule("stuck-mail", "true", justNow(600), { handler: "mailer" });
    await schedule("idle-SYNC", "true");
    await schedule("paused-report", "true");
    await call("PauseJob", { name: "paused-report" });
    await runsOf("failing-sync", ["FAILED"]);
    await open("");
    await see("failing-sync is failing");
    await see("Handler mailer has no worker");
    await page.keyboard.press("2");
    await page.locator(".timeline rect.bad").hover();
    await see(/^Failed after/, page);
    await page.keyboard.press("3");
    const listed = (selector, texts) =>
      eventually(async () =>
        assert.deepEqual(await page.locator(selector).allTextContents(), texts),
      );
    await listed(".job-row .badge", ["Failing", "Idle", "Paused", "Stuck"]);
    await page.getByRole("link", { name: "Stuck", exact: true }).click();
    await listed(".job-row .name", ["stuck-mail"]);
    await page.goBack();
    await page.keyboard.press("/");
    await page.keyboard.type("sync");
    await listed(".job-row .name", ["failing-sync", "idle-SYNC"]);
    for (const key of ["Escape", "j", "j", "Enter"]) await page.keyboard.press(key);
    await see("idle-SYNC", page.locator("h1"));
  });

  test("shows hostile names as text on every page, and fits a phone", async () => {
    const markup = `<img src=x onerror="throw 1"><script>throw 2</script>'&amp;`;
    const [name, group] = [`${markup}#?&ns=x/../%00${"W".repeat(90)}`, `javascript:${markup}`];
    node.startWorker(ns);
    const data = { script: 'echo "$DETENT_JOB"; exit 1', [markup]: markup };
    await schedule(name, "", { name: markup, ...YEARLY }, { group, description: markup, data });
    await schedule("other", "", YEARLY, { handler: markup });
    await call("TriggerJob", { name, group });
    await runsOf(name, ["FAILED"], group);
    await call("PauseGroup", { group, ofJobs: true, reason: markup });
    await page.setViewportSize({ width: 360, height: 740 });
    const check = async (scope) => {
      await see(name, scope);
      assert.equal(
        await page.locator("main img, main script, dialog img, dialog script").count(),
        0,
      );
      assert.equal(
        await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
        true,
      );
    };
    for (const path of ["", "timeline", "runs", "jobs"]) await open(path).then(() => check());
    await page.getByRole("link", { name }).click();
    await check(page.locator("h1"));
    for (const label of ["Edit", "Show data", "Delete"]) {
      await press(label);
      await check(dialog());
      await page.keyboard.press("Escape");
    }
    await press("Delete");
    await confirm("Delete job");
    await assert.rejects(call("GetJob", { name, group }), /NOT_FOUND/);
    await page.setViewportSize({ width: 1280, height: 720 });
  });

  test("switches namespace, time zone and theme, and keeps them in a link", async () => {
    await call("PauseNamespace", { namespace: "elsewhere" });
    await schedule("report", "true");
    await open("job", { name: "report" });
    await see("1 Jul 2090, 04:00:00");
    await pick("Time zone", "Asia/Tokyo");
    await see("1 Jul 2090, 13:00:00");
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.getByLabel(/^Theme/).click();
    await page.reload();
    await see("1 Jul 2090, 13:00:00");
    assert.notEqual(await background(), light);
    await pick("Namespace", "elsewhere");
    await see("Namespace elsewhere was paused");
    assert.match(page.url(), /jobs\?ns=elsewhere&tz=Asia%2FTokyo$/);
  });

  test("reads typed times across clock changes, and spans as people write them", async () => {
    await open("", { tz: "Europe/Berlin" });
    const read = await page.evaluate(async () => {
      const time = await import("./time.js");
      const attempt = (parse) => (text) => {
        try {
          return parse(text);
        } catch {
          return "refused";
        }
      };
      const inUtc = (text) => time.toTimestamp(time.fromLocalInput(text)).slice(11, 16);
      return [
        ["2030-03-31T02:30", "2030-03-31T03:00", "2030-10-27T02:30", "2030-10-27T03:00"].map(
          attempt(inUtc),
        ),
        ["90s", " 1.5 Hours ", "1d2h", "5m 250ms", "5", "1 month", "-1s"].map(
          attempt(time.parseSpan),
        ),
      ];
    });
    assert.deepEqual(read, [
      ["refused", "01:00", "00:30", "02:00"],
      [90_000, 5_400_000, 93_600_000, 300_250, "refused", "refused", "refused"],
    ]);
  });

  test("updates live, keeps the page while the node is away, and names a missing job", async () => {
    await open("jobs");
    await schedule("latecomer", "true");
    await see("latecomer");
    await node.stop();
    await see("The node does not answer. This is how it was");
    await see("latecomer");
    await node.start(node.accessFlags(), node.address);
    await page.locator(".stale").waitFor({ state: "hidden" });
    await open("job", { name: "latecomre" });
    await see('did you mean "latecomer"');
  });
});
