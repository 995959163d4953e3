-- Eras: stretches of a namespace's scheduled times, each named by its start. They lead the history's
-- indexes by name, so that new records go to the few pages of the latest era. Otherwise each would
-- read, and log whole, a page of its own. A search by name probes each era in turn.

-- `eras` is ascending and begins with 0.
CREATE FUNCTION qrtz_era(eras bigint[], t bigint) RETURNS bigint LANGUAGE sql IMMUTABLE
  AS $$ SELECT eras[greatest(width_bucket(t, eras), 1)] $$;

-- Those of the times from t1 through t2.
CREATE FUNCTION qrtz_eras(eras bigint[], t1 bigint, t2 bigint) RETURNS bigint[]
LANGUAGE sql IMMUTABLE
  AS $$ SELECT eras[width_bucket(t1, eras) : greatest(width_bucket(t2, eras), 1)] $$;

ALTER TABLE qrtz_fire_history ADD era bigint NOT NULL DEFAULT 0;
ALTER TABLE qrtz_fire_history ALTER era DROP DEFAULT;

CREATE INDEX qrtz_fire_history_by_era_job
  ON qrtz_fire_history (era, sched_name, job_name, job_group, sched_time, fire_serial, attempt)
  WHERE job_name IS NOT NULL;
CREATE INDEX qrtz_fire_history_by_era_trigger
  ON qrtz_fire_history (era, sched_name, trigger_name, trigger_group, sched_time, fire_serial,
                        attempt)
  WHERE trigger_name <> '';

-- After the slow part, since nodes cannot renew leases while this table is locked.
ALTER TABLE qrtz_namespaces ADD history_eras bigint[] NOT NULL DEFAULT '{0}';

SELECT set_config('search_path', format('%I, pg_temp', current_schema()), true);

-- For records that are written without an era, such as those of an older node or backup.
CREATE FUNCTION qrtz_set_era() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  NEW.era := coalesce((SELECT qrtz_era(history_eras, NEW.sched_time) FROM qrtz_namespaces
                        WHERE sched_name = NEW.sched_name), 0);
  RETURN NEW;
END $$;
CREATE TRIGGER qrtz_set_era BEFORE INSERT ON qrtz_fire_history
  FOR EACH ROW WHEN (NEW.era IS NULL) EXECUTE FUNCTION qrtz_set_era();

-- Indexes that only the nodes which were running at an upgrade still need.
CREATE TABLE qrtz_retired_indexes (
  index_name text PRIMARY KEY,
  needed_by  text[] NOT NULL
);

-- A wait for the table holds up every turn, so it is brief.
CREATE FUNCTION qrtz_drop_retired_indexes() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET lock_timeout = '100ms' AS $$
DECLARE
  name text;
BEGIN
  FOR name IN
    DELETE FROM qrtz_retired_indexes
     WHERE NOT EXISTS (SELECT FROM qrtz_scheduler_state WHERE instance_name = ANY (needed_by))
    RETURNING index_name
  LOOP
    EXECUTE format('DROP INDEX IF EXISTS %I', name);
  END LOOP;
END $$;

INSERT INTO qrtz_retired_indexes
SELECT unnest(ARRAY['qrtz_fire_history_by_job', 'qrtz_fire_history_by_trigger']),
       ARRAY(SELECT DISTINCT instance_name::text FROM qrtz_scheduler_state
              WHERE qrtz_is_detent(instance_name));
SELECT qrtz_drop_retired_indexes();
