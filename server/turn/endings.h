// Everything that follows from the end of an attempt: its record, a retry or redelivery, listeners,
// and pausing a job that keeps failing.
#pragma once

#include <span>
#include <string>

#include "server/turn/turn.h"
#include "store/fires.h"

namespace detent::server {

struct Ending {
  // As loaded in this turn, without input.
  store::FireRow fire;
  v1::FireState state = v1::FIRE_STATE_UNSPECIFIED;
  std::string reason;
  std::string error;
  std::string output;
  // No attempt is to follow.
  bool permanent = false;
  // Its worker may still be running it, and must be told to stop.
  bool interrupts = false;
};

// Uses the endings up.
void EndAttempts(Turn& turn, std::span<Ending> endings);
// The same, but their records may wait in the journal, where no statement sees them.
void EndAttemptsUnflushed(Turn& turn, std::span<Ending> endings);

// Deletes stopping attempts whose workers have stopped or are gone.
void ConfirmStops(Turn& turn, std::span<const store::FireRow> fires);

// Ends executing attempts as lost, and confirms stopping ones.
void LoseAttempts(Turn& turn, std::vector<store::FireRow> fires, const std::string& reason);

}  // namespace detent::server
