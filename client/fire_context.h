// What a handler is given.
#pragma once

#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "detent/v1/dispatch.pb.h"

namespace detent {

// One attempt of a fire: its input, its stop signal and what will be reported for it.
// The const methods and RequestStop are safe from any thread; the rest are for one at a time.
class FireContext {
 public:
  explicit FireContext(v1::Fire fire) : fire_(std::move(fire)) {}

  [[nodiscard]] const v1::Fire& fire() const { return fire_; }
  // The W3C trace context of the call that caused the fire; empty if there is none.
  [[nodiscard]] std::string_view traceparent() const { return fire_.traceparent(); }

  // Signalled on a cancel, a timeout, a lost lease or a forced shutdown. The handler should then
  // return an error soon, which is reported as an interruption. Stop callbacks must not block.
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }
  // Why the stop was requested; empty until then.
  [[nodiscard]] std::string stop_reason() const;
  // Waits for `span` and returns OK, or returns Cancelled as soon as a stop is requested.
  [[nodiscard]] absl::Status SleepFor(absl::Duration span) const;

  // For the history. Any bytes will do: the last 16 KiB are kept, as valid UTF-8.
  void SetOutput(std::string_view output);
  // Change the job's data for its later runs, in the same commit as the result. The attempt fails
  // instead if the changes are not UTF-8 or exceed 1 MiB.
  void SetJobData(const std::string& key, std::string value);
  void RemoveJobData(const std::string& key);
  // Removes the trigger, or puts it in the error state, in the same commit as the result.
  void SetTriggerAction(v1::TriggerAction action) { result_.set_trigger_action(action); }
  // If the handler returns OK, the history says that it chose not to run.
  void Decline() { declined_ = true; }
  // If the handler fails, the fire is not retried.
  void MarkPermanent() { permanent_ = true; }

  // The worker calls these two, and so may a test of a handler. The first reason is kept.
  void RequestStop(std::string_view reason);
  // Returns what to report for a handler that returned `status`. Call it once.
  v1::Result TakeResult(const absl::Status& status);

 private:
  const v1::Fire fire_;
  std::stop_source stop_;
  mutable std::mutex mutex_;
  std::string stop_reason_;  // Guarded by mutex_.
  v1::Result result_;
  bool declined_ = false;
  bool permanent_ = false;
};

}  // namespace detent
