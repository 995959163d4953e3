// What goes into one turn of a namespace's lock, and what comes out.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "detent/v1/scheduler.pb.h"
#include "server/metrics/tally.h"
#include "server/turn/request_memory.h"
#include "server/turn/worker.h"
#include "store/due.h"

namespace detent::server {

struct Turn;
struct NodeSettings;

// A serialized response.
using Answer = absl::StatusOr<std::string>;

template <typename Response>
Answer Serialize(const absl::StatusOr<Response>& response) {
  if (!response.ok()) return response.status();
  return response->SerializeAsString();
}

// A validated call that changes something.
struct Call {
  RequestKey key;
  // Exactly one of these is set. ScheduleJob calls share their statements.
  std::shared_ptr<const v1::ScheduleJobRequest> schedule;
  std::function<Answer(Turn&)> apply;
  // What it weighs.
  size_t rows = 1;
  size_t bytes = 0;
  // It may take long, and changes only what a footprint covers. So it is first tried as a draft.
  bool draftable = false;
  Clock::time_point deadline;
  std::function<void(Answer)> reply;
  std::string traceparent;
  Author author;
};

struct Report {
  WorkerPtr worker;
  v1::Result result;
};

// By handler, the time before which nothing is due.
using Floors = absl::flat_hash_map<std::string, absl::Time>;

struct Batch {
  std::string ns;
  // It has at most one call, and nothing else.
  bool draft = false;
  std::vector<Call> calls;
  std::vector<Report> reports;
  std::vector<WorkerPtr> joining;
  // Workers whose streams have ended.
  std::vector<WorkerPtr> leaving;
  // The registered workers, and those of them that may be given fires.
  std::vector<WorkerPtr> workers;
  std::vector<WorkerPtr> available;
  // Workers to be told, after this turn, that no fire follows.
  std::vector<WorkerPtr> draining;
  Floors floors;

  // Leases that ran out before this are to be ended.
  std::optional<absl::Time> expire_as_of;
  bool release_reservations = false;
  bool repair = false;
  // Do nothing but what was queued.
  bool queued_only = false;
};

// What a turn means for one worker.
struct Delivery {
  v1::WorkResponse response;
  std::optional<store::Claim> claim;
  std::vector<std::pair<store::AttemptKey, Held>> taken;
  std::vector<store::AttemptKey> freed;
  std::vector<store::AttemptKey> timed_out;
  uint64_t last_served = 0;
};

using Deliveries = absl::node_hash_map<Worker*, Delivery>;

// Ties the database's clock to this node's steady one, erring on the late side.
struct ClockReading {
  absl::Time database;
  Clock::time_point steady;

  [[nodiscard]] Clock::time_point ToSteady(absl::Time time) const {
    if (time - database > absl::Hours(24)) return Clock::time_point::max();
    return steady + absl::ToChronoMicroseconds(std::max(time - database, absl::ZeroDuration()));
  }
};

struct Outcome {
  int64_t turn = 0;
  ClockReading clock;
  // Whether there is anything to commit.
  bool commit = false;
  // One for each call; empty if that is to go on in the next turn.
  std::vector<std::optional<Answer>> answers;
  Deliveries deliveries;
  std::vector<std::string> warnings;
  Tally tally;
  bool ordered_stops = false;
  // More may be due than was fired.
  bool backlog = false;

  // The lanes that still have free slots.
  std::vector<store::Lane> lanes;
  Floors floors;
  // When the next turn is needed, and when the next trigger is due, if nothing else happens.
  absl::Time wake = absl::InfiniteFuture();
  absl::Time next_due = absl::InfiniteFuture();
};

// Thrown when fires were given to workers whose claims have ended. The turn is rolled back.
struct EndedClaims : std::exception {
  explicit EndedClaims(std::vector<store::Claim> ended) : claims(std::move(ended)) {}
  std::vector<store::Claim> claims;
};

// Takes the lock and does the whole batch, short of committing. Changes nothing outside `db`, so
// the same batch can be tried again.
Outcome RunTurn(store::Namespace& db, const NodeSettings& node, const Batch& batch);

// The same for a draft. `db` must be a snapshot, and `present` another transaction that is not.
// Throws NeedsLock, or a DatabaseError, if the call must have an ordinary turn after all.
Outcome RunDraft(store::Namespace& db, store::Namespace& present, const NodeSettings& node,
                 const Batch& batch);

}  // namespace detent::server
