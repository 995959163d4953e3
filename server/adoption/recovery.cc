#include "server/adoption/recovery.h"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "server/turn/catalog.h"
#include "server/turn/new_fire.h"
#include "store/quartz/java_nodes.h"
#include "store/schedule/proto_time.h"
#include "store/trigger_search.h"

namespace detent::server {
namespace {

using store::JavaRun;
using store::TriggerRow;

TriggerRow RecoveryTrigger(const JavaRun& run, const TriggerRow* original, int64_t number) {
  TriggerRow row = StandIn({fmt::format("recover_{}_{}", run.node, number), store::kRecoveryGroup},
                           run.job, run.scheduled, run.priority);
  store::JobData& data = *row.definition.mutable_data();
  if (original != nullptr) {
    data = original->definition.data();
    *row.definition.mutable_raw_data() = original->definition.raw_data();
    row.java_data = original->java_data;
  }
  const std::string prefix = "QRTZ_FAILED_JOB_ORIG_TRIGGER_";
  data[prefix + "NAME"] = run.trigger.name;
  data[prefix + "GROUP"] = run.trigger.group;
  data[prefix + "FIRETIME_IN_MILLISECONDS_AS_STRING"] =
      std::to_string(absl::ToUnixMillis(run.fired));
  data[prefix + "SCHEDULED_FIRETIME_IN_MILLISECONDS_AS_STRING"] =
      std::to_string(absl::ToUnixMillis(run.scheduled));
  return row;
}

void RecordLostRun(Turn& turn, const JavaRun& run, const store::JobRow* job,
                   const TriggerRow* trigger, std::string_view why) {
  store::HistoryRow record{
      {.key = {.fire = turn.journal.NewFireId(run.scheduled), .number = 1},
       .job = run.job,
       .trigger = run.trigger,
       .worker_id = run.node,
       .start = run.fired,
       .reason =
           fmt::format("Java Quartz node \"{}\" died while running it, and {}", run.node, why)}};
  record.state = v1::FIRE_STATE_LOST;
  if (job != nullptr) record.handler = job->job.handler();
  // With its input kept, RetryFire can make up for it.
  if (job != nullptr && job->unreadable.empty()) {
    record.input =
        InputForTrigger(job->job, trigger != nullptr ? trigger->definition : v1::Trigger())
            .SerializeAsString();
  }
  turn.journal.Record(std::move(record));
}

}  // namespace

TriggerRow StandIn(const store::Key& name, const store::Key& job, absl::Time time,
                   int32_t priority) {
  TriggerRow row{.progress = {.next = time}};
  v1::Trigger& trigger = row.definition;
  trigger.set_name(name.name);
  trigger.set_group(name.group);
  trigger.set_job_name(job.name);
  trigger.set_job_group(job.group);
  *trigger.mutable_at() = ToProto(time);
  trigger.set_priority(priority);
  trigger.set_misfire(v1::MISFIRE_FIRE_ALL);
  return row;
}

std::string RecoverFromJava(Turn& turn) {
  std::vector<JavaRun> runs = store::LoadJavaRuns(turn.db);
  std::erase_if(runs, [](const JavaRun& run) { return !run.executing; });
  store::ForgetJavaNodes(turn.db);

  std::vector<store::Key> jobs;
  std::vector<store::Key> triggers;
  for (const JavaRun& run : runs) {
    jobs.push_back(run.job);
    triggers.push_back(run.trigger);
  }
  Catalog catalog(turn);
  catalog.LoadJobs(jobs, store::kAllInput);
  triggers = catalog.LoadTriggers(store::FindTriggersByKey(turn.db, triggers));

  int64_t recovered = 0;
  for (const JavaRun& run : runs) {
    const store::JobRow* job = catalog.job(run.job);
    const TriggerRow* trigger = catalog.trigger(run.trigger);
    if (job == nullptr || !run.requests_recovery) {
      RecordLostRun(turn, run, job, trigger,
                    job == nullptr ? "its job is gone" : "its job does not request recovery");
    } else if (trigger != nullptr && trigger->unreadable.starts_with("its data")) {
      RecordLostRun(turn, run, nullptr, nullptr, "its trigger's data cannot be read");
    } else {
      catalog.PutTrigger(RecoveryTrigger(run, trigger, absl::ToUnixMillis(turn.now) + recovered++));
    }
  }
  for (const store::Key& key : triggers) {
    if (catalog.trigger(key)->state == v1::TRIGGER_STATE_COMPLETE) catalog.Retire(key);
  }
  catalog.Save();
  turn.NoteDue(absl::UnixEpoch());
  return fmt::format("runs that Java left: {} recovered, {} recorded as lost", recovered,
                     std::ssize(runs) - recovered);
}

}  // namespace detent::server
