// The jobs of a manifest, with their triggers.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "detent/v1/apply.pb.h"
#include "server/turn/manifest_ledger.h"
#include "server/turn/turn.h"

namespace detent::server {

struct AppliedJobs {
  // Their fires have yet to be wound down.
  std::vector<store::Key> pruned;
  // Listed jobs that are gone, or soon will be, because all their triggers have finished.
  absl::flat_hash_set<store::Key> finished;
};

// Defines the listed jobs and prunes the dropped ones, with one set of statements. Does not flush
// the journal. After an error, the caller must rewind that.
absl::StatusOr<AppliedJobs> ApplyJobs(Turn& turn, const v1::ApplyRequest& request,
                                      ManifestLedger& ledger);

}  // namespace detent::server
