#include "server/metrics/gauges.h"

#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "server/node/engine.h"

namespace detent::server {
namespace {

using prometheus::Registry;

// Well within the ten seconds that Prometheus gives a scrape.
constexpr std::chrono::seconds kSurveyPatience(3);
// For each namespace and queue in a survey: over a hundred times what it costs, so that frequent
// scrapes do not load the database. A measured time would make the values stalest under load.
constexpr std::chrono::milliseconds kSurveyReuse(3);
constexpr std::chrono::seconds kLongestSurveyReuse(30);

auto& Declare(Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

void AddWorkers(Registry& registry, const std::vector<Engine::Pulse>& workers) {
  Declare(registry, "detent_workers", "Workers connected to this node.")
      .Add({})
      .Set(static_cast<double>(workers.size()));
  struct Slots {
    double all = 0;
    double busy = 0;
  };
  absl::flat_hash_map<HandlerKey, Slots> by_handler;
  for (const Engine::Pulse& pulse : workers) {
    for (const std::string& handler : pulse.worker->hello.handlers()) {
      Slots& slots = by_handler[BoundedKey(by_handler, pulse.worker->ns, handler)];
      slots.all += pulse.worker->hello.slots();
      slots.busy += static_cast<double>(pulse.held);
    }
  }
  auto& all = Declare(registry, "detent_slots", "Slots of this node's workers of a handler.");
  auto& busy = Declare(registry, "detent_busy_slots", "Those of the slots that hold a fire.");
  for (const auto& [key, slots] : by_handler) {
    all.Add(LabelsOf(key)).Set(slots.all);
    busy.Add(LabelsOf(key)).Set(slots.busy);
  }
}

void AddStalls(Registry& registry, const Stalls& stalls) {
  std::vector<std::pair<Clock::time_point, std::string>> longest;
  for (const auto& [ns, since] : stalls) longest.emplace_back(since, ns);
  std::ranges::sort(longest);
  longest.resize(std::min(longest.size(), kMostNames));
  auto& stalled = Declare(registry, "detent_stalled_seconds",
                          "How long all of this node's turns in a namespace have been failing.");
  for (const auto& [since, ns] : longest) {
    stalled.Add({{"namespace", ns}})
        .Set(std::chrono::duration<double>(Clock::now() - since).count());
  }
}

void AddSurvey(Registry& registry, const store::Survey& survey) {
  const auto age_of = [&](const store::HandlerQueue& queue) {
    return absl::ToDoubleSeconds(survey.now - queue.due);
  };
  Declare(registry, "detent_oldest_due_age_seconds",
          "How long the oldest due trigger or fire of the cluster has waited; 0 if none is due.")
      .Add({})
      .Set(survey.overdue.empty() ? 0 : age_of(survey.overdue.front()));

  auto& overdue = Declare(registry, "detent_overdue_seconds",
                          "How long the oldest due trigger or fire of a handler has waited.");
  // Each kind has its own limit, so that abandoned handlers cannot hide one that is behind.
  std::array<size_t, 2> named{};
  for (const store::HandlerQueue& one : survey.overdue) {
    if (named.at(one.has_worker ? 1 : 0)++ >= kMostNames) continue;
    prometheus::Labels labels = LabelsOf({one.ns, one.handler});
    labels["has_worker"] = one.has_worker ? "true" : "false";
    overdue.Add(labels).Set(age_of(one));
  }

  auto& errors = Declare(registry, "detent_triggers_in_error",
                         "Triggers of a namespace in the error state, counted up to 100.");
  for (size_t i = 0; i < std::min(survey.errors.size(), kMostNames); ++i) {
    errors.Add({{"namespace", survey.errors[i].ns}}).Set(survey.errors[i].triggers);
  }
}

}  // namespace

Gauges::Gauges(Engine& engine, store::Database& database)
    : engine_(engine), connection_(database, kSurveyPatience) {}

std::vector<prometheus::MetricFamily> Gauges::Collect(const Stalls& stalls) {
  Registry registry;
  Declare(registry, "detent_build_info", "Always 1.").Add({{"version", DETENT_VERSION}}).Set(1);
  const bool ready = engine_.Readiness().ok();
  Declare(registry, "detent_ready", "1 while the node can serve calls.").Add({}).Set(ready ? 1 : 0);
  AddWorkers(registry, engine_.Pulses());
  AddStalls(registry, stalls);
  const std::shared_ptr<const store::Survey> survey = ready ? RecentSurvey() : nullptr;
  Declare(registry, "detent_survey_success", "1 if the database could say what is overdue.")
      .Add({})
      .Set(survey ? 1 : 0);
  if (survey) AddSurvey(registry, *survey);
  return registry.Collect();
}

std::shared_ptr<const store::Survey> Gauges::RecentSurvey() {
  std::unique_lock lock(mutex_);
  const Clock::time_point start = Clock::now();
  // Scrapes that queued up here would leave no thread to answer /healthz.
  if (start < survey_expiry_ || std::exchange(surveying_, true)) return survey_;
  lock.unlock();
  std::shared_ptr<const store::Survey> survey = TakeSurvey();
  lock.lock();
  surveying_ = false;
  survey_ = std::move(survey);
  const Clock::duration reuse =
      survey_ ? kSurveyReuse * static_cast<int64_t>(survey_->extent) : Clock::now() - start;
  survey_expiry_ = Clock::now() + std::min<Clock::duration>(reuse, kLongestSurveyReuse);
  return survey_;
}

std::shared_ptr<const store::Survey> Gauges::TakeSurvey() {
  try {
    store::Transaction transaction(connection_, store::Connection::Access::kReadSnapshot);
    return std::make_shared<const store::Survey>(store::TakeSurvey(transaction));
  } catch (const store::DatabaseError& error) {
    spdlog::warn("could not read what is overdue for the metrics: {}", error.what());
    return nullptr;
  }
}

}  // namespace detent::server
