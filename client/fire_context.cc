#include "client/fire_context.h"

#include <algorithm>
#include <cstddef>

#include "client/internal/utf8.h"
#include "client/internal/wait.h"

namespace detent {
namespace {

constexpr size_t kMaxJobDataBytes = size_t{1024} * 1024;

// A result that no node can read would be sent again for ever, and hold up the others.
absl::Status CheckJobData(const v1::Result& result) {
  size_t bytes = 0;
  const auto check = [&bytes](std::string_view key, std::string_view value) {
    bytes += key.size() + value.size();
    if (bytes > kMaxJobDataBytes) {
      return absl::InvalidArgumentError(
          "the handler's changes to the job's data exceed 1 MiB; store less");
    }
    if (internal::IsUtf8(key) && internal::IsUtf8(value)) return absl::OkStatus();
    return absl::InvalidArgumentError("job data \"" + std::string(key) +
                                      "\" is not UTF-8; encode it as text");
  };
  absl::Status status;
  for (const auto& [key, value] : result.set_job_data()) status.Update(check(key, value));
  for (const auto& key : result.remove_job_data()) status.Update(check(key, ""));
  return status;
}

}  // namespace

std::string FireContext::stop_reason() const {
  const std::scoped_lock lock(mutex_);
  return stop_reason_;
}

absl::Status FireContext::SleepFor(absl::Duration span) const {
  if (internal::Sleep(internal::ToChrono(span), stop_token())) return absl::OkStatus();
  return absl::CancelledError(stop_reason());
}

void FireContext::SetOutput(std::string_view output) {
  result_.set_output(internal::ReportedText(output));
}

void FireContext::SetJobData(const std::string& key, std::string value) {
  auto& removed = *result_.mutable_remove_job_data();
  if (const auto entry = std::ranges::find(removed, key); entry != removed.end())
    removed.erase(entry);
  (*result_.mutable_set_job_data())[key] = std::move(value);
}

void FireContext::RemoveJobData(const std::string& key) {
  result_.mutable_set_job_data()->erase(key);
  if (std::ranges::count(result_.remove_job_data(), key) == 0) result_.add_remove_job_data(key);
}

void FireContext::RequestStop(std::string_view reason) {
  {
    const std::scoped_lock lock(mutex_);
    if (stop_reason_.empty()) stop_reason_ = reason;
  }
  stop_.request_stop();
}

v1::Result FireContext::TakeResult(const absl::Status& status) {
  v1::Result result = std::move(result_);
  result.set_fire_id(fire_.fire_id());
  result.set_attempt(fire_.attempt());

  absl::Status ending = status;
  if (const absl::Status data = CheckJobData(result); !data.ok()) {
    result.clear_set_job_data();
    result.clear_remove_job_data();
    ending.Update(data);
  }
  if (ending.ok()) {
    result.set_outcome(declined_ ? v1::OUTCOME_DECLINED : v1::OUTCOME_SUCCEEDED);
    return result;
  }
  result.set_error(internal::ReportedText(ending.message().empty()
                                              ? absl::StatusCodeToString(ending.code())
                                              : std::string(ending.message())));
  if (!status.ok() && stop_.stop_requested()) {
    result.set_outcome(v1::OUTCOME_INTERRUPTED);
  } else {
    result.set_outcome(v1::OUTCOME_FAILED);
    result.set_permanent(permanent_);
  }
  return result;
}

}  // namespace detent
