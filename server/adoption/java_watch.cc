#include "server/adoption/java_watch.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_join.h"
#include "server/status_macros.h"
#include "store/quartz/tables.h"

namespace detent::server::adoption {
namespace {

constexpr absl::Duration kShortestWatch = absl::Seconds(2);
// How late Quartz itself lets a check-in be.
constexpr absl::Duration kCheckInGrace = absl::Milliseconds(7500);
constexpr std::chrono::milliseconds kLookInterval(200);

}  // namespace

JavaWatch::JavaWatch(store::Namespace& db, bool javas)
    : ns_(db.name()),
      check_ins_(store::LoadJavaCheckIns(db)),
      runs_(store::LoadJavaRuns(db)),
      latest_fire_(javas ? std::optional(store::FindLatestFire(db)) : std::nullopt),
      has_locks_(store::HasLockRows(db)),
      sessions_(store::FindJdbcSessions(db.transaction())) {}

absl::Duration JavaWatch::Patience() const {
  absl::Duration patience = latest_fire_ || !runs_.empty() ? kShortestWatch : absl::ZeroDuration();
  for (const store::JavaCheckIn& node : check_ins_) {
    patience = std::max(
        {patience, kShortestWatch, node.interval + std::min(node.interval, kCheckInGrace)});
  }
  return patience;
}

Report::Lines JavaWatch::Describe() const {
  Report::Lines lines;
  for (const store::JavaCheckIn& node : check_ins_) {
    lines.push_back(fmt::format("node \"{}\" checks in every {} while it runs, and must be stopped",
                                node.node, absl::FormatDuration(node.interval)));
  }
  if (!sessions_.empty()) {
    lines.push_back("JDBC connections to the database are open, of " +
                    absl::StrJoin(sessions_, ", "));
  }
  if (latest_fire_ || !runs_.empty()) {
    lines.emplace_back(
        "a non-clustered Quartz never checks in, so Detent cannot rule one out: any such scheduler "
        "must be stopped before `adopt`");
  }
  return lines;
}

absl::Status JavaWatch::CheckForUnclustered() const {
  const auto stray = std::ranges::find_if(runs_, [&](const store::JavaRun& run) {
    return std::ranges::count(check_ins_, run.node, &store::JavaCheckIn::node) == 0;
  });
  const bool never_clustered = latest_fire_ && !has_locks_ && check_ins_.empty();
  if (sessions_.empty() || (stray == runs_.end() && !never_clustered)) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "a non-clustered Java Quartz may be running in namespace \"{}\": {}, and JDBC connections "
      "are "
      "open. It never checks in, and must be stopped first. If it is, pass --java-is-stopped. "
      "Nothing was changed",
      ns_,
      stray != runs_.end()
          ? fmt::format("node \"{}\" holds a trigger without checking in", stray->node)
          : "no clustered one has ever used it"));
}

absl::Status JavaWatch::Await(store::Connection& connection) const {
  const auto end = start_ + absl::ToChronoMilliseconds(Patience());
  if (std::chrono::steady_clock::now() < end) {
    spdlog::info("watching for {} whether Java Quartz is running",
                 absl::FormatDuration(Patience()));
  }
  while (std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(kLookInterval);
    store::BulkTransaction transaction(connection, store::Connection::Access::kReadSnapshot);
    store::Namespace db(transaction, ns_);
    RETURN_IF_ERROR(Compare(db));
  }
  return absl::OkStatus();
}

absl::Status JavaWatch::Confirm(store::Namespace& db) const {
  RETURN_IF_ERROR(Compare(db));
  const bool fired = latest_fire_ && store::FindLatestFire(db) > *latest_fire_;
  return fired ? StillFiring("a trigger has just fired") : absl::OkStatus();
}

absl::Status JavaWatch::Compare(store::Namespace& db) const {
  for (const store::JavaCheckIn& node : store::LoadJavaCheckIns(db)) {
    if (std::ranges::count(check_ins_, node) > 0) continue;
    return absl::FailedPreconditionError(
        fmt::format("Java Quartz node \"{}\" is checking in to namespace \"{}\". Every Java node "
                    "must be stopped first; standby is not enough. Nothing was changed",
                    node.node, ns_));
  }
  const std::vector<store::JavaRun> runs = store::LoadJavaRuns(db);
  // A Detent node may have cleared up after a dead one meanwhile.
  if (runs == runs_ || (runs.empty() && !latest_fire_)) return absl::OkStatus();
  return StillFiring(
      fmt::format("node \"{}\" is firing triggers", (runs.empty() ? runs_ : runs).back().node));
}

absl::Status JavaWatch::StillFiring(const std::string& evidence) const {
  return absl::FailedPreconditionError(fmt::format(
      "Java Quartz is running in namespace \"{}\": {}{}. It must be stopped first. Nothing was "
      "changed",
      ns_, evidence, check_ins_.empty() ? ", and it is non-clustered, so never checks in" : ""));
}

}  // namespace detent::server::adoption
