#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tests/chaos/caller.h"
#include "tests/chaos/jobs.h"
#include "tests/chaos/notebook.h"

namespace detent::chaos {

// The clients of a chaos run.
class Load {
 public:
  // `rate` is in fires a second.
  Load(std::vector<std::string> servers, int rate, const Leases& leases, Notebook& notebook);

  // Schedules and changes jobs until the dice's end. No job is left paused or deleted.
  void Run(Dice dice);

  // Waits for every repeating trigger to fire again, removes those, and waits for all else to end.
  // What does not come about within `patience` is left for the checker to find.
  void Settle(absl::Time healed, absl::Duration patience);

 private:
  struct Job {
    const Profile* profile;
    // As last defined.
    Call definition;
  };
  class Editor;

  void ScheduleOneOffs(const std::string& prefix, double calls_per_second, int batch_size,
                       Dice dice);

  std::vector<std::string> servers_;
  int rate_;
  Notebook& notebook_;
  std::vector<Profile> varied_;
  std::vector<Profile> quick_;
  std::deque<Job> jobs_;
};

}  // namespace detent::chaos
