// What the threads of a run share: its evidence, its clock and its dice.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <utility>

#include "absl/random/distributions.h"
#include "absl/time/clock.h"
#include "tests/chaos/checker/evidence.h"
#include "tests/support/requests.h"

namespace detent::chaos {

// The database's clock. absl::Now() only estimates it.
inline absl::Time Now() { return absl::FromChrono(std::chrono::system_clock::now()); }

// From a v1::Fire or a v1::FireRecord.
template <typename Message>
AttemptFacts FactsOf(const Message& message, const std::string& process) {
  return {.fire_id = std::string(message.fire_id()),
          .attempt = message.attempt(),
          .job = std::string(message.job_name()),
          .trigger = std::string(message.trigger_name()),
          .scheduled = test::FromProto(message.scheduled_time()),
          .recovering = message.recovering(),
          .process = process};
}

// Collects evidence. Thread-safe.
class Notebook {
 public:
  void Add(Call call) { Append(evidence_.calls, std::move(call)); }
  void Add(Fault fault) { Append(evidence_.faults, std::move(fault)); }
  void AddIncident(const std::string& what) {
    Append(evidence_.incidents, Describe(Now()) + " " + what);
  }

  // Runs `work` on a new thread, and notes what it throws as an incident.
  template <typename Work>
  std::jthread Spawn(Work work) {
    return std::jthread([this, work = std::move(work)]() mutable {
      try {
        work();
      } catch (const std::exception& error) {
        AddIncident(error.what());
      }
    });
  }

  Evidence Take() {
    const std::scoped_lock lock(mutex_);
    return std::move(evidence_);
  }

 private:
  template <typename Item>
  void Append(std::vector<Item>& items, Item item) {
    const std::scoped_lock lock(mutex_);
    items.push_back(std::move(item));
  }

  std::mutex mutex_;
  Evidence evidence_;  // Guarded by mutex_.
};

// One thread's choices and waits. The seed fixes the choices, but not how the threads interleave.
class Dice {
 public:
  // No wait goes beyond `end`.
  Dice(uint32_t seed, absl::Time end) : engine_(seed), end_(end) {}

  // Dice for another thread.
  Dice Split() { return {static_cast<uint32_t>(engine_()), end_}; }

  bool Chance(double share) { return absl::Bernoulli(engine_, share); }
  int Below(size_t bound) { return absl::Uniform(engine_, 0, static_cast<int>(bound)); }
  absl::Duration Between(absl::Duration low, absl::Duration high) {
    return low + (high - low) * absl::Uniform(engine_, 0.0, 1.0);
  }
  template <typename Items>
  auto& Pick(Items& items) {
    return items[Below(std::size(items))];
  }
  template <typename Items>
  void Shuffle(Items& items) {
    std::ranges::shuffle(items, engine_);
  }

  // Returns whether the run goes on afterwards.
  bool Wait(absl::Duration span) const {
    absl::SleepFor(std::min(span, end_ - Now()));
    return Now() < end_;
  }
  bool Wait(absl::Duration low, absl::Duration high) { return Wait(Between(low, high)); }

 private:
  std::mt19937 engine_;
  absl::Time end_;
};

}  // namespace detent::chaos
