// The one check that every RPC, stream and HTTP route goes through.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "server/access/caller.h"

namespace detent::server {

struct AccessList;
struct Rule;

// The route of every file of the console, none of which holds any data.
inline constexpr char kConsoleRoute[] = "/";

// The same over gRPC and HTTP.
std::string RouteOf(const google::protobuf::MethodDescriptor& method);

// Whether the guard would let `caller` use `route` in `ns`.
bool MayUse(const Caller& caller, std::string_view route, const std::string& ns);

// What a request shows of its sender.
struct Credentials {
  // The value of its `authorization` header.
  std::string authorization;
  // The names in its client certificate, which TLS has verified.
  std::vector<std::string> certificate_names;
};

// Shows that a caller has the role that a route needs. Only the guard makes one.
class Pass {
 public:
  [[nodiscard]] const CallerPtr& caller() const { return caller_; }

  // PermissionDenied unless the pass holds in `ns`, which is known once the request is read.
  [[nodiscard]] absl::Status CheckNamespace(const std::string& ns) const;
  [[nodiscard]] absl::Status CheckHandler(const std::string& handler) const;

 private:
  friend class Guard;
  Pass(CallerPtr caller, const Rule& rule) : caller_(std::move(caller)), rule_(&rule) {}

  CallerPtr caller_;
  const Rule* rule_;
};

// Thread-safe.
class Guard {
 public:
  // With `verifies_certificates`, TLS lets in only clients that have a certificate. Until there is
  // an access list, whoever gets in may do everything.
  explicit Guard(bool verifies_certificates = false)
      : verifies_certificates_(verifies_certificates) {}

  void SetAccessList(std::shared_ptr<const AccessList> list);

  // Whether callers must say who they are.
  [[nodiscard]] bool authenticates() const;

  // `route` is a path, such as "/detent.v1.Scheduler/GetJob" or "/metrics". Returns Unauthenticated
  // or PermissionDenied; the latter also, to anyone, for a route that has no rule.
  [[nodiscard]] absl::StatusOr<Pass> Check(std::string_view route,
                                           const Credentials& credentials) const;

 private:
  [[nodiscard]] std::shared_ptr<const AccessList> list() const;
  [[nodiscard]] absl::StatusOr<CallerPtr> Identify(const Credentials& credentials) const;

  const bool verifies_certificates_;
  mutable std::mutex mutex_;
  std::shared_ptr<const AccessList> list_;  // Guarded by mutex_.
};

}  // namespace detent::server
