// QRTZ_JOB_LISTENERS.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "detent/v1/job.pb.h"
#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

inline Key TargetOf(const v1::JobListener& listener) {
  return {std::string(listener.target_job_name()), std::string(listener.target_job_group())};
}

std::optional<v1::JobListener> LoadListener(Namespace& db, const Key& key);
std::vector<v1::JobListener> ListListeners(Namespace& db, const Key& after, int limit);

// The listeners that watch any of `jobs`.
std::vector<v1::JobListener> LoadListenersOfJobs(Namespace& db, std::span<const Key> jobs);

void InsertListener(Namespace& db, const v1::JobListener& listener);
void DeleteListener(Namespace& db, const Key& key);

}  // namespace detent::store
