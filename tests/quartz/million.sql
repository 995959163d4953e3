-- Adds a million jobs, each with serialized data and one trigger, to databases/serialized/data.sql as
-- the namespace `big`. A quarter each are one-offs, simple, cron and calendar interval triggers.
CREATE TEMP VIEW numbered AS
SELECT n, 'job-' || md5(n::text) AS name, 'group-' || n % 100 AS grp,
       (extract(epoch FROM date_trunc('day', now())) * 1000)::bigint + 86400000 * (2 + n % 30)::bigint
         + 60000 * (n % 1440) AS start
  FROM generate_series(1, 1000000) n;

INSERT INTO qrtz_job_details
SELECT 'big', name, grp, NULL, 'com.example.Job' || n % 20, false, false, false, true,
       (SELECT job_data FROM qrtz_job_details WHERE job_name = 'sales-report' AND sched_name = 'billing')
  FROM numbered;

INSERT INTO qrtz_triggers
SELECT 'big', name, grp, name, grp, NULL, start, -1, 5, 'WAITING',
       (ARRAY['SIMPLE', 'SIMPLE', 'CRON', 'CAL_INT'])[n % 4 + 1], start, 0, NULL, 0, ''
  FROM numbered;

INSERT INTO qrtz_simple_triggers
SELECT 'big', name, grp, -(n % 4), 3600000 * (n % 4), 0 FROM numbered WHERE n % 4 < 2;

INSERT INTO qrtz_cron_triggers
SELECT 'big', name, grp, format('0 %s %s * * ?', n % 60, n % 1440 / 60), 'Europe/Berlin'
  FROM numbered WHERE n % 4 = 2;

INSERT INTO qrtz_simprop_triggers
SELECT 'big', name, grp, (ARRAY['DAY', 'MONTH'])[n / 4 % 2 + 1], 'America/New_York', NULL, 1, 0, 0, 0,
       NULL, NULL, false, false
  FROM numbered WHERE n % 4 = 3;

VACUUM ANALYZE;
