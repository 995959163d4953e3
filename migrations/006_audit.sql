-- Who changed what: one row for each turn in which calls changed something.
CREATE TABLE qrtz_audit (
  change_time bigint,
  turn        bigint,
  sched_name  text COLLATE "C",
  records     bytea NOT NULL,  -- a detent.v1.ListAuditRecordsResponse, oldest first
  PRIMARY KEY (sched_name, change_time, turn)
);

DO $$ BEGIN
  ALTER TABLE qrtz_audit ALTER records SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  NULL;
END $$;

-- The only caller that may resume the registration. NULL if it was made without authentication.
ALTER TABLE qrtz_workers ADD COLUMN caller text;
