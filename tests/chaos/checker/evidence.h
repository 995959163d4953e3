// All that the checker knows of a run: what clients were told, what handlers logged, what ListFired
// returned, and which faults were caused. Times are by the wall clock, which the database, the
// workers and the clients share, since they run on one machine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "detent/v1/fire.pb.h"
#include "detent/v1/job.pb.h"
#include "detent/v1/scheduler.pb.h"
#include "detent/v1/trigger.pb.h"

namespace detent::chaos {

// A trigger's times.
struct Schedule {
  absl::Time start;
  // Zero for a one-off.
  absl::Duration period;
  // How many times there are; 0 is no end.
  int times = 0;
  // If set, the schedule is the cron expression "SECOND/PERIOD * * * * ?". The period divides 60 s.
  std::optional<int> cron_second;

  bool operator==(const Schedule&) const = default;
};

// What stays the same for all definitions of one job name.
struct Rules {
  v1::Overlap overlap = v1::OVERLAP_ALLOW;
  int max_concurrent_runs = 0;
  bool at_most_once = false;
  int max_retries = 0;
  std::optional<absl::Duration> timeout;
  v1::Misfire misfire = v1::MISFIRE_FIRE_LATEST;
  absl::Duration misfire_threshold = absl::Seconds(60);
  bool durable = false;
};

// The most runs of the job at once; 0 is no limit.
inline int RunLimit(const Rules& rules) {
  return rules.overlap == v1::OVERLAP_ALLOW ? rules.max_concurrent_runs : 1;
}

// A call about one job, with all its tries. The calls about one job follow each other, and each
// took effect at some moment from `sent` to `answered`.
struct Call {
  enum class Kind : uint8_t {
    kDefine,      // ScheduleJob with `replace`, or its part of a batch.
    kMalformed,   // The same, in a batch that has to be refused.
    kReschedule,  // Of the only entry of `schedules`.
    kUnschedule,
    kDelete,
    kPause,
    kResume,
    kRun,
    kCancel,
  };

  Kind kind = Kind::kDefine;
  std::string job;
  // Empty if the call is about the whole job.
  std::string trigger;
  // By trigger.
  std::map<std::string, Schedule> schedules;
  Rules rules;
  // In the job's data. It rises with each definition.
  int version = 0;
  v1::PausedTimes paused_times = v1::PAUSED_TIMES_SKIP;
  // The fire that was cancelled, or that the answer named.
  std::string fire_id;

  absl::Time sent;
  absl::Time answered;
  absl::Status status;
  v1::Change change = v1::CHANGE_CREATED;
};

// What a history record and a handler both know of an attempt.
struct AttemptFacts {
  std::string fire_id;
  int attempt = 0;
  std::string job;
  // Empty for a manual run.
  std::string trigger;
  absl::Time scheduled;
  bool recovering = false;
  // The worker process. A restarted worker has a new name.
  std::string process;
};

// One line of ListFired.
struct Record : AttemptFacts {
  v1::FireState state = v1::FIRE_STATE_UNSPECIFIED;
  // Missing if no worker was given the attempt.
  std::optional<absl::Time> start;
  absl::Time end;
  std::string reason;
  std::string output;
  absl::Time last_scheduled;
  int64_t count = 0;
};

// One run of a handler, as it logged itself.
struct Run : AttemptFacts {
  int version = 0;
  absl::Time start;
  // Missing if the process ended first.
  std::optional<absl::Time> end;
  // One of the four below, once it has ended.
  std::string outcome;
};

inline constexpr const char* kSucceeded = "succeeded";
inline constexpr const char* kFailed = "failed";
// The handler was told to stop.
inline constexpr const char* kStopped = "stopped";
// The handler reported an interruption of its own accord.
inline constexpr const char* kGaveUp = "gave-up";

// The output that a handler reports, by which the history shows whose result it took.
inline std::string Signature(const std::string& process, int attempt) {
  return process + "/" + std::to_string(attempt);
}

struct Fault {
  enum class Effect : uint8_t {
    kOneNode,
    kWholeCluster,
    kWorkerKilled,
    kWorkerTerminated,
    kWorkerFrozen,
    kWorkerCutOff,
    // Its connections were closed, and new ones worked at once.
    kWorkerReset,
  };

  std::string name;
  Effect effect = Effect::kOneNode;
  // For a fault of a worker, its process.
  std::string target;
  // For a kill or a freeze, when the process had surely stopped running.
  absl::Time begin;
  // When all that the fault took away was back.
  absl::Time end;
};

inline bool IsOfWorker(Fault::Effect effect) {
  return effect != Fault::Effect::kOneNode && effect != Fault::Effect::kWholeCluster;
}

struct Leases {
  absl::Duration plain = absl::Seconds(10);
  absl::Duration exclusive = absl::Seconds(60);
};

struct Evidence {
  Leases leases;
  int workers = 0;
  // In order, for each job.
  std::vector<Call> calls;
  // Read after the run had settled.
  std::vector<Record> history;
  std::vector<Run> runs;
  std::vector<Fault> faults;
  // What no process should have done, such as to end by itself.
  std::vector<std::string> incidents;
  // No fault lasted beyond this.
  absl::Time healed;
};

// Each is one line.
std::string Describe(absl::Time time);
std::string Describe(const Call& call);
std::string Describe(const Record& record);
std::string Describe(const Run& run);
std::string Describe(const Fault& fault);

}  // namespace detent::chaos
