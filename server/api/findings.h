// The sentences of Explain: one method for each thing that can be the case.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "detent/v1/explain.pb.h"
#include "store/cluster.h"
#include "store/fires.h"
#include "store/history.h"
#include "store/triggers.h"

namespace detent::server {

// Why a record says that times were skipped.
v1::Cause CauseOfSkip(const store::HistoryRow& record);

// Whether the question is about the present or about a past time.
enum class Tense : uint8_t { kPresent, kPast };

class Findings {
 public:
  Findings(absl::Time now, absl::TimeZone zone) : now_(now), zone_(zone) {}

  // What holds a job up.
  void NotFiring(const std::string& why);
  void InError(const store::TriggerRow& trigger);
  void Paused(const v1::Pause& layer, const store::TriggerRow* trigger, const store::Key& job);
  void NoWorker(const std::string& handler, std::optional<absl::Time> owed_since);
  void NoFreeSlot(const std::string& handler, const store::Capacity& capacity, absl::Time due);
  void Blocked(absl::Time due, const store::FireRow& run);

  // Attempts that have not ended. `failure` is the one before, if that is known.
  void Retrying(const store::FireRow& fire, const store::HistoryRow* failure);
  void Running(const store::FireRow& fire);
  void AboutToRun(absl::Time due);

  // A fire's last attempt, or times that did not fire. `run` is the one that was in their way.
  void Ended(const store::HistoryRow& record, const v1::FireRecord* run, Tense tense);
  // A first attempt that began long after its time. It must follow its fire's own finding.
  void StartedLate(const store::Attempt& attempt, const v1::FireRecord* run);

  // The schedule.
  void Excluded(const store::TriggerRow& trigger, absl::Time time);
  void NextTime(const store::TriggerRow& trigger);
  void NothingDueAt(absl::Time time, absl::Time latest);
  void NoTimeLeft(bool job_exists);
  void NoTimeBy(absl::Time time);
  void NoRecord(const store::TriggerRow& trigger, absl::Time time);

  // The most important first, without repeats, and only a few of each kind.
  [[nodiscard]] std::vector<v1::Finding> Ranked() const;

 private:
  v1::Finding& Add(v1::Cause cause, absl::Time time, const std::string& text,
                   const std::string& next_step = "");
  void TimesNotFired(const store::HistoryRow& record, const v1::FireRecord* run, Tense tense);
  [[nodiscard]] std::string When(absl::Time time) const;
  // With how long ago or how far off it is.
  [[nodiscard]] std::string WhenAndHowFar(absl::Time time) const;
  // `the run for Fri 2030-03-01 09:00 UTC`.
  [[nodiscard]] std::string RunFor(const store::Attempt& attempt) const;

  absl::Time now_;
  absl::TimeZone zone_;
  std::vector<v1::Finding> findings_;
};

}  // namespace detent::server
