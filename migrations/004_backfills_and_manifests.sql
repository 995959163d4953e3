-- Backfills, and what each manifest set has listed.

CREATE SEQUENCE qrtz_backfill_serials;

CREATE TABLE qrtz_backfills (
  backfill_serial bigint,
  finish_time     bigint,
  next_index      integer NOT NULL,  -- no time before this one is waiting
  sched_name      text COLLATE "C",
  job_name        text COLLATE "C" NOT NULL,
  job_group       text COLLATE "C" NOT NULL,
  progress        bytea NOT NULL,    -- a detent.v1.BackfillRecord
  PRIMARY KEY (sched_name, backfill_serial)
);
CREATE INDEX qrtz_backfills_unfinished
  ON qrtz_backfills (sched_name, job_name, job_group) WHERE finish_time IS NULL;
CREATE INDEX qrtz_backfills_by_age ON qrtz_backfills (finish_time) WHERE finish_time > 0;

-- A foreign key would double the time for which a large backfill holds the lock.
CREATE TABLE qrtz_backfill_times (
  backfill_serial bigint,
  sched_time      bigint NOT NULL,
  fire_serial     bigint,  -- of the fire that the backfill made
  covering_serial bigint,  -- of the fire that made one needless
  time_index      integer,
  sched_name      text COLLATE "C",
  trigger_name    text COLLATE "C" NOT NULL,
  trigger_group   text COLLATE "C" NOT NULL,
  state           text NOT NULL,
  reason          text,
  PRIMARY KEY (sched_name, backfill_serial, time_index)
);
CREATE INDEX qrtz_backfill_times_by_fire
  ON qrtz_backfill_times (fire_serial) WHERE fire_serial IS NOT NULL;
CREATE INDEX qrtz_backfill_times_running
  ON qrtz_backfill_times (sched_name) WHERE state = 'RUNNING';

-- A row outlives its item, so that a schedule which has finished is not begun again. The hashes
-- tell the set's item from a later one of the same name.
CREATE TABLE qrtz_manifest_items (
  definition_hash bigint NOT NULL,
  created         boolean NOT NULL,  -- by this set
  sched_name      text COLLATE "C",
  manifest_set    text COLLATE "C",
  kind            text COLLATE "C",
  item_name       text COLLATE "C",
  item_group      text COLLATE "C",
  triggers        text NOT NULL,     -- four numbers for each, see store/manifest_items.h
  PRIMARY KEY (sched_name, manifest_set, kind, item_name, item_group)
);
