#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "server/turn/batch.h"

namespace detent::server {

// A batch, and its outcome if the commit of that outcome is in doubt.
struct Work {
  Batch batch;
  std::optional<Outcome> in_doubt;
};

// What one namespace has waiting on this node. Its drafts have an agenda of their own, since they
// run beside its turns. Not thread-safe.
struct Agenda {
  // Takes as much as one turn should do. Batches grow by themselves: whatever arrives during a turn
  // goes into the next.
  Work Take(Clock::time_point now, bool stopping);

  // Puts back what was taken, ahead of anything newer.
  void Return(Work work);

  // Takes over what a turn that has ended well means for later ones.
  void Conclude(Batch& batch, Outcome& outcome);

  // Queues the calls that a turn or draft has left unanswered.
  void Continue(Batch& batch, const Outcome& outcome);

  // Something has become due at `due` outside this node's turns.
  void Foresee(absl::Time due, absl::Time wake_at);

  // Removes the calls whose deadlines are before `time`.
  std::vector<std::function<void(Answer)>> TakeRepliesDueBy(Clock::time_point time);

  [[nodiscard]] bool HasQueuedWork() const;

  std::string ns;
  bool for_drafts = false;
  std::deque<Call> calls;
  std::deque<Report> reports;
  std::vector<WorkerPtr> joining;
  std::vector<WorkerPtr> leaving;
  std::vector<WorkerPtr> workers;
  std::optional<Work> in_doubt;

  std::optional<absl::Time> expire_as_of;
  bool release_reservations = false;
  bool repair = false;

  // From the last turn.
  ClockReading clock;
  std::vector<store::Lane> lanes;
  Floors floors;
  // Until then, fires count as waiting. A turn without a free slot cannot tell whether they are.
  Clock::time_point backlog_until;
  Clock::time_point next_due = Clock::time_point::max();
  // The earliest time foreseen since a batch was last taken.
  absl::Time foreseen = absl::InfiniteFuture();

  bool running = false;
  Clock::time_point wake = Clock::time_point::max();
  // No turn begins before this, after one has failed.
  Clock::time_point not_before;
  // Its place in the engine's timetable.
  Clock::time_point scheduled = Clock::time_point::max();
  int failures_in_a_row = 0;
  // After a fault, this many items take a turn each, so that only the one at fault fails.
  size_t suspects = 0;
};

// The calls, results and workers in `batch`.
size_t CountItems(const Batch& batch);

}  // namespace detent::server
