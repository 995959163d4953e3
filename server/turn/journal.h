#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "detent/v1/scheduler.pb.h"
#include "server/metrics/tally.h"
#include "store/fires.h"
#include "store/history.h"
#include "store/triggers.h"

namespace detent::server {

// What one turn adds to the history and the events.
class Journal {
 public:
  struct Mark {
    size_t records = 0;
    size_t runs = 0;
    size_t event_bytes = 0;
  };

  Journal(store::Namespace& db, int64_t turn, absl::Time now) : db_(db), turn_(turn), now_(now) {}

  store::FireId NewFireId(absl::Time scheduled);

  // An attempt has ended.
  void Record(store::HistoryRow record);

  // Times of `trigger` will not fire.
  void Record(const store::TriggerRow& trigger, const schedule::TimeRun& times, v1::FireState state,
              std::string reason);

  // An attempt was queued or started.
  void Announce(const store::FireRow& fire);

  void Announce(const store::TriggerRow& trigger, v1::TriggerChange change,
                const std::string& reason = "");

  // Rewind takes back what was added since the mark. No flush may come between them.
  [[nodiscard]] Mark mark() const;
  void Rewind(const Mark& mark);

  // Writes the history so far, so that statements can read it.
  void FlushHistory();

  // Writes the rest, with the row that proves the turn. A draft learns its number only at the end.
  void Close(int64_t turn, absl::Time time, const std::string& node);

  Tally& tally() { return tally_; }

 private:
  v1::Event& Draft();
  void AddEvent(v1::FireRecord fire);

  store::Namespace& db_;
  int64_t turn_;
  absl::Time now_;
  int64_t fires_made_ = 0;
  std::vector<store::HistoryRow> records_;
  std::vector<store::HistoryRow> runs_;
  // For each run, the time before which no record may be extended by it.
  std::vector<absl::Time> runs_since_;
  // A serialized WatchFiredResponse.
  std::string events_;
  // Holds one event at a time, and keeps its memory.
  v1::WatchFiredResponse event_;
  Tally tally_;
};

}  // namespace detent::server
