-- Sharing the tables with Java Quartz.

ALTER TABLE qrtz_namespaces
  ADD custody         text NOT NULL DEFAULT 'NATIVE',  -- or ADOPTED, or JAVA
  ADD java_time_zone  text,                            -- the JVM's default
  ADD java_serialized boolean NOT NULL DEFAULT false,  -- job data is not written as properties
  ADD java_node       text,    -- one that has appeared; Detent does not fire meanwhile
  ADD java_node_until bigint,  -- when it is taken for dead; never, if it does not check in
  ADD draining_until  bigint;  -- nothing fires before this, which `release` keeps moving
CREATE INDEX qrtz_namespaces_yielded ON qrtz_namespaces (sched_name) WHERE java_node IS NOT NULL;

-- Detent's check-ins are known by the name, HOST-PID-RANDOM. A column for that would change the
-- result of Java's prepared `SELECT *`, and a node that misses a check-in may be taken for dead.
CREATE FUNCTION qrtz_is_detent(instance_name text) RETURNS boolean LANGUAGE sql IMMUTABLE
  AS $$ SELECT instance_name ~ '-[0-9]+-[0-9a-f]{8}$' $$;

-- The nodes that were running before this migration, and know nothing of it.
CREATE TABLE qrtz_older_nodes AS
  SELECT DISTINCT instance_name FROM qrtz_scheduler_state WHERE qrtz_is_detent(instance_name);

-- Quartz's secondary indexes as they were found. They are kept for Java's namespaces only.
CREATE TABLE qrtz_java_indexes (
  index_name text PRIMARY KEY,
  definition text NOT NULL
);

-- Whose a namespace is that has no row in qrtz_namespaces.
CREATE FUNCTION qrtz_first_custody(ns text) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN (SELECT definition_hash IS NULL FROM qrtz_job_details
                     WHERE sched_name = ns LIMIT 1)
                OR EXISTS (SELECT FROM qrtz_calendars WHERE sched_name = ns AND definition IS NULL)
                OR EXISTS (SELECT FROM qrtz_scheduler_state
                            WHERE sched_name = ns AND NOT qrtz_is_detent(instance_name))
              THEN 'JAVA' ELSE 'NATIVE' END $$;

-- When a Java node that checks in now, at this interval, is taken for dead if it does not again.
CREATE FUNCTION qrtz_java_deadline(checkin_interval bigint) RETURNS bigint LANGUAGE sql
  AS $$ SELECT qrtz_now() + 2 * least(checkin_interval, 86400000) + 7500 $$;

-- The rest are for the database triggers that `adopt` installs, which see only what programs other
-- than Detent write. They run with Detent's rights, since Java's role may have none on its tables.
SELECT set_config('search_path', format('%I, pg_temp', current_schema()), true);

CREATE FUNCTION qrtz_adopted(ns text) RETURNS qrtz_namespaces LANGUAGE sql STABLE
  AS $$ SELECT * FROM qrtz_namespaces WHERE sched_name = ns AND custody = 'ADOPTED' $$;

-- Java blocks every trigger of a job that has an attempt, even a waiting one. Detent counts runs.
CREATE FUNCTION qrtz_state_from_java(ns qrtz_namespaces, state text) RETURNS text LANGUAGE sql
  AS $$ SELECT CASE WHEN ns.java_node IS NOT NULL THEN state
                    WHEN state = 'BLOCKED' THEN 'WAITING'
                    WHEN state = 'PAUSED_BLOCKED' THEN 'PAUSED' ELSE state END $$;

-- The same throughout a transaction.
CREATE FUNCTION qrtz_pause_time() RETURNS bigint LANGUAGE sql
  AS $$ SELECT floor(date_part('epoch', now()) * 1000)::bigint $$;

CREATE FUNCTION qrtz_java_inserts_trigger() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  ns qrtz_namespaces := qrtz_adopted(NEW.sched_name);
BEGIN
  IF ns.custody IS NULL THEN RETURN NEW; END IF;
  NEW.handler := (SELECT job_class_name FROM qrtz_job_details
                   WHERE (sched_name, job_name, job_group)
                       = (NEW.sched_name, NEW.job_name, NEW.job_group));
  IF NEW.trigger_type <> 'SIMPLE' THEN NEW.time_zone_id := ns.java_time_zone; END IF;
  NEW.trigger_state := qrtz_state_from_java(ns, NEW.trigger_state);
  -- Java stores a trigger as paused only for its group's sake.
  NEW.pause_inherited := NEW.trigger_state LIKE 'PAUSED%';
  -- A starting Java node may take Detent's attempts for a dead node's, and would run them again.
  IF NEW.trigger_group = 'RECOVERING_JOBS' AND EXISTS (
       SELECT FROM qrtz_fired_triggers
        WHERE (sched_name, job_name, job_group) = (NEW.sched_name, NEW.job_name, NEW.job_group)
          AND fire_serial IS NOT NULL
          AND starts_with(NEW.trigger_name, 'recover_' || instance_name || '_')) THEN
    NEW.trigger_state := 'COMPLETE';
  END IF;
  RETURN NEW;
END $$;

-- This runs after the update, because a trigger before it would lock every row that Detent writes.
CREATE FUNCTION qrtz_java_updated_trigger() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  ns qrtz_namespaces := qrtz_adopted(NEW.sched_name);
  paused boolean := NEW.trigger_state LIKE 'PAUSED%';
  stays_paused boolean := paused AND OLD.trigger_state LIKE 'PAUSED%';
BEGIN
  IF ns.custody IS NULL THEN RETURN NULL; END IF;
  UPDATE qrtz_triggers t
     SET handler = (SELECT job_class_name FROM qrtz_job_details
                     WHERE (sched_name, job_name, job_group)
                         = (t.sched_name, t.job_name, t.job_group)),
         time_zone_id = CASE WHEN trigger_type <> 'SIMPLE'
                             THEN coalesce(time_zone_id, ns.java_time_zone) END,
         trigger_state = qrtz_state_from_java(ns, trigger_state),
         fire_delay = CASE WHEN next_fire_time = OLD.next_fire_time THEN fire_delay ELSE 0 END,
         misfire_latest = misfire_latest AND start_time = OLD.start_time,
         error_reason = CASE WHEN trigger_state = 'ERROR'
                             THEN coalesce(error_reason, 'Java Quartz put it in this state') END,
         pause_inherited = stays_paused AND pause_inherited,
         paused_time = CASE WHEN stays_paused THEN paused_time
                            WHEN paused THEN qrtz_pause_time() END,
         pause_reason = CASE WHEN stays_paused THEN pause_reason
                             WHEN paused THEN 'by Java Quartz' END,
         acquired_by = NULL, schedule_hash = NULL, definition_hash = NULL
   WHERE (sched_name, trigger_name, trigger_group)
       = (NEW.sched_name, NEW.trigger_name, NEW.trigger_group);
  RETURN NULL;
END $$;

-- Java has just paused the group's triggers, and those pauses are to end with the group's.
CREATE FUNCTION qrtz_java_pauses_group() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF (qrtz_adopted(NEW.sched_name)).custody IS NULL THEN RETURN NEW; END IF;
  NEW.paused_time := qrtz_pause_time();
  NEW.pause_reason := 'by Java Quartz';
  UPDATE qrtz_triggers SET pause_inherited = true, paused_time = NULL, pause_reason = NULL
   WHERE sched_name = NEW.sched_name AND trigger_group = NEW.trigger_group
     AND trigger_state IN ('PAUSED', 'PAUSED_BLOCKED') AND paused_time = NEW.paused_time;
  RETURN NEW;
END $$;

CREATE FUNCTION qrtz_java_changed_job() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF (qrtz_adopted(OLD.sched_name)).custody IS NULL THEN RETURN NULL; END IF;
  UPDATE qrtz_fired_triggers
     SET job_deleted = job_deleted OR TG_OP = 'DELETE',
         is_nonconcurrent = is_nonconcurrent OR coalesce(NEW.is_nonconcurrent, false)
   WHERE (sched_name, job_name, job_group) = (OLD.sched_name, OLD.job_name, OLD.job_group)
     AND fire_serial IS NOT NULL;
  UPDATE qrtz_job_details SET definition_hash = NULL
   WHERE (sched_name, job_name, job_group) = (OLD.sched_name, OLD.job_name, OLD.job_group)
     AND definition_hash IS NOT NULL;
  IF NEW.job_class_name <> OLD.job_class_name THEN
    UPDATE qrtz_triggers SET handler = NEW.job_class_name
     WHERE (sched_name, job_name, job_group) = (OLD.sched_name, OLD.job_name, OLD.job_group);
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION qrtz_java_updates_calendar() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.definition := NULL;
  RETURN NEW;
END $$;

-- Stops Detent firing. The lock makes sure that no turn which began earlier commits later. Taking
-- back every reservation also voids one that Java has just made from a row read before that turn.
CREATE FUNCTION qrtz_yield_to_java(ns text, node text, until bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE qrtz_namespaces SET java_node_until = until
   WHERE sched_name = ns AND java_node IS NOT NULL;
  IF FOUND THEN RETURN; END IF;
  PERFORM FROM qrtz_locks WHERE sched_name = ns AND lock_name = 'TRIGGER_ACCESS' FOR UPDATE;
  UPDATE qrtz_namespaces SET java_node = node, java_node_until = until WHERE sched_name = ns;
  UPDATE qrtz_triggers SET trigger_state = 'WAITING', acquired_by = NULL
   WHERE sched_name = ns AND trigger_state = 'ACQUIRED';
  UPDATE qrtz_triggers SET trigger_state = 'BLOCKED'
   WHERE sched_name = ns AND trigger_state = 'WAITING' AND (job_name, job_group) IN (
     SELECT job_name, job_group
       FROM qrtz_fired_triggers f JOIN qrtz_job_details j USING (sched_name, job_name, job_group)
      WHERE sched_name = ns AND j.is_nonconcurrent AND fire_serial IS NOT NULL
        AND f.state IN ('EXECUTING', 'STOPPING'));
END $$;

CREATE FUNCTION qrtz_java_checked_in() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF (qrtz_adopted(NEW.sched_name)).custody IS NOT NULL THEN
    PERFORM qrtz_yield_to_java(NEW.sched_name, NEW.instance_name, qrtz_java_deadline(
      (SELECT max(checkin_interval) FROM qrtz_scheduler_state
        WHERE sched_name = NEW.sched_name AND NOT qrtz_is_detent(instance_name))));
  END IF;
  RETURN NULL;
END $$;

-- This is the first sign of a Java node that is not clustered.
CREATE FUNCTION qrtz_java_acquired() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
  ns qrtz_namespaces := qrtz_adopted(NEW.sched_name);
BEGIN
  IF ns.custody IS NOT NULL AND (ns.java_node IS NULL OR ns.java_node_until IS NOT NULL
       AND NOT EXISTS (SELECT FROM qrtz_scheduler_state
                        WHERE (sched_name, instance_name) = (NEW.sched_name, NEW.instance_name))) THEN
    PERFORM qrtz_yield_to_java(NEW.sched_name, NEW.instance_name, NULL);
  END IF;
  RETURN NULL;
END $$;

-- A starting Java node deletes the fired triggers of others. Detent's attempts go on regardless.
CREATE FUNCTION qrtz_java_deleted_attempt() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
  IF (qrtz_adopted(OLD.sched_name)).custody IS NOT NULL THEN
    INSERT INTO qrtz_fired_triggers SELECT OLD.*;
  END IF;
  RETURN NULL;
END $$;
