-- An index for each filter of the lists. Those by group leave out the default one, so that
-- schedules without groups do not pay for them.
CREATE INDEX qrtz_job_details_by_handler
  ON qrtz_job_details (sched_name, job_class_name, job_name, job_group) WHERE job_class_name <> '';
CREATE INDEX qrtz_job_details_by_group
  ON qrtz_job_details (sched_name, job_group, job_name) WHERE job_group <> 'DEFAULT';
CREATE INDEX qrtz_triggers_by_job_group
  ON qrtz_triggers (sched_name, job_group, trigger_name, trigger_group)
  WHERE job_group <> 'DEFAULT';
CREATE INDEX qrtz_fire_history_by_job_group
  ON qrtz_fire_history (sched_name, job_group, sched_time, fire_serial, attempt)
  WHERE job_group <> 'DEFAULT';
CREATE INDEX qrtz_fire_history_by_trigger_group
  ON qrtz_fire_history (sched_name, trigger_group, sched_time, fire_serial, attempt)
  WHERE trigger_group <> 'DEFAULT' AND trigger_group <> '';
