#include "store/triggers.h"

#include <utility>

#include "store/enum_text.h"
#include "store/job_data.h"
#include "store/pauses.h"
#include "store/schedule/proto_time.h"
#include "store/trigger_encoding.h"

namespace detent::store {
namespace {

using Triggers = std::span<const TriggerRow* const>;

// The last columns come from the detail table of the trigger's type.
constexpr char kLoadTriggers[] = R"sql(
  SELECT t.ctid, trigger_name, trigger_group, job_name, job_group, handler, description,
         calendar_name, priority, start_time, end_time, jitter, misfire_threshold, job_data,
         schedule_hash, definition_hash, traceparent, trigger_state, next_fire_time, prev_fire_time,
         fire_delay, error_reason, acquired_by, pause_inherited, paused_time, pause_reason,
         misfire_latest, misfire_instr, trigger_type, time_zone_id, d.*
    FROM unnest($2::tid[]) AS u (id)
   CROSS JOIN LATERAL (SELECT ctid, * FROM qrtz_triggers WHERE ctid = u.id LIMIT 1) t
    LEFT JOIN LATERAL (
          SELECT times_triggered, repeat_count, repeat_interval, NULL AS text1, NULL AS text2,
                 NULL AS text3, NULL::bool AS bool1, NULL::bool AS bool2
            FROM qrtz_simple_triggers
           WHERE t.trigger_type = 'SIMPLE' AND sched_name = $1
             AND trigger_name = t.trigger_name AND trigger_group = t.trigger_group
       UNION ALL
          SELECT 0, NULL, NULL, cron_expression, time_zone_id, NULL, NULL, NULL
            FROM qrtz_cron_triggers
           WHERE t.trigger_type = 'CRON' AND sched_name = $1
             AND trigger_name = t.trigger_name AND trigger_group = t.trigger_group
       UNION ALL
          SELECT coalesce(int_prop_2, 0), long_prop_1, int_prop_1, str_prop_1, str_prop_2,
                 str_prop_3, bool_prop_1, bool_prop_2
            FROM qrtz_simprop_triggers
           WHERE t.trigger_type IN ('CAL_INT', 'DAILY_I') AND sched_name = $1
             AND trigger_name = t.trigger_name AND trigger_group = t.trigger_group
           LIMIT 1) d ON true)sql";

constexpr char kInsertTriggers[] = R"sql(
  INSERT INTO qrtz_triggers (sched_name, trigger_name, trigger_group, job_name, job_group, handler,
      description, calendar_name, priority, trigger_type, start_time, end_time, jitter,
      misfire_threshold, misfire_latest, misfire_instr, time_zone_id, job_data, schedule_hash,
      definition_hash, trigger_state, next_fire_time, prev_fire_time, fire_delay, error_reason,
      pause_inherited, paused_time, pause_reason, traceparent)
  SELECT $1::text, unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]),
         unnest($6::text[]), unnest($7::text[]), unnest($8::text[]), unnest($9::bigint[]),
         unnest($10::text[]), unnest($11::bigint[]), unnest($12::bigint[]), unnest($13::bigint[]),
         unnest($14::bigint[]), unnest($15::bool[]), unnest($16::bigint[]), unnest($17::text[]),
         unnest($18::bytea[]), unnest($19::bigint[]), unnest($20::bigint[]), unnest($21::text[]),
         unnest($22::bigint[]), unnest($23::bigint[]), unnest($24::bigint[]), unnest($25::text[]),
         unnest($26::bool[]), unnest($27::bigint[]), unnest($28::text[]), unnest($29::text[]))sql";

constexpr char kInsertSimple[] = R"sql(
  INSERT INTO qrtz_simple_triggers (sched_name, trigger_name, trigger_group, repeat_count,
      repeat_interval, times_triggered)
  SELECT $1::text, unnest($2::text[]), unnest($3::text[]), unnest($4::bigint[]),
         unnest($5::bigint[]), unnest($6::bigint[]))sql";

constexpr char kInsertCron[] = R"sql(
  INSERT INTO qrtz_cron_triggers (sched_name, trigger_name, trigger_group, cron_expression,
      time_zone_id)
  SELECT $1::text, unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]))sql";

constexpr char kInsertProperties[] = R"sql(
  INSERT INTO qrtz_simprop_triggers (sched_name, long_prop_2, trigger_name, trigger_group,
      str_prop_1, str_prop_2, str_prop_3, int_prop_1, int_prop_2, long_prop_1, bool_prop_1,
      bool_prop_2)
  SELECT $1::text, 0, unnest($2::text[]), unnest($3::text[]), unnest($4::text[]),
         unnest($5::text[]), unnest($6::text[]), unnest($7::bigint[]), unnest($8::bigint[]),
         unnest($9::bigint[]), unnest($10::bool[]), unnest($11::bool[]))sql";

constexpr char kSaveTriggers[] = R"sql(
  UPDATE qrtz_triggers t
     SET (start_time, trigger_state, next_fire_time, prev_fire_time, fire_delay, error_reason,
          pause_inherited, paused_time, pause_reason, acquired_by)
       = (coalesce(u.start, t.start_time), u.state, u.next, u.previous, u.delay, u.error,
          u.inherited, u.paused, u.reason, NULL)
    FROM (SELECT unnest($2::tid[]), unnest($3::bigint[]), unnest($4::text[]), unnest($5::bigint[]),
                 unnest($6::bigint[]), unnest($7::bigint[]), unnest($8::text[]), unnest($9::bool[]),
                 unnest($10::bigint[]), unnest($11::text[]))
           AS u (id, start, state, next, previous, delay, error, inherited, paused, reason)
   WHERE t.ctid = u.id AND t.sched_name IS NOT DISTINCT FROM $1)sql";

constexpr char kSaveSimple[] = R"sql(
  UPDATE qrtz_simple_triggers d SET (times_triggered, repeat_count) = (u.fired, u.repeats)
    FROM unnest($2::text[], $3::text[], $4::bigint[], $5::bigint[]) AS u (name, grp, fired, repeats),
         LATERAL (SELECT ctid FROM qrtz_simple_triggers
                   WHERE sched_name = $1 AND trigger_name = u.name AND trigger_group = u.grp
                   LIMIT 1) found
   WHERE d.ctid = found.ctid)sql";

constexpr char kSaveProperties[] = R"sql(
  UPDATE qrtz_simprop_triggers d SET int_prop_2 = u.fired
    FROM unnest($2::text[], $3::text[], $4::bigint[]) AS u (name, grp, fired),
         LATERAL (SELECT ctid FROM qrtz_simprop_triggers
                   WHERE sched_name = $1 AND trigger_name = u.name AND trigger_group = u.grp
                   LIMIT 1) found
   WHERE d.ctid = found.ctid)sql";

// The foreign keys are checked when the whole statement is done. Every detail table is searched,
// because a damaged trigger may have a row in the wrong one.
constexpr char kDeleteTriggers[] = R"sql(
  WITH gone AS (
    DELETE FROM qrtz_triggers WHERE ctid = ANY ($2::tid[])
    RETURNING trigger_name AS name, trigger_group AS grp),
  simple AS (
    DELETE FROM qrtz_simple_triggers WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM qrtz_simple_triggers
               WHERE sched_name = $1 AND trigger_name = name AND trigger_group = grp) FROM gone))),
  cron AS (
    DELETE FROM qrtz_cron_triggers WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM qrtz_cron_triggers
               WHERE sched_name = $1 AND trigger_name = name AND trigger_group = grp) FROM gone))),
  properties AS (
    DELETE FROM qrtz_simprop_triggers WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM qrtz_simprop_triggers
               WHERE sched_name = $1 AND trigger_name = name AND trigger_group = grp) FROM gone))),
  blob AS (
    DELETE FROM qrtz_blob_triggers WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM qrtz_blob_triggers
               WHERE sched_name = $1 AND trigger_name = name AND trigger_group = grp) FROM gone)))
  SELECT 1 FROM gone)sql";

void ReadDefinition(Row& row, TriggerRow& stored) {
  v1::Trigger& trigger = stored.definition;
  trigger.set_name(row.Text());
  trigger.set_group(row.Text());
  trigger.set_job_name(row.Text());
  trigger.set_job_group(row.Text());
  trigger.set_handler(row.Text());
  trigger.set_description(row.Text());
  trigger.set_calendar_name(row.Text());
  trigger.set_priority(row.Int32());
  *trigger.mutable_start_time() = ToProto(row.Time());
  if (const auto end = row.OptionalTime()) *trigger.mutable_end_time() = ToProto(*end);
  if (const auto jitter = NullIfZero(row.Span())) *trigger.mutable_jitter() = ToProto(*jitter);
  if (const auto threshold = row.OptionalInt()) {
    *trigger.mutable_misfire_threshold() = ToProto(absl::Milliseconds(*threshold));
  }
  stored.unreadable = ReadJobData(row.Binary(), trigger, stored.java_data, "its data");
  stored.schedule_hash = row.OptionalInt();
  stored.definition_hash = row.OptionalInt();
  stored.traceparent = row.Text();
}

void ReadStatus(Row& row, TriggerRow& stored) {
  const std::string_view state = row.View();
  stored.state =
      state == "PAUSED_BLOCKED" ? v1::TRIGGER_STATE_PAUSED : EnumFromText<v1::TriggerState>(state);
  stored.progress.next = row.OptionalTime();
  stored.previous = row.OptionalTime();
  stored.delay = row.Span();
  stored.error_reason = row.Text();
  stored.acquired_by = row.Text();
  const bool inherited = row.Bool();
  stored.own_pause = ReadPause(row, v1::PAUSE_SCOPE_TRIGGER);
  if (stored.state == v1::TRIGGER_STATE_UNSPECIFIED) {
    stored.state = v1::TRIGGER_STATE_ERROR;
    stored.error_reason = fmt::format("its stored state, \"{}\", is unknown", state);
  }
  // The state decides, since other programs may pause and resume by changing it alone.
  if (stored.state != v1::TRIGGER_STATE_PAUSED) {
    if (stored.state != v1::TRIGGER_STATE_ERROR) stored.own_pause.reset();
  } else if (!inherited && !stored.own_pause) {
    const absl::Time next = stored.progress.next.value_or(absl::UnixEpoch());
    stored.own_pause = MakePause(v1::PAUSE_SCOPE_TRIGGER, next - absl::Milliseconds(1),
                                 "paused directly in the database");
  }
}

// A column made of one field of the definitions.
template <typename Get>
Param Field(Triggers triggers, Get get) {
  return Column(triggers, [&](const TriggerRow* row) -> decltype(auto) {
    return std::invoke(get, row->definition);
  });
}

Param Names(Triggers triggers) { return Field(triggers, &v1::Trigger::name); }
Param Groups(Triggers triggers) { return Field(triggers, &v1::Trigger::group); }

Param TimesTriggered(Triggers triggers, int64_t most) {
  return Column(triggers, [&](auto* row) { return std::min(row->progress.times_triggered, most); });
}

// Calls `write` with the columns from trigger_state to pause_reason.
template <typename Write>
void WithStatus(Triggers triggers, Write write) {
  constexpr absl::Time kNone = absl::FromUnixMillis(-1);
  write(Column(triggers, [](auto* row) { return EnumText(row->state); }),
        Column(triggers, [&](auto* row) { return row->progress.next.value_or(kNone); }),
        Column(triggers, [&](auto* row) { return row->previous.value_or(kNone); }),
        Column(triggers, &TriggerRow::delay),
        Column(triggers, [](auto* row) { return NullIfEmpty(row->error_reason); }),
        Column(triggers,
               [](auto* row) { return row->state == v1::TRIGGER_STATE_PAUSED && !row->own_pause; }),
        Column(triggers,
               [](auto* row) {
                 const auto& pause = row->own_pause;
                 return pause ? std::optional(FromProto(pause->pause_time())) : std::nullopt;
               }),
        Column(triggers, [](auto* row) {
          return row->own_pause ? NullIfEmpty(row->own_pause->reason()) : std::nullopt;
        }));
}

struct ByTable {
  explicit ByTable(Triggers triggers) {
    for (const TriggerRow* row : triggers) {
      if (!row->unreadable.empty()) continue;
      const std::string_view type = TriggerType(row->definition);
      (type == "SIMPLE" ? simple : type == "CRON" ? cron : properties).push_back(row);
    }
  }

  std::vector<const TriggerRow*> simple;
  std::vector<const TriggerRow*> cron;
  std::vector<const TriggerRow*> properties;
};

void InsertDetails(Namespace& db, Triggers triggers) {
  const auto [simple, cron, properties] = ByTable(triggers);
  if (!simple.empty()) {
    db.Post(kInsertSimple, Names(simple), Groups(simple), Field(simple, SimpleRepeatCount),
            Field(simple, [](auto& trigger) { return FromProto(trigger.simple().interval()); }),
            TimesTriggered(simple, INT64_MAX));
  }
  if (!cron.empty()) {
    db.Post(kInsertCron, Names(cron), Groups(cron),
            Field(cron, [](auto& trigger) { return trigger.cron().expression(); }),
            Field(cron, [](auto& trigger) { return trigger.cron().time_zone(); }));
  }
  if (!properties.empty()) {
    std::vector<SimpleProperties> values;
    values.reserve(properties.size());
    for (const TriggerRow* row : properties) values.push_back(EncodeProperties(row->definition));
    db.Post(kInsertProperties, Names(properties), Groups(properties),
            Column(values, &SimpleProperties::text1), Column(values, &SimpleProperties::text2),
            Column(values, [](auto& value) { return NullIfEmpty(value.text3); }),
            Column(values, &SimpleProperties::int1), TimesTriggered(properties, INT32_MAX),
            Column(values, &SimpleProperties::long1), Column(values, &SimpleProperties::bool1),
            Column(values, &SimpleProperties::bool2));
  }
}

}  // namespace

Later<std::vector<TriggerRow>> RequestTriggers(Namespace& db, std::span<const RowId> rows) {
  if (rows.empty()) return Nothing<std::vector<TriggerRow>>;
  return Mapped(db.Request(kLoadTriggers, Column(rows)), [](Row& row) {
    TriggerRow stored{.row = row.Id()};
    ReadDefinition(row, stored);
    ReadStatus(row, stored);
    ReadSchedule(row, stored);
    return stored;
  });
}

std::vector<TriggerRow> LoadTriggers(Namespace& db, std::span<const RowId> rows) {
  return RequestTriggers(db, rows)();
}

void InsertTriggers(Namespace& db, Triggers triggers) {
  using v1::Trigger;
  if (triggers.empty()) return;
  WithStatus(triggers, [&](auto... status) {
    db.Post(
        kInsertTriggers, Names(triggers), Groups(triggers), Field(triggers, &Trigger::job_name),
        Field(triggers, &Trigger::job_group), Field(triggers, &Trigger::handler),
        Field(triggers, [](auto& trigger) { return NullIfEmpty(trigger.description()); }),
        Field(triggers, [](auto& trigger) { return NullIfEmpty(trigger.calendar_name()); }),
        Field(triggers, &Trigger::priority), Field(triggers, TriggerType),
        Field(triggers, [](auto& trigger) { return FromProto(StartTime(trigger)); }),
        Field(triggers, [](auto& trigger) { return FromProto(trigger.end_time()); }),
        Field(triggers, [](auto& trigger) { return NullIfZero(FromProto(trigger.jitter())); }),
        Field(triggers,
              [](auto& trigger) {
                return If(trigger.has_misfire_threshold(), FromProto(trigger.misfire_threshold()));
              }),
        Field(triggers, [](auto& trigger) { return trigger.misfire() == v1::MISFIRE_FIRE_LATEST; }),
        Field(triggers, MisfireCode),
        Field(triggers,
              [](auto& trigger) { return NullIfEmpty(trigger.daily_time_interval().time_zone()); }),
        Column(triggers,
               [&](auto* row) { return WriteJobData(db, row->definition, row->java_data); }),
        Column(triggers, &TriggerRow::schedule_hash),
        Column(triggers, &TriggerRow::definition_hash), std::move(status)...,
        Column(triggers, [](auto* row) { return NullIfEmpty(row->traceparent); }));
  });
  InsertDetails(db, triggers);
}

void SaveTriggers(Namespace& db, std::span<const TriggerRow> triggers) {
  if (triggers.empty()) return;
  std::vector<const TriggerRow*> rows;
  rows.reserve(triggers.size());
  for (const TriggerRow& trigger : triggers) rows.push_back(&trigger);
  WithStatus(rows, [&](auto... status) {
    db.WriteExactly(
        rows.size(), kSaveTriggers, Column(rows, &TriggerRow::row),
        Column(rows,
               [](auto* row) { return If(row->restarted, FromProto(StartTime(row->definition))); }),
        std::move(status)...);
  });
  // A finished one-off only waits to be swept, and nothing reads its count.
  std::erase_if(rows, [](const TriggerRow* row) {
    return row->definition.has_at() && row->state == v1::TRIGGER_STATE_COMPLETE;
  });
  const auto [simple, cron, properties] = ByTable(rows);
  if (!simple.empty()) {
    db.Post(kSaveSimple, Names(simple), Groups(simple), TimesTriggered(simple, INT64_MAX),
            Field(simple, SimpleRepeatCount));
  }
  if (!properties.empty()) {
    db.Post(kSaveProperties, Names(properties), Groups(properties),
            TimesTriggered(properties, INT32_MAX));
  }
}

void DeleteTriggers(Namespace& db, std::span<const RowId> rows) {
  db.WriteExactly(rows.size(), kDeleteTriggers, Column(rows));
}

}  // namespace detent::store
