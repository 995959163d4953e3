#include "server/turn/journal.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "server/turn/views.h"
#include "store/events.h"
#include "store/schedule/proto_time.h"
#include "store/trigger_encoding.h"

namespace detent::server {
namespace {

// A fire's serial is its turn followed by this many bits.
constexpr int kFireBits = 22;

}  // namespace

store::FireId Journal::NewFireId(absl::Time scheduled) {
  if (fires_made_ == int64_t{1} << kFireBits) throw std::length_error("too many fires in one turn");
  return {.scheduled = scheduled, .serial = (turn_ << kFireBits) + fires_made_++};
}

v1::Event& Journal::Draft() {
  return event_.events().empty() ? *event_.add_events() : *event_.mutable_events(0);
}

void Journal::AddEvent(v1::FireRecord fire) {
  fire.clear_output();
  *Draft().mutable_fire() = std::move(fire);
  event_.AppendToString(&events_);
}

void Journal::Record(store::HistoryRow record) {
  record.end = now_;
  AddEvent(ViewOf(record));
  records_.push_back(std::move(record));
}

void Journal::Record(const store::TriggerRow& trigger, const schedule::TimeRun& times,
                     v1::FireState state, std::string reason) {
  store::HistoryRow run{{.key = {.fire = NewFireId(times.first)},
                         .job = trigger.job(),
                         .trigger = trigger.key(),
                         .handler = trigger.definition.handler(),
                         .reason = std::move(reason)}};
  run.state = state;
  run.end = now_;
  run.last_scheduled = times.last;
  run.count = times.count;
  AddEvent(ViewOf(run));
  runs_.push_back(std::move(run));
  runs_since_.push_back(std::max(trigger.previous.value_or(absl::UnixEpoch()),
                                 FromProto(store::StartTime(trigger.definition))));
}

void Journal::Announce(const store::FireRow& fire) { AddEvent(ViewOf(fire)); }

void Journal::Announce(const store::TriggerRow& trigger, v1::TriggerChange change,
                       const std::string& reason) {
  v1::TriggerEvent& event = *Draft().mutable_trigger();
  event.set_change(change);
  event.set_trigger_name(trigger.definition.name());
  event.set_trigger_group(trigger.definition.group());
  event.set_job_name(trigger.definition.job_name());
  event.set_job_group(trigger.definition.job_group());
  event.set_reason(reason);
  event_.AppendToString(&events_);
}

Journal::Mark Journal::mark() const {
  return {.records = records_.size(), .runs = runs_.size(), .event_bytes = events_.size()};
}

void Journal::Rewind(const Mark& mark) {
  records_.resize(mark.records);
  runs_.resize(mark.runs);
  runs_since_.resize(mark.runs);
  events_.resize(mark.event_bytes);
}

void Journal::FlushHistory() {
  tally_.Recorded(records_);
  tally_.Recorded(runs_);
  store::InsertHistory(db_, std::exchange(records_, {}));

  // Only a trigger's first run in this turn can continue a stored one.
  absl::flat_hash_set<store::Key> seen;
  std::vector<store::HistoryRow> firsts;
  std::vector<absl::Time> since;
  std::vector<store::HistoryRow> apart;
  for (size_t i = 0; i < runs_.size(); ++i) {
    const bool first = seen.insert(runs_[i].trigger).second;
    (first ? firsts : apart).push_back(std::move(runs_[i]));
    if (first) since.push_back(runs_since_[i]);
  }
  const std::vector<bool> added = store::ExtendRuns(db_, firsts, since);
  for (size_t i = 0; i < firsts.size(); ++i) {
    if (!added[i]) apart.push_back(std::move(firsts[i]));
  }
  store::InsertHistory(db_, apart);
  runs_.clear();
  runs_since_.clear();
}

void Journal::Close(int64_t turn, absl::Time time, const std::string& node) {
  FlushHistory();
  store::InsertTurn(db_, {.turn = turn, .time = time, .events = std::move(events_)}, node);
}

}  // namespace detent::server
