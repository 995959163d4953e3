#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "tests/chaos/checker/job_case.h"

namespace detent::chaos {
namespace {

using Effect = Fault::Effect;

constexpr int kMaxRedeliveries = 5;

bool IsSameFire(const AttemptFacts& one, const AttemptFacts& other) {
  return std::tie(one.job, one.trigger, one.scheduled) ==
         std::tie(other.job, other.trigger, other.scheduled);
}

class AttemptCheck {
 public:
  AttemptCheck(const JobCase& job, const Evidence& evidence, Findings& findings)
      : job_(job), evidence_(evidence), findings_(findings) {}

  void CheckAll() {
    for (const Run* run : job_.runs) CheckRun(*run);
    for (const Record* record : job_.attempts) CheckEnding(*record);
    for (auto first = job_.attempts.begin(); first != job_.attempts.end();) {
      const auto next = std::find_if(first, job_.attempts.end(), [&](const Record* record) {
        return record->fire_id != (*first)->fire_id;
      });
      CheckFire({first, next});
      first = next;
    }
  }

 private:
  void CheckRun(const Run& run) {
    const Record* record = job_.Find(run.fire_id, run.attempt);
    if (record == nullptr || !record->start || *record->start > run.start + kTick ||
        !IsSameFire(*record, run) || record->process != run.process ||
        record->recovering != run.recovering) {
      findings_.Add("G4 ran without a commit",
                    absl::StrCat(Describe(run), " has ",
                                 record != nullptr ? Describe(*record) : "no record"));
    } else if (const auto [other, is_new] = runs_.emplace(record, &run); !is_new) {
      findings_.Add("G4 attempt ran twice",
                    absl::StrCat(Describe(*other->second), " and ", Describe(run)));
    }
    if (!run.end && std::ranges::none_of(evidence_.faults, [&](const Fault& fault) {
          return fault.effect == Effect::kWorkerKilled && fault.target == run.process;
        })) {
      findings_.Add("G4 never told to stop", Describe(run));
    }
  }

  void CheckEnding(const Record& record) {
    const auto found = runs_.find(&record);
    const Run* run = found == runs_.end() ? nullptr : found->second;
    const auto both = [&] {
      return absl::StrCat(Describe(record), " has ", run != nullptr ? Describe(*run) : "no run");
    };
    if (record.state == v1::FIRE_STATE_PENDING || record.state == v1::FIRE_STATE_RUNNING) {
      findings_.Add("G8 left unfinished", both());
    } else if (IsResult(record) && (run == nullptr || !IsResultOf(record, *run))) {
      findings_.Add("G4 result is not the attempt's own", both());
    } else if (record.state == v1::FIRE_STATE_LOST && !WasLost(record, run)) {
      findings_.Add("G5 lost though its worker was well", both());
    } else if (record.state == v1::FIRE_STATE_TIMED_OUT &&
               !(job_.rules.timeout && record.start &&
                 record.end + kTick >= *record.start + *job_.rules.timeout)) {
      findings_.Add("G4 timed out too soon", both());
    }
  }

  static bool IsResultOf(const Record& record, const Run& run) {
    return record.output == Signature(run.process, run.attempt) && run.end &&
           *run.end <= record.end + kTick &&
           run.outcome == (record.state == v1::FIRE_STATE_SUCCEEDED ? kSucceeded : kFailed);
  }

  // Whether something befell the attempt's worker that explains its loss.
  [[nodiscard]] bool WasLost(const Record& record, const Run* run) const {
    if (run != nullptr && run->outcome == kGaveUp) return true;
    const Leases& leases = evidence_.leases;
    return std::ranges::any_of(evidence_.faults, [&](const Fault& fault) {
      if (fault.begin > record.end + kTick) return false;
      // A worker needs a moment to be heard again, in which it may still be given fires.
      const bool lasted = record.start && *record.start < fault.end + leases.plain / 2;
      const bool own = fault.target == record.process;
      switch (fault.effect) {
        case Effect::kWorkerKilled:
          return own;
        case Effect::kWorkerFrozen:
        case Effect::kWorkerCutOff:
          return own && lasted;
        // A worker that holds nothing and finds no node leaves, unaware of fires on their way.
        case Effect::kWorkerTerminated:
          return own && run == nullptr;
        // Workers stop exclusive fires when no node can renew their lease for most of its term.
        case Effect::kWholeCluster:
          return lasted && fault.end - fault.begin > leases.exclusive / 2 &&
                 RunLimit(job_.rules) > 0;
        default:
          return false;
      }
    });
  }

  void CheckFire(std::span<const Record* const> attempts) {
    int losses = 0;
    int failures = 0;
    const Record* before = nullptr;
    bool is_owed = true;
    for (const Record* record : attempts) {
      CheckSuccession(before, *record, is_owed);
      const bool lost = record->state == v1::FIRE_STATE_LOST;
      const bool failed =
          record->state == v1::FIRE_STATE_FAILED || record->state == v1::FIRE_STATE_TIMED_OUT;
      is_owed = lost ? !job_.rules.at_most_once && ++losses <= kMaxRedeliveries
                     : failed && ++failures <= job_.rules.max_retries;
      before = record;
    }
    if (is_owed &&
        !job_.HadCall(Call::Kind::kDelete, before->start.value_or(before->end), before->end)) {
      findings_.Add(before->state == v1::FIRE_STATE_LOST ? "G6 not redelivered" : "G6 not retried",
                    Describe(*before));
    }
  }

  void CheckSuccession(const Record* before, const Record& record, bool is_owed) {
    const bool after_loss = before != nullptr && before->state == v1::FIRE_STATE_LOST;
    const auto both = [&] {
      return absl::StrCat(Describe(record), " follows ",
                          before != nullptr ? Describe(*before) : "nothing");
    };
    const bool in_order = before == nullptr ? record.attempt == 1
                                            : record.attempt == before->attempt + 1 &&
                                                  IsSameFire(*before, record) &&
                                                  record.start.value_or(record.end) >= before->end;
    if (!in_order) findings_.Add("G4 attempts out of order", both());
    if (record.recovering != after_loss) findings_.Add("G6 wrongly marked", both());
    if (is_owed) return;
    findings_.Add(!after_loss               ? "G4 attempt after the last"
                  : job_.rules.at_most_once ? "G6 at_most_once redelivered"
                                            : "G6 redelivered too often",
                  both());
  }

  const JobCase& job_;
  const Evidence& evidence_;
  Findings& findings_;
  std::unordered_map<const Record*, const Run*> runs_;
};

}  // namespace

void CheckAttempts(const JobCase& job, const Evidence& evidence, Findings& findings) {
  AttemptCheck(job, evidence, findings).CheckAll();
}

}  // namespace detent::chaos
