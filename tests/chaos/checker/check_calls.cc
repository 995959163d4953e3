#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/chaos/checker/job_case.h"

namespace detent::chaos {
namespace {

using Kind = Call::Kind;

// A repeat of a call must get the first answer, not the news that the job exists by now.
void CheckCreations(const JobCase& job, Findings& findings) {
  bool exists = false;
  for (const Call* call : job.calls) {
    if (call->kind == Kind::kDelete) exists = false;
    if (call->kind != Kind::kDefine) continue;
    if (call->change != (exists ? v1::CHANGE_UPDATED : v1::CHANGE_CREATED)) {
      findings.Add("G1 wrong answer",
                   absl::StrCat(Describe(*call), " ", v1::Change_Name(call->change)));
    }
    exists = true;
  }
}

// Each attempt must start while the job exists, and each fire carry the data of that moment.
void CheckDefinitions(const JobCase& job, Findings& findings) {
  std::vector<const Call*> changes;
  std::ranges::copy_if(job.calls, std::back_inserter(changes), [](const Call* call) {
    return call->kind == Kind::kDefine || call->kind == Kind::kDelete;
  });
  // The last change that had surely taken effect by `time`, and those that may have.
  const auto in_force = [&](absl::Time time) {
    const auto sure = std::ranges::lower_bound(changes, time - kTick, {}, &Call::answered);
    return std::span(sure == changes.begin() ? sure : std::prev(sure),
                     std::ranges::upper_bound(changes, time + kTick, {}, &Call::sent));
  };
  for (const Record* record : job.attempts) {
    if (record->start &&
        std::ranges::count(in_force(*record->start), Kind::kDefine, &Call::kind) == 0) {
      findings.Add("G1 started while its job did not exist", Describe(*record));
    }
  }
  for (const Run* run : job.runs) {
    const Record* first = job.Find(run->fire_id, 1);
    if (first == nullptr || !first->start) continue;
    const absl::Time made = run->trigger.empty() ? first->scheduled : *first->start;
    if (std::ranges::count(in_force(made), run->version, &Call::version) == 0) {
      findings.Add("G1 ran with the wrong data",
                   absl::StrCat(Describe(*run), " with version ", run->version));
    }
  }
}

void CheckManualRuns(const JobCase& job, Findings& findings) {
  std::set<std::string> asked;
  for (const Call* call : job.calls) {
    if (call->kind != Kind::kRun) continue;
    asked.insert(call->fire_id);
    const Record* record = job.Find(call->fire_id, 1);
    if (record == nullptr || !record->trigger.empty()) {
      findings.Add("G1 manual run lost", Describe(*call));
    }
  }
  for (const Record* record : job.attempts) {
    if (record->trigger.empty() && !asked.contains(record->fire_id)) {
      findings.Add("G1 manual run that nobody was told of", Describe(*record));
    }
  }
}

void CheckCancellations(const JobCase& job, Findings& findings) {
  std::set<std::string> cancelled;
  for (const Record* record : job.attempts) {
    if (record->state == v1::FIRE_STATE_CANCELLED) cancelled.insert(record->fire_id);
  }
  std::set<std::string> asked;
  for (const Call* call : job.calls) {
    if (call->kind != Kind::kCancel) continue;
    asked.insert(call->fire_id);
    if (!cancelled.contains(call->fire_id)) findings.Add("G1 cancellation lost", Describe(*call));
  }
  for (const Record* record : job.attempts) {
    if (record->state != v1::FIRE_STATE_CANCELLED || asked.contains(record->fire_id)) continue;
    const bool has_cause = record->start ? job.rules.overlap == v1::OVERLAP_REPLACE
                                         : job.HadCall(Kind::kDelete, record->end, record->end);
    if (!has_cause) findings.Add("G1 cancelled without a cause", Describe(*record));
  }
}

}  // namespace

void CheckCalls(const JobCase& job, Findings& findings) {
  CheckCreations(job, findings);
  CheckDefinitions(job, findings);
  CheckManualRuns(job, findings);
  CheckCancellations(job, findings);
}

}  // namespace detent::chaos
