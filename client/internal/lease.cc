#include "client/internal/lease.h"

#include <algorithm>

namespace detent::internal {
namespace {

using std::chrono::milliseconds;

// Nodes renew about once a second, so less than the minimum would be no sign of trouble.
constexpr Clock::duration kMinSilence = milliseconds(1500);
constexpr Clock::duration kMaxSilence = milliseconds(4000);
// A little under the nodes' period, so that each of their renewals finds a new heartbeat.
constexpr Clock::duration kMaxHeartbeatInterval = milliseconds(900);

}  // namespace

void Lease::Restart(Clock::time_point now) {
  unanswered_.clear();
  last_heard_ = now;
}

int64_t Lease::Send(Clock::time_point now) {
  unanswered_.push_back({.sequence = ++sequence_, .time = now});
  last_sent_ = now;
  return sequence_;
}

void Lease::Grant(Clock::duration term, Clock::duration exclusive_term, Clock::time_point now) {
  term_ = term;
  exclusive_term_ = exclusive_term;
  if (!unanswered_.empty()) Renew(unanswered_.front().sequence, now);
}

void Lease::Renew(int64_t sequence, Clock::time_point now) {
  last_heard_ = now;
  while (!unanswered_.empty() && unanswered_.front().sequence <= sequence) {
    exclusive_until_ = unanswered_.front().time + exclusive_term_ * 5 / 6;
    unanswered_.pop_front();
  }
}

bool Lease::NodeIsSilent(Clock::time_point now) const {
  return now - last_heard_ > std::clamp(term_ * 2 / 5, kMinSilence, kMaxSilence);
}

Clock::time_point Lease::NextHeartbeat() const {
  return last_sent_ + std::min(term_ / 10, kMaxHeartbeatInterval);
}

}  // namespace detent::internal
