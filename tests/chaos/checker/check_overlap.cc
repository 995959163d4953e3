// A handler runs from its start to its end or to the death of its process. Being frozen does not
// end its run, since it may wake at any moment, unless the freeze outlasts the exclusive lease.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tests/chaos/checker/job_case.h"

namespace detent::chaos {
namespace {

struct Interval {
  const Run* run;
  absl::Time end;
};

absl::Time EndOf(const Run& run, const Evidence& evidence) {
  if (run.end) return *run.end;
  const auto kill = std::ranges::find_if(evidence.faults, [&](const Fault& fault) {
    return fault.effect == Fault::Effect::kWorkerKilled && fault.target == run.process;
  });
  return kill == evidence.faults.end() ? absl::InfiniteFuture() : kill->begin;
}

// The freeze that had cost `run` its lease by `from`, and from which it was not awake for long by
// `to`. Null if there is none.
const Fault* FreezeCovering(const Run& run, absl::Time from, absl::Time to, const JobCase& job,
                            const Evidence& evidence) {
  const Record* record = job.Find(run.fire_id, run.attempt);
  if (record == nullptr || IsResult(*record)) return nullptr;
  // When it froze, the worker had been heard within its plain lease.
  const absl::Duration surely_left = evidence.leases.exclusive - evidence.leases.plain;
  const auto freeze = std::ranges::find_if(evidence.faults, [&](const Fault& fault) {
    const absl::Time lapse = fault.begin + surely_left;
    return fault.effect == Fault::Effect::kWorkerFrozen && fault.target == run.process &&
           record->start < lapse && lapse <= std::min(from, fault.end) &&
           to <= fault.end + kWakingTime;
  });
  return freeze == evidence.faults.end() ? nullptr : &*freeze;
}

}  // namespace

void CheckOverlap(const JobCase& job, const Evidence& evidence, Findings& findings) {
  const int limit = RunLimit(job.rules);
  if (limit == 0) return;
  std::vector<Interval> going;
  for (const Run* run : job.runs) {
    std::erase_if(going, [&](const Interval& other) { return other.end <= run->start; });
    const absl::Time end = EndOf(*run, evidence);
    int others = 0;
    std::string text = Describe(*run);
    absl::Duration awake;
    for (const Interval& other : going) {
      const absl::Time to = std::min(end, other.end);
      const Fault* freeze = FreezeCovering(*other.run, run->start, to, job, evidence);
      // A freeze can also fall between a worker's last look at its lease and the handler's start.
      if (freeze == nullptr) freeze = FreezeCovering(*run, run->start, to, job, evidence);
      if (freeze != nullptr) {
        awake = std::max(awake, to - std::max(freeze->end, run->start));
      } else {
        ++others;
        absl::StrAppend(&text, " and ", Describe(*other.run));
      }
    }
    if (others >= limit) {
      findings.Add("G7 runs overlap", text);
    } else if (std::ssize(going) >= limit && awake > absl::ZeroDuration()) {
      findings.overlaps_on_waking.push_back(awake);
    }
    going.push_back({.run = run, .end = end});
  }
}

}  // namespace detent::chaos
