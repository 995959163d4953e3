#pragma once

namespace detent::server {

// Sends what gRPC and Protobuf log through spdlog, so that their lines have the chosen format too.
// Call it once, after StartLog.
void AdoptLibraryLogs();

}  // namespace detent::server
