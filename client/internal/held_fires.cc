#include "client/internal/held_fires.h"

namespace detent::internal {
namespace {

constexpr size_t kSettledPerGeneration = 16384;
// A batch ends with the result that passes this. One result is little over 1 MiB at most.
constexpr size_t kBatchBytes = size_t{2} * 1024 * 1024;

}  // namespace

std::shared_ptr<FireContext> HeldFires::Admit(v1::Fire fire) {
  Key key = KeyOf(fire);
  if (settled_.contains(key) || settled_earlier_.contains(key)) return nullptr;
  const auto [entry, is_new] = held_.try_emplace(std::move(key));
  if (!is_new) return nullptr;
  ++unfinished_;
  entry->second.context = std::make_shared<FireContext>(std::move(fire));
  return entry->second.context;
}

bool HeldFires::Start(const v1::Fire& fire) {
  const auto entry = held_.find(KeyOf(fire));
  if (entry == held_.end() || entry->second.stage != Stage::kQueued) return false;
  entry->second.stage = Stage::kRunning;
  return true;
}

void HeldFires::Finish(v1::Result result) {
  Attempt& attempt = held_.at(KeyOf(result));
  Finish(attempt, std::move(result));
}

void HeldFires::Finish(Attempt& attempt, v1::Result result) {
  --unfinished_;
  unsent_.push_back(KeyOf(result));
  attempt = {.stage = Stage::kFinished, .result = std::make_unique<v1::Result>(std::move(result))};
}

void HeldFires::Settle(const v1::Receipt& receipt) {
  Key key = KeyOf(receipt);
  const auto entry = held_.find(key);
  if (entry == held_.end() || entry->second.stage != Stage::kFinished) return;
  held_.erase(entry);
  if (settled_.size() >= kSettledPerGeneration) {
    settled_earlier_ = std::exchange(settled_, {});
    settled_.reserve(kSettledPerGeneration);
  }
  settled_.insert(std::move(key));
}

void HeldFires::Stop(const v1::Stop& stop, StopOrders& orders) {
  const auto [entry, is_new] = held_.try_emplace(KeyOf(stop));
  if (is_new) ++unfinished_;
  Stop(entry->first, entry->second, std::string(stop.reason()), orders);
}

void HeldFires::StopEach(Which which, const std::string& reason, StopOrders& orders) {
  for (auto& [key, attempt] : held_) {
    if (attempt.stage == Stage::kFinished) continue;
    if (which == Which::kAll || attempt.context->fire().exclusive())
      Stop(key, attempt, reason, orders);
  }
}

void HeldFires::Stop(const Key& key, Attempt& attempt, const std::string& reason,
                     StopOrders& orders) {
  if (attempt.stage == Stage::kRunning) {
    attempt.stage = Stage::kStopping;
    orders.push_back({.context = attempt.context, .reason = reason});
  } else if (attempt.stage == Stage::kQueued) {
    v1::Result result;
    result.set_fire_id(key.first);
    result.set_attempt(key.second);
    result.set_outcome(v1::OUTCOME_INTERRUPTED);
    result.set_error(reason);
    Finish(attempt, std::move(result));
  }
}

void HeldFires::Resume(v1::Hello& hello) {
  unsent_.clear();
  for (const auto& [key, attempt] : held_) {
    v1::AttemptId& id = *hello.add_held();
    id.set_fire_id(key.first);
    id.set_attempt(key.second);
    if (attempt.stage == Stage::kFinished) unsent_.push_back(key);
  }
}

void HeldFires::TakeUnsent(v1::WorkRequest& request) {
  for (size_t bytes = 0; bytes < kBatchBytes && !unsent_.empty(); unsent_.pop_front()) {
    const auto entry = held_.find(unsent_.front());
    if (entry == held_.end()) continue;
    bytes += entry->second.result->ByteSizeLong();
    *request.add_results() = *entry->second.result;
  }
}

}  // namespace detent::internal
