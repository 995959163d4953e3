// Runs one workload on Graphile Worker and prints one JSON line.
const { run, makeWorkerUtils, Logger } = require("graphile-worker");
const { Pool } = require("pg");

const [connectionString, workload, countText] = process.argv.slice(2);
const count = Number(countText);
const logger = new Logger(() => () => {});
const payload = { payload: "x".repeat(100) };
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function schedule(utils) {
  let next = 0;
  const runAt = new Date(Date.now() + 86_400_000);
  const caller = async () => {
    while (next < count) await utils.addJob("noop", payload, { runAt, jobKey: `job-${next++}` });
  };
  const start = Date.now();
  await Promise.all(Array.from({ length: 32 }, caller));
  return { per_second: Math.round((count * 1000) / (Date.now() - start)) };
}

async function fire(pool) {
  const due = Date.now() + 4000 + Math.round(count / 12);
  await pool.query(
    `SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
       SELECT ('noop', $1::json, NULL, to_timestamp(($2::bigint + g * $3) / 1000.0), NULL, 'job-' || g, NULL, NULL)::graphile_worker.job_spec
       FROM generate_series(1, $4) g))`,
    [payload, due, workload === "steady" ? 10 : 0, count],
  );
  await pool.query("VACUUM ANALYZE");
  if (Date.now() > due) throw new Error("loading ran past the due time");
  const late = [];
  const batching = { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
  await run({
    connectionString, logger, concurrency: 24, maxPoolSize: 25, pollInterval: 100,
    preset: { worker: batching },
    taskList: { noop: (_, { job }) => void late.push(Date.now() - job.run_at.getTime()) },
  });
  while (late.length < count) await sleep(10);
  while ((await pool.query("SELECT 1 FROM graphile_worker.jobs LIMIT 1")).rowCount) await sleep(10);
  const per_second = Math.round((count * 1000) / (Date.now() - due));
  late.sort((a, b) => a - b);
  return { per_second, late_p50_ms: late[count >> 1], late_p99_ms: late[Math.floor(count * 0.99)] };
}

(async () => {
  const pgPool = new Pool({ connectionString, max: 32 });
  pgPool.on("error", console.error).on("connect", (client) => client.on("error", console.error));
  const utils = await makeWorkerUtils({ pgPool, logger });
  await utils.migrate();
  const result = await (workload === "schedule" ? schedule(utils) : fire(pgPool));
  console.log(JSON.stringify({ peer: "graphile-worker 0.17.3", workload, count, ...result }));
  process.exit(0);
})();
