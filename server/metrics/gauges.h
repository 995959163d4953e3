// The metrics that are read off the node and the database at each scrape.
#pragma once

#include <prometheus/labels.h>
#include <prometheus/metric_family.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/turn/worker.h"
#include "store/connection.h"
#include "store/survey.h"

namespace detent::server {

class Engine;

// The most namespaces or handlers that one metric names.
inline constexpr size_t kMostNames = 250;

// A namespace and a handler.
using HandlerKey = std::pair<std::string, std::string>;

// The handler's own key if `known` has it or has room for it, and otherwise one that the rest
// share.
template <typename Map>
HandlerKey BoundedKey(const Map& known, const std::string& ns, const std::string& handler) {
  HandlerKey key(ns, handler);
  if (known.size() < kMostNames || known.contains(key)) return key;
  return {"(other)", "(other)"};
}

inline prometheus::Labels LabelsOf(const HandlerKey& key) {
  return {{"namespace", key.first}, {"handler", key.second}};
}

// By namespace, since when all of this node's turns have failed.
using Stalls = absl::flat_hash_map<std::string, Clock::time_point>;

// A node that nobody scrapes asks the database nothing. Thread-safe.
class Gauges {
 public:
  Gauges(Engine& engine, store::Database& database);

  std::vector<prometheus::MetricFamily> Collect(const Stalls& stalls);

 private:
  // Null while the database does not answer.
  std::shared_ptr<const store::Survey> RecentSurvey();
  std::shared_ptr<const store::Survey> TakeSurvey();

  Engine& engine_;
  // For the thread that has set `surveying_`.
  store::Connection connection_;
  std::mutex mutex_;
  // Guarded by mutex_.
  bool surveying_ = false;
  std::shared_ptr<const store::Survey> survey_;
  Clock::time_point survey_expiry_;
};

}  // namespace detent::server
