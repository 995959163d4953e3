#include "tests/chaos/checker/checker.h"

#include <algorithm>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "tests/chaos/checker/job_case.h"

namespace detent::chaos {
namespace {

auto KeyOf(const Record* record) {
  return std::tuple<std::string_view, int>(record->fire_id, record->attempt);
}

std::unordered_map<std::string_view, JobCase> SortByJob(const Evidence& evidence) {
  std::unordered_map<std::string_view, JobCase> jobs;
  for (const Call& call : evidence.calls) {
    if (!call.status.ok()) continue;
    JobCase& job = jobs[call.job];
    job.calls.push_back(&call);
    if (call.kind == Call::Kind::kDefine) job.rules = call.rules;
  }
  for (const Record& record : evidence.history) {
    const bool passed =
        record.state == v1::FIRE_STATE_MISSED || record.state == v1::FIRE_STATE_SKIPPED;
    JobCase& job = jobs[record.job];
    (passed ? job.passed : job.attempts).push_back(&record);
  }
  for (const Run& run : evidence.runs) jobs[run.job].runs.push_back(&run);
  for (auto& [name, job] : jobs) {
    std::ranges::sort(job.attempts, {}, KeyOf);
    std::ranges::sort(job.runs, {}, &Run::start);
  }
  return jobs;
}

void CheckAnswers(const Evidence& evidence, Findings& findings) {
  for (const Call& call : evidence.calls) {
    // A fire may end just before it is cancelled.
    const bool too_late =
        call.kind == Call::Kind::kCancel && absl::IsFailedPrecondition(call.status);
    const bool right = call.kind == Call::Kind::kMalformed ? absl::IsInvalidArgument(call.status)
                                                           : call.status.ok() || too_late;
    if (!right) findings.Add("G1 wrong answer", Describe(call));
  }
}

void CheckIdsAreUnique(const Evidence& evidence, Findings& findings) {
  std::vector<const Record*> records;
  records.reserve(evidence.history.size());
  for (const Record& record : evidence.history) records.push_back(&record);
  std::ranges::sort(records, {}, KeyOf);
  for (size_t i = 1; i < records.size(); ++i) {
    if (KeyOf(records[i - 1]) != KeyOf(records[i])) continue;
    findings.Add("G4 attempt recorded twice",
                 absl::StrCat(Describe(*records[i - 1]), " and ", Describe(*records[i])));
  }
}

// Workers leave a silent node well within their lease, so firing must go on after that long.
void CheckNoNodeStalledTheOthers(const Evidence& evidence, Findings& findings) {
  const absl::Duration lease = evidence.leases.plain;
  for (const Fault& fault : evidence.faults) {
    if (fault.effect != Fault::Effect::kOneNode || fault.end - fault.begin < lease * 1.5) continue;
    const auto workers_away = std::ranges::count_if(evidence.faults, [&](const Fault& other) {
      return IsOfWorker(other.effect) && other.begin < fault.end && other.end > fault.begin;
    });
    const bool fired = std::ranges::any_of(evidence.runs, [&](const Run& run) {
      return run.start > fault.begin + lease && run.start < fault.end;
    });
    if (!fired && workers_away < evidence.workers) {
      findings.Add("G8 one node stalled the others", Describe(fault));
    }
  }
}

}  // namespace

const Record* JobCase::Find(const std::string& fire_id, int attempt) const {
  const std::tuple<std::string_view, int> key(fire_id, attempt);
  const auto found = std::ranges::lower_bound(attempts, key, {}, KeyOf);
  return found != attempts.end() && KeyOf(*found) == key ? *found : nullptr;
}

bool JobCase::HadCall(Call::Kind kind, absl::Time from, absl::Time to) const {
  return std::ranges::any_of(calls, [&](const Call* call) {
    return call->kind == kind && call->sent <= to + kTick && call->answered >= from - kTick;
  });
}

Findings Check(const Evidence& evidence) {
  Findings findings;
  CheckAnswers(evidence, findings);
  CheckIdsAreUnique(evidence, findings);
  for (const auto& [name, job] : SortByJob(evidence)) {
    CheckCalls(job, findings);
    CheckTimes(job, evidence, findings);
    CheckAttempts(job, evidence, findings);
    CheckOverlap(job, evidence, findings);
  }
  CheckNoNodeStalledTheOthers(evidence, findings);
  for (const std::string& incident : evidence.incidents) findings.Add("G8 incident", incident);
  return findings;
}

}  // namespace detent::chaos
