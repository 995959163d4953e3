// The jobs that stand through a whole chaos run.
#pragma once

#include <string>
#include <vector>

#include "tests/chaos/caller.h"
#include "tests/chaos/checker/evidence.h"

namespace detent::chaos {

struct Profile {
  std::string name;
  int copies = 1;
  int triggers = 1;
  // Each schedule has one of these.
  std::vector<absl::Duration> periods;
  Rules rules;
  Behaviour behaviour;
};

// Jobs with every kind of rule and handler. They make about 30 fires a second.
std::vector<Profile> VariedJobs(const Leases& leases);

// Jobs whose handlers return at once, enough for `rate` fires a second.
std::vector<Profile> QuickJobs(double rate);

}  // namespace detent::chaos
