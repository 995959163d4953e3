-- What Detent adds to Quartz's tables, and its own. Times and spans are milliseconds.

-- Names are compared byte by byte: that is faster, and orders lists alike on every server.
DO $$
DECLARE
  change text;
BEGIN
  FOR change IN
    SELECT format('ALTER TABLE %I %s', table_name, string_agg(
             format('ALTER %I TYPE varchar(%s) COLLATE "C"', column_name, character_maximum_length),
             ', '))
      FROM information_schema.columns
     WHERE table_schema = current_schema() AND table_name LIKE 'qrtz\_%'
       AND data_type = 'character varying'
     GROUP BY table_name
  LOOP
    EXECUTE change;
  END LOOP;
END $$;

CREATE FUNCTION qrtz_now() RETURNS bigint LANGUAGE sql VOLATILE
  AS $$ SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint $$;

CREATE TABLE qrtz_namespaces (
  sched_name           text COLLATE "C" PRIMARY KEY,
  -- The latest turn whose events have been deleted.
  expired_through_turn bigint NOT NULL DEFAULT 0
);

ALTER TABLE qrtz_job_details
  ADD payload               bytea,
  ADD overlap               text,    -- SKIP or REPLACE; otherwise is_nonconcurrent decides
  ADD max_concurrent_runs   integer,
  ADD run_timeout           bigint,
  ADD max_retries           integer,
  ADD initial_backoff       bigint,
  ADD max_backoff           bigint,
  ADD backoff_multiplier    double precision,
  ADD backoff_jitter        double precision,
  ADD pause_after_failures  integer,
  ADD consecutive_failures  integer,
  ADD paused_time           bigint,
  ADD pause_reason          text,
  ADD definition_hash       bigint;  -- of the job as it was submitted

ALTER TABLE qrtz_triggers
  ADD handler           text COLLATE "C",                -- the job's, for the due index
  ADD fire_delay        bigint NOT NULL DEFAULT 0,       -- jitter and spread of the next time
  ADD jitter            bigint,
  ADD misfire_threshold bigint,
  ADD misfire_latest    boolean NOT NULL DEFAULT false,  -- Detent's default rule, which Quartz lacks
  ADD time_zone_id      text,                            -- of a daily trigger; Quartz stores none
  ADD acquired_by       text,
  ADD paused_time       bigint,                          -- of the trigger's own pause
  ADD pause_reason      text,
  ADD pause_inherited   boolean NOT NULL DEFAULT false,  -- PAUSED only by a job, group or namespace
  ADD error_reason      text,
  ADD schedule_hash     bigint,                          -- of the schedule as it was submitted
  ADD definition_hash   bigint;                          -- of job and trigger as they were submitted

-- Every secondary index is partial, so that no lookup by primary key can be planned through it,
-- whatever the statistics say.
CREATE INDEX qrtz_triggers_due
  ON qrtz_triggers (sched_name, handler, (next_fire_time + fire_delay), priority DESC)
  WHERE trigger_state IN ('WAITING', 'ACQUIRED');
CREATE INDEX qrtz_triggers_by_job
  ON qrtz_triggers (sched_name, job_name, job_group, next_fire_time, priority DESC)
  WHERE job_name IS NOT NULL;
CREATE INDEX qrtz_triggers_blocked
  ON qrtz_triggers (sched_name, job_name, job_group, (next_fire_time + fire_delay), priority DESC)
  WHERE trigger_state = 'BLOCKED';
CREATE INDEX qrtz_triggers_by_state
  ON qrtz_triggers (sched_name, trigger_state, trigger_name, trigger_group)
  WHERE trigger_state <> 'WAITING';
CREATE INDEX qrtz_triggers_by_group
  ON qrtz_triggers (sched_name, trigger_group, trigger_name) WHERE trigger_group <> 'DEFAULT';
CREATE INDEX qrtz_triggers_by_calendar
  ON qrtz_triggers (sched_name, calendar_name, trigger_name, trigger_group)
  WHERE calendar_name IS NOT NULL;

-- A detent.v1.Calendar. The `calendar` column is for Java's serialized form.
ALTER TABLE qrtz_calendars ADD definition bytea;

ALTER TABLE qrtz_paused_trigger_grps ADD paused_time bigint, ADD pause_reason text;

CREATE TABLE qrtz_paused_job_grps (
  sched_name   text COLLATE "C",
  job_group    text COLLATE "C",
  paused_time  bigint NOT NULL,
  pause_reason text NOT NULL,
  PRIMARY KEY (sched_name, job_group)
);

-- Pauses that have ended, kept until every trigger that they covered has moved past them.
CREATE TABLE qrtz_past_pauses (
  sched_name      text COLLATE "C" NOT NULL,
  scope_name      text COLLATE "C" NOT NULL,  -- empty unless the scope is one trigger or job
  scope_group     text COLLATE "C" NOT NULL,
  scope           text NOT NULL,
  paused_time     bigint NOT NULL,
  resumed_time    bigint NOT NULL,
  pause_reason    text NOT NULL,
  paused_times    text NOT NULL,              -- SKIP, ONCE or ALL
  spread          bigint NOT NULL,
  affects_through bigint NOT NULL,
  PRIMARY KEY (sched_name, scope_name, scope_group, scope, resumed_time)
);

-- Sets of triggers that a pause, resume or changed calendar has yet to reach, a batch at a time.
CREATE TABLE qrtz_revisions (
  sched_name    text COLLATE "C",
  revision_id   bigint GENERATED ALWAYS AS IDENTITY,
  trigger_group text NOT NULL,  -- an empty filter matches every trigger
  job_name      text NOT NULL,
  job_group     text NOT NULL,
  calendar_name text NOT NULL,
  after_name    text NOT NULL,
  after_group   text NOT NULL,
  PRIMARY KEY (sched_name, revision_id)
);

-- One row for each attempt that has not ended. Beside Quartz's EXECUTING, its state is WAITING or
-- BLOCKED before it has a worker, and STOPPING until its worker confirms a stop. fired_time is
-- the due time of one that waits, and is_nonconcurrent covers every job that limits its runs.
ALTER TABLE qrtz_fired_triggers
  ADD fire_serial     bigint,
  ADD attempt         integer,
  ADD origin          text,
  ADD handler         text COLLATE "C",
  ADD worker_id       text COLLATE "C",
  ADD deadline        bigint,
  ADD failures        integer NOT NULL DEFAULT 0,
  ADD losses          integer NOT NULL DEFAULT 0,
  ADD recovering      boolean NOT NULL DEFAULT false,
  ADD isolated        boolean NOT NULL DEFAULT false,  -- suspected of crashing workers
  ADD preempts        boolean NOT NULL DEFAULT false,  -- its job's overlap is SKIP or REPLACE
  ADD counts_failures boolean NOT NULL DEFAULT false,  -- its job has pause_after_failures
  ADD job_deleted     boolean NOT NULL DEFAULT false,
  ADD reason          text,
  ADD input           bytea,                           -- a FireInput, see store/fire_input.proto
  SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
       vacuum_truncate = false);

CREATE INDEX qrtz_fired_triggers_due
  ON qrtz_fired_triggers (sched_name, handler, isolated, fired_time, priority DESC)
  WHERE state = 'WAITING';
CREATE INDEX qrtz_fired_triggers_by_job
  ON qrtz_fired_triggers (sched_name, job_name, job_group, state, fired_time)
  WHERE job_name IS NOT NULL;
CREATE INDEX qrtz_fired_triggers_stopping
  ON qrtz_fired_triggers (worker_id) WHERE state = 'STOPPING';

-- One row for each attempt that has ended, and for each run of times that did not fire.
CREATE TABLE qrtz_fire_history (
  sched_time      bigint NOT NULL,
  fire_serial     bigint NOT NULL,
  start_time      bigint,
  end_time        bigint NOT NULL,
  attempt         integer NOT NULL,
  recovering      boolean NOT NULL,
  sched_name      text COLLATE "C" NOT NULL,
  job_name        text COLLATE "C" NOT NULL,
  job_group       text COLLATE "C" NOT NULL,
  trigger_name    text COLLATE "C" NOT NULL,
  trigger_group   text COLLATE "C" NOT NULL,
  handler         text NOT NULL,
  state           text COLLATE "C" NOT NULL,
  origin          text NOT NULL,
  worker_id       text,
  reason          text,
  error           bytea,   -- UTF-8, which may hold NUL
  output          bytea,
  last_sched_time bigint,
  time_count      bigint,
  input           bytea,   -- kept for RetryFire when a fire ends without success
  PRIMARY KEY (sched_name, sched_time, fire_serial, attempt)
);

CREATE INDEX qrtz_fire_history_by_job
  ON qrtz_fire_history (sched_name, job_name, job_group, sched_time, fire_serial, attempt)
  WHERE job_name IS NOT NULL;
CREATE INDEX qrtz_fire_history_by_trigger
  ON qrtz_fire_history (sched_name, trigger_name, trigger_group, sched_time, fire_serial, attempt)
  WHERE trigger_name <> '';
CREATE INDEX qrtz_fire_history_by_state
  ON qrtz_fire_history (sched_name, state, sched_time, fire_serial, attempt)
  WHERE state <> 'SUCCEEDED';
CREATE INDEX qrtz_fire_history_by_job_state
  ON qrtz_fire_history (sched_name, job_name, job_group, state, sched_time, fire_serial, attempt)
  WHERE state <> 'SUCCEEDED' AND job_name IS NOT NULL;

-- The last time of each trigger that is gone, so that a new one of its name cannot fire it again.
-- The hashes are set if it had finished, so that repeating its ScheduleJob changes nothing.
CREATE TABLE qrtz_spent_times (
  last_time       bigint,
  recorded_time   bigint NOT NULL,
  schedule_hash   bigint,
  definition_hash bigint,
  sched_name      text COLLATE "C",
  trigger_name    text COLLATE "C",
  trigger_group   text COLLATE "C",
  PRIMARY KEY (sched_name, trigger_name, trigger_group, last_time)
);
CREATE INDEX qrtz_spent_times_by_age ON qrtz_spent_times (recorded_time) WHERE recorded_time > 0;

-- Turns are numbered while the lock is held, so within a namespace they commit in order.
CREATE SEQUENCE qrtz_turns;

-- One row for each committed turn: its events, and the proof that it did commit.
CREATE TABLE qrtz_events (
  turn          bigint,
  turn_time     bigint NOT NULL,
  sched_name    text COLLATE "C",
  instance_name text NOT NULL,
  events        bytea NOT NULL,  -- a detent.v1.WatchFiredResponse
  PRIMARY KEY (sched_name, turn)
);

CREATE TABLE qrtz_requests (
  request_hash  bigint NOT NULL,
  recorded_time bigint NOT NULL,
  sched_name    text COLLATE "C",
  request_id    text COLLATE "C",
  response      bytea NOT NULL,
  PRIMARY KEY (sched_name, request_id)
);
CREATE INDEX qrtz_requests_by_age ON qrtz_requests (recorded_time) WHERE recorded_time > 0;

CREATE TABLE qrtz_workers (
  sched_name          text COLLATE "C",
  worker_id           text COLLATE "C",
  secret              text NOT NULL,
  epoch               bigint NOT NULL,
  instance_name       text NOT NULL,
  handlers            text[] NOT NULL,
  slots               integer NOT NULL,
  lease               bigint NOT NULL,
  exclusive_lease     bigint NOT NULL,
  lease_end           bigint NOT NULL,
  exclusive_lease_end bigint NOT NULL,
  expired             boolean NOT NULL,  -- only its exclusive fires are left
  PRIMARY KEY (sched_name, worker_id)
) WITH (fillfactor = 50);

CREATE TABLE qrtz_job_listeners (
  sched_name       text COLLATE "C",
  listener_name    text COLLATE "C",
  listener_group   text COLLATE "C",
  job_name         text COLLATE "C" NOT NULL,
  job_group        text COLLATE "C" NOT NULL,
  condition        text NOT NULL,
  target_job_name  text COLLATE "C" NOT NULL,
  target_job_group text COLLATE "C" NOT NULL,
  PRIMARY KEY (sched_name, listener_name, listener_group),
  FOREIGN KEY (sched_name, job_name, job_group) REFERENCES qrtz_job_details ON DELETE CASCADE,
  FOREIGN KEY (sched_name, target_job_name, target_job_group) REFERENCES qrtz_job_details
    ON DELETE CASCADE
);
CREATE INDEX qrtz_job_listeners_by_job
  ON qrtz_job_listeners (sched_name, job_name, job_group) WHERE job_name IS NOT NULL;
CREATE INDEX qrtz_job_listeners_by_target
  ON qrtz_job_listeners (sched_name, target_job_name, target_job_group)
  WHERE target_job_name IS NOT NULL;

-- These are written under the lock, and the default compression is several times slower.
DO $$
BEGIN
  ALTER TABLE qrtz_events ALTER events SET COMPRESSION lz4;
  ALTER TABLE qrtz_requests ALTER response SET COMPRESSION lz4;
  ALTER TABLE qrtz_fired_triggers ALTER input SET COMPRESSION lz4;
  ALTER TABLE qrtz_fire_history ALTER input SET COMPRESSION lz4;
  ALTER TABLE qrtz_job_details ALTER payload SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  NULL;
END $$;
