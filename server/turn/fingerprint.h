// Compares definitions. The hashes are stored, so they must stay the same from release to release.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "detent/v1/trigger.pb.h"
#include "google/protobuf/message.h"
#include "store/key.h"

namespace detent::server {

int64_t Fingerprint(const google::protobuf::Message& message, int64_t seed = 0);
int64_t Fingerprint(const store::Key& key);

// Also tells apart messages of different types that have the same bytes.
int64_t TypedFingerprint(const google::protobuf::Message& message);

// Of the schedule and the start and end times alone.
int64_t ScheduleFingerprint(const v1::Trigger& trigger);

// A span from zero to `whole` that depends only on `key`.
absl::Duration StableShare(const store::Key& key, absl::Duration whole);

// Names the fields that differ, with their values unless they are users' data. Empty if none does.
std::string Differences(const google::protobuf::Message& stored,
                        const google::protobuf::Message& requested);

}  // namespace detent::server
