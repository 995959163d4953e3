// The command line of `detentd adopt` and `detentd release`.
#pragma once

#include <functional>

#include "absl/status/status.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace detent::store {
class Database;
}

namespace detent::server {

// Work that takes the place of serving, and sees to the schema itself.
using DatabaseCommand = std::function<absl::Status(store::Database&)>;

// Parsing `app` then sets `chosen` if one of the two is named. Each flag goes through
// `with_variable`.
void AddAdoptionCommands(CLI::App& app, CLI::Option* (*with_variable)(CLI::Option*),
                         DatabaseCommand& chosen);

}  // namespace detent::server
