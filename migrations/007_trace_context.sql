-- The W3C traceparent of the call that made the trigger, for its first fire.
ALTER TABLE qrtz_triggers ADD traceparent text;
