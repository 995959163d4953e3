#include "server/api/apply.h"

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "server/api/validation.h"
#include "store/key.h"

namespace detent::server {
namespace {

constexpr int kMostManifestJobs = 20'000;
constexpr int kMostOtherManifestItems = 1000;

// Refuses the second of two items with one name.
class UniqueNames {
 public:
  explicit UniqueNames(std::string_view list) : list_(list) {}

  // `index` is the item's place in the request's list.
  void Check(const Checker& check, store::Key key, int index) {
    const auto [first, is_new] = first_uses_.try_emplace(std::move(key), index);
    if (is_new) return;
    check.Fail("name", fmt::format("{} is already used in {}[{}]; give each a name of its own",
                                   Quote(first->first.name), list_, first->second));
  }

 private:
  std::string_view list_;
  absl::flat_hash_map<store::Key, int> first_uses_;
};

void CheckCount(const Checker& check, std::string_view field, int64_t count, int64_t most) {
  if (count <= most) return;
  check.Fail(field, fmt::format("there are {}, and the limit is {}; split the manifest into sets",
                                count, most));
}

void CheckManifestJobs(v1::ApplyRequest& request, const Checker& check) {
  int64_t trigger_count = 0;
  for (const v1::ManifestJob& entry : request.jobs()) trigger_count += entry.triggers_size();
  CheckCount(check, "jobs", request.jobs_size(), kMostManifestJobs);
  CheckCount(check, "jobs.triggers", trigger_count, kMaxTriggersPerCall);
  UniqueNames jobs("jobs");
  UniqueNames triggers("jobs");
  for (int i = 0; i < request.jobs_size() && check.ok(); ++i) {
    v1::ManifestJob& entry = *request.mutable_jobs(i);
    const Checker check_entry = check.In("jobs", i);
    CheckJobWithTriggers(*entry.mutable_job(), *entry.mutable_triggers(), check_entry);
    jobs.Check(check_entry.In("job"), store::KeyOf(entry.job()), i);
    for (int j = 0; j < entry.triggers_size(); ++j) {
      triggers.Check(check_entry.In("triggers", j), store::KeyOf(entry.triggers(j)), i);
    }
  }
}

}  // namespace

void CheckParticulars(v1::ApplyRequest& request, const Checker& check) {
  check.OptionalName("manifest_set", request.manifest_set(), kMaxNameLength);
  if (request.prune() && request.manifest_set().empty()) {
    check.Fail("manifest_set", "prune needs it, to know what this manifest created; name a set");
  }
  check.Number("max_deletions", request.max_deletions(), 0, INT32_MAX);
  CheckCount(check, "calendars", request.calendars_size(), kMostOtherManifestItems);
  CheckCount(check, "listeners", request.listeners_size(), kMostOtherManifestItems);
  CheckManifestJobs(request, check);
  UniqueNames calendars("calendars");
  for (int i = 0; i < request.calendars_size() && check.ok(); ++i) {
    const v1::Calendar& calendar = request.calendars(i);
    CheckNamedCalendar(calendar, check.In("calendars", i));
    calendars.Check(check.In("calendars", i), {.name = std::string(calendar.name())}, i);
  }
  UniqueNames listeners("listeners");
  for (int i = 0; i < request.listeners_size() && check.ok(); ++i) {
    CheckListener(*request.mutable_listeners(i), check.In("listeners", i));
    listeners.Check(check.In("listeners", i), store::KeyOf(request.listeners(i)), i);
  }
}

}  // namespace detent::server
