// The limits that users can meet. docs/limits.md lists them.
#pragma once

#include <chrono>
#include <cstddef>

#include "absl/time/time.h"

namespace detent::server {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = kKiB * kKiB;

// In characters, as wide as Quartz's columns.
inline constexpr size_t kMaxNamespaceLength = 120;
inline constexpr size_t kMaxNameLength = 200;
inline constexpr size_t kMaxHandlerLength = 250;
inline constexpr size_t kMaxDescriptionLength = 250;
inline constexpr size_t kMaxReasonLength = 1000;

inline constexpr size_t kMaxJobInputBytes = kMiB;
inline constexpr size_t kMaxTriggerDataBytes = 64 * kKiB;
inline constexpr size_t kMaxCalendarBytes = kMiB;
inline constexpr size_t kMaxOutputBytes = 16 * kKiB;
inline constexpr size_t kMaxMessageBytes = 64 * kMiB;
// Pages and batches of fires stay below the 4 MiB that gRPC clients accept by default.
inline constexpr size_t kSoftReplyBytes = 2 * kMiB;

inline constexpr int kMaxBatchRequests = 10'000;
inline constexpr int kMaxTriggersPerCall = 50'000;
inline constexpr int kMaxPageSize = 1000;
inline constexpr int kMaxPreviewCount = 1000;
inline constexpr int kMaxRetries = 1000;
inline constexpr int kMaxRedeliveries = 5;
inline constexpr absl::Duration kMaxSpan = absl::Hours(24 * 366);

inline constexpr int kMaxHandlersPerWorker = 1000;
inline constexpr int kMaxSlots = 100'000;
inline constexpr absl::Duration kMinLease = absl::Seconds(2);
inline constexpr absl::Duration kMaxLease = absl::Hours(1);

// Per node.
inline constexpr size_t kDefaultQueuedBytes = 256 * kMiB;
inline constexpr size_t kLeastQueuedBytes = 16 * kMiB;
// What a waiting call takes of them beside its request.
inline constexpr size_t kCallOverheadBytes = 12 * kKiB;
inline constexpr int kMaxWorkerStreams = 10'000;
inline constexpr std::chrono::seconds kMaxHelloWait(30);
inline constexpr size_t kMaxSecretFileBytes = 4 * kMiB;
inline constexpr int kMaxWatchers = 1000;
inline constexpr std::chrono::seconds kMaxQueueWait(10);

}  // namespace detent::server
