#include "server/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "google/protobuf/descriptor.h"
#include "server/metrics/gauges.h"
#include "server/metrics/tally.h"
#include "store/enum_text.h"

namespace detent::server {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::Labels;

const Histogram::BucketBoundaries kWaitBuckets = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                                  0.1,   0.25,   0.5,   1,    2.5,   10};
const Histogram::BucketBoundaries kLatenessBuckets = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                      0.5,   1,    5,     15,   60,  600};
const Histogram::BucketBoundaries kRunBuckets = {0.01, 0.1, 0.5, 1, 5, 15, 60, 300, 1800, 7200};

double SecondsBetween(Metrics::TimePoint from, Metrics::TimePoint to) {
  return std::max(std::chrono::duration<double>(to - from).count(), 0.0);
}

struct HandlerSeries {
  Counter* started = nullptr;
  std::vector<std::pair<v1::FireState, Counter*>> outcomes;
  Histogram* lateness = nullptr;
  Histogram* durations = nullptr;
};

struct CallSeries {
  Counter* answers = nullptr;
  Histogram* durations = nullptr;
};

}  // namespace

struct Metrics::State {
  State(Engine& engine, store::Database& database) : gauges(engine, database) {}

  Family<Counter>& Counters(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }

  Family<Histogram>& Histograms(const std::string& name, const std::string& help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }

  // Needs turns_mutex. All of a handler's series begin together, so that a rate sees the first
  // failure.
  const HandlerSeries& SeriesOf(const std::string& ns, const std::string& handler) {
    const auto [entry, added] = handlers.try_emplace(BoundedKey(handlers, ns, handler));
    HandlerSeries& series = entry->second;
    if (!added) return series;
    const Labels labels = LabelsOf(entry->first);
    series.started = &started.Add(labels);
    series.lateness = &lateness.Add(labels, kLatenessBuckets);
    series.durations = &run_durations.Add(labels, kRunBuckets);
    for (const v1::FireState state :
         {v1::FIRE_STATE_SUCCEEDED, v1::FIRE_STATE_FAILED, v1::FIRE_STATE_TIMED_OUT,
          v1::FIRE_STATE_CANCELLED, v1::FIRE_STATE_LOST, v1::FIRE_STATE_DECLINED}) {
      Labels with_outcome = labels;
      with_outcome["outcome"] = absl::AsciiStrToLower(std::string(store::EnumText(state)));
      series.outcomes.emplace_back(state, &ended.Add(with_outcome));
    }
    series.outcomes.emplace_back(v1::FIRE_STATE_MISSED, &missed.Add(labels));
    series.outcomes.emplace_back(v1::FIRE_STATE_SKIPPED, &skipped.Add(labels));
    return series;
  }

  Gauges gauges;
  prometheus::Registry registry;
  Family<Counter>& started = Counters("detent_attempts_started_total", "Attempts sent to workers.");
  Family<Counter>& ended = Counters("detent_attempts_ended_total", "Attempts that have ended.");
  Family<Counter>& missed =
      Counters("detent_missed_times_total", "Scheduled times that a trigger was too late for.");
  Family<Counter>& skipped =
      Counters("detent_skipped_times_total", "Scheduled times that were left out on purpose.");
  Family<Histogram>& lateness = Histograms("detent_fire_lateness_seconds",
                                           "From a trigger's due time to the sending of its fire.");
  Family<Histogram>& run_durations =
      Histograms("detent_attempt_duration_seconds", "From the start of an attempt to its end.");
  Histogram& lock_waits =
      Histograms("detent_lock_wait_seconds", "How long a turn waited for its namespace's lock.")
          .Add({}, kWaitBuckets);
  Histogram& turn_durations =
      Histograms("detent_turn_duration_seconds", "How long a turn held its namespace's lock.")
          .Add({}, kWaitBuckets);
  Counter& failed_turns =
      Counters("detent_failed_turns_total", "Turns that did not get the lock or were rolled back.")
          .Add({});
  Family<Counter>& answers = Counters("detent_rpc_calls_total", "Calls answered or refused.");
  Family<Histogram>& call_durations =
      Histograms("detent_rpc_duration_seconds", "From the arrival of a call to its answer.");

  std::mutex turns_mutex;
  // Guarded by turns_mutex.
  absl::flat_hash_map<HandlerKey, HandlerSeries> handlers;
  Stalls stalls;

  std::mutex calls_mutex;
  // Guarded by calls_mutex.
  absl::flat_hash_map<std::pair<const google::protobuf::MethodDescriptor*, absl::StatusCode>,
                      CallSeries>
      calls;
};

Metrics::Metrics(Engine& engine, store::Database& database)
    : state_(std::make_unique<State>(engine, database)) {}

Metrics::~Metrics() = default;

void Metrics::CountTurn(const std::string& ns, Tally tally, TimePoint began, TimePoint locked) {
  const double held = SecondsBetween(locked, Clock::now());
  state_->lock_waits.Observe(SecondsBetween(began, locked));
  state_->turn_durations.Observe(held);
  {
    const std::scoped_lock lock(state_->turns_mutex);
    state_->stalls.erase(ns);
    for (const auto& [handler, counted] : tally.handlers()) {
      const HandlerSeries& series = state_->SeriesOf(ns, handler);
      series.started->Increment(static_cast<double>(counted.started));
      for (const auto& [state, counter] : series.outcomes)
        counter->Increment(static_cast<double>(counted.outcomes.at(state)));
      for (const double seconds : counted.lateness) series.lateness->Observe(seconds + held);
      for (const double seconds : counted.durations) series.durations->Observe(seconds);
    }
  }
  tally.WriteLog(ns);
}

void Metrics::CountFailedTurn(const std::string& ns, TimePoint began) {
  state_->failed_turns.Increment();
  const std::scoped_lock lock(state_->turns_mutex);
  state_->stalls.try_emplace(ns, began);
}

void Metrics::CountCall(const google::protobuf::MethodDescriptor& method, absl::StatusCode code,
                        TimePoint began) {
  // A stream asks for its next message ten times a second.
  if (method.server_streaming() && code == absl::StatusCode::kOk) return;
  const double seconds = SecondsBetween(began, Clock::now());
  const std::scoped_lock lock(state_->calls_mutex);
  CallSeries& series = state_->calls[{&method, code}];
  if (series.answers == nullptr) {
    Labels labels = {{"method", std::string(method.name())}};
    series.durations = &state_->call_durations.Add(labels, kWaitBuckets);
    labels["code"] = absl::StatusCodeToString(code);
    series.answers = &state_->answers.Add(labels);
  }
  series.answers->Increment();
  series.durations->Observe(seconds);
}

std::string Metrics::Scrape() {
  std::unique_lock lock(state_->turns_mutex);
  const Stalls stalls = state_->stalls;
  lock.unlock();
  std::vector<prometheus::MetricFamily> families = state_->gauges.Collect(stalls);
  std::ranges::move(state_->registry.Collect(), std::back_inserter(families));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace detent::server
