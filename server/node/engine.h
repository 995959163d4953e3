#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "server/node/agenda.h"

namespace detent::server {

// The node's queues and workers, for all namespaces: the one place where its threads meet. It does
// no I/O. Thread-safe, and never holds its mutex while it calls a link or a reply.
//
// A namespace has at most one turn and one draft at a time on a node, and none while it has nothing
// to do.
class Engine {
 public:
  // --- For the transports.

  void Submit(const std::string& ns, Call call);
  void Join(const WorkerPtr& worker);
  // `request` is validated.
  void Hear(const WorkerPtr& worker, v1::WorkRequest request);
  // The worker sends no more. Its link is closed once its results are stored. Its fires wait for it
  // if it can resume, and are otherwise taken back.
  void Leave(const WorkerPtr& worker);
  // Ends the stream from this side.
  void Disconnect(const WorkerPtr& worker, const absl::Status& status);

  // An error while the node is stopping or the database is down.
  absl::Status Readiness();

  // --- For the threads that take turns. Work goes back through one of the three calls after it.

  // Blocks until a namespace needs a turn. Empty once `stop` is requested.
  std::optional<Work> AwaitWork(const std::stop_token& stop);
  void Finish(Batch batch, Outcome outcome);
  // For a passing failure.
  void Retry(Work work, bool back_off);
  // For a failure that would repeat.
  void Fail(Batch batch, const absl::Status& status);

  // --- For the keeper.

  struct Pulse {
    WorkerPtr worker;
    store::Claim claim;
    Clock::time_point heard;
    int64_t sequence = 0;
    // It has been heard since its lease was last renewed.
    bool fresh = false;
    size_t held = 0;
  };

  std::vector<Pulse> Pulses();
  void ConfirmRenewals(std::span<const Pulse> renewed);
  // Passes the order on, unless that was done before or the worker has yet to be sent the attempt.
  void OrderStop(const WorkerPtr& worker, const store::StopOrder& order);
  // Tells the worker to stop all that it holds, and disconnects it.
  void EndClaim(const WorkerPtr& worker);
  // While this is an error, calls fail at once and no turn begins.
  void SetDatabaseStatus(const absl::Status& status);
  // Fails the calls that have waited too long.
  void ShedCalls();
  void ExpireLeases(const std::string& ns, absl::Time as_of);

  // --- For the lookout and the janitor.

  std::vector<store::Lane> Lanes();
  void Foresee(const store::Lane& lane, const store::Outlook& outlook, const ClockReading& clock);
  void NoteDue(const std::string& ns, absl::Time due);
  // Asks for a turn.
  void Tidy(const std::string& ns, bool repair);
  // Whether more has lately been due than a turn could fire.
  bool FiresAreWaiting(const std::string& ns);

  // Refuses new work and lets the queued finish. Resumable workers are sent to other nodes at once,
  // and the others once they hold nothing or `grace` is over.
  void Drain(Clock::duration grace);

 private:
  using Timetable = std::set<std::pair<Clock::time_point, Agenda*>>;

  // These need the mutex.
  Agenda& AgendaOf(const std::string& ns, bool for_drafts = false);
  absl::Status ReadinessLocked() const;
  // Call it after every change. It may delete the agenda.
  void Reschedule(Agenda& agenda);
  std::vector<WorkerPtr> WorkersWhere(
      const std::function<bool(const Agenda&, const Worker&)>& test);

  void AwaitQuiet(Clock::time_point deadline, bool disconnect_busy);

  std::mutex mutex_;
  std::condition_variable_any work_ready_;
  std::condition_variable turn_ended_;
  // All guarded by mutex_.
  std::map<std::pair<std::string, bool>, Agenda> agendas_;
  Timetable timetable_;
  absl::Status database_status_ = absl::UnavailableError("the node is starting");
  bool stopping_ = false;
};

}  // namespace detent::server
