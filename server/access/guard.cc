#include "server/access/guard.h"

#include <fmt/format.h>
#include <utf8.h>

#include <cstdint>
#include <iterator>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "server/access/access_list.h"
#include "server/status_macros.h"
#include "store/schedule/text.h"

namespace detent::server {

// What a route asks of its caller.
struct Rule {
  enum class Scope : uint8_t {
    kPublic,          // Nothing.
    kKnownCaller,     // Valid credentials.
    kAnyNamespace,    // The role; the answer is narrowed to the caller's namespaces.
    kItsNamespace,    // The role in the request's namespace.
    kEveryNamespace,  // The role in "*".
  };

  Scope scope = Scope::kItsNamespace;
  v1::Role role = v1::ROLE_UNSPECIFIED;
};

namespace {

using Scope = Rule::Scope;
using Rules = std::map<std::string, Rule, std::less<>>;

// docs/security.md shows this table.
Rules MakeRules() {
  Rules rules;
  const auto add = [&](const std::string& prefix, std::initializer_list<const char*> names,
                       Rule rule) {
    for (const char* name : names) rules.emplace(prefix + name, rule);
  };
  const std::string scheduler = "/detent.v1.Scheduler/";
  add(scheduler,
      {"GetJob",        "ListJobs",         "ListJobSummaries", "GetTrigger",   "ListTriggers",
       "ListPauses",    "PreviewSchedule",  "ListFired",        "WatchFired",   "GetCalendar",
       "ListCalendars", "ListJobListeners", "Explain",          "ListUpcoming", "GetBackfill",
       "ListBackfills", "ListWorkers",      "ListNodes",        "GetOverview",  "GetTimeline"},
      {.role = v1::ROLE_READ});
  add(scheduler, {"ScheduleJob",       "BatchScheduleJobs", "AddJob",
                  "DeleteJob",         "TriggerJob",        "AddTrigger",
                  "RescheduleTrigger", "UnscheduleTrigger", "ResetTrigger",
                  "PauseTrigger",      "ResumeTrigger",     "PauseJob",
                  "ResumeJob",         "PauseGroup",        "ResumeGroup",
                  "CancelFire",        "RetryFire",         "PutCalendar",
                  "DeleteCalendar",    "PutJobListener",    "DeleteJobListener",
                  "Backfill",          "CancelBackfill",    "Apply"},
      {.role = v1::ROLE_SCHEDULE});
  add(scheduler, {"PauseNamespace", "ResumeNamespace", "ListAuditRecords"},
      {.role = v1::ROLE_ADMIN});
  add(scheduler, {"ListNamespaces"}, {.scope = Scope::kAnyNamespace, .role = v1::ROLE_READ});
  add(scheduler, {"GetCaller"}, {.scope = Scope::kKnownCaller});
  add("/detent.v1.Dispatch/", {"Work"}, {.role = v1::ROLE_WORK});
  add("/grpc.reflection.",
      {"v1.ServerReflection/ServerReflectionInfo", "v1alpha.ServerReflection/ServerReflectionInfo"},
      {.scope = Scope::kKnownCaller});
  add("/grpc.health.v1.Health/", {"Check", "Watch"}, {.scope = Scope::kPublic});
  add("", {kConsoleRoute, "/healthz", "/readyz"}, {.scope = Scope::kPublic});
  add("", {"/metrics"}, {.scope = Scope::kEveryNamespace, .role = v1::ROLE_READ});
  return rules;
}

const Rule* FindRule(std::string_view route) {
  static const Rules rules = MakeRules();
  const auto found = rules.find(route);
  return found == rules.end() ? nullptr : &found->second;
}

absl::Status Deny(const Caller& caller, const std::string& lack) {
  return absl::PermissionDeniedError(
      fmt::format("the caller {} {}; the node's --access-file says what it may do",
                  schedule::Quote(caller.name), lack));
}

absl::Status CheckRole(const Caller& caller, const Rule& rule) {
  if (rule.role != v1::ROLE_UNSPECIFIED && !caller.roles.contains(rule.role)) {
    return Deny(caller, "lacks the role " + RoleName(rule.role));
  }
  if (rule.scope == Scope::kEveryNamespace && !caller.namespaces.Covers(NameSet::kAll)) {
    return Deny(caller, "is limited to some namespaces, and this shows all");
  }
  return absl::OkStatus();
}

absl::Status CheckScope(const Caller& caller, const Rule& rule, const std::string& ns) {
  if (rule.scope != Scope::kItsNamespace || caller.namespaces.Covers(ns)) return absl::OkStatus();
  return Deny(caller, "has no role in the namespace " + schedule::Quote(ns));
}

absl::StatusOr<CallerPtr> FindByToken(const AccessList& list, const std::string& authorization) {
  constexpr char kScheme[] = "bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError("authorization: write it as \"Bearer TOKEN\"");
  }
  const auto token =
      absl::StripAsciiWhitespace(absl::ClippedSubstr(authorization, sizeof kScheme - 1));
  const auto found = list.by_digest.find(DigestOf({token.data(), token.size()}));
  if (found != list.by_digest.end()) return found->second;
  return absl::UnauthenticatedError("the token is not in the node's --access-file");
}

absl::StatusOr<CallerPtr> FindByCertificate(const AccessList* list,
                                            const std::vector<std::string>& names) {
  if (list == nullptr) {
    std::string name;
    utf8::replace_invalid(names.front().begin(), names.front().end(), std::back_inserter(name));
    return MakeAdmin(absl::Utf8SafeCHexEscape(name));
  }
  for (const std::string& name : names) {
    const auto found = list->by_certificate.find(name);
    if (found != list->by_certificate.end()) return found->second;
  }
  return absl::UnauthenticatedError(
      fmt::format("the call has no token, and its certificate, {}, is not in the node's "
                  "--access-file",
                  schedule::Quote(names.front())));
}

}  // namespace

absl::Status Pass::CheckNamespace(const std::string& ns) const {
  return CheckScope(*caller_, *rule_, ns);
}

absl::Status Pass::CheckHandler(const std::string& handler) const {
  if (caller_->handlers.Covers(handler)) return absl::OkStatus();
  return Deny(*caller_, "may not serve the handler " + schedule::Quote(handler));
}

std::string RouteOf(const google::protobuf::MethodDescriptor& method) {
  return fmt::format("/{}/{}", method.service()->full_name(), method.name());
}

bool MayUse(const Caller& caller, std::string_view route, const std::string& ns) {
  const Rule* rule = FindRule(route);
  return rule != nullptr && CheckRole(caller, *rule).ok() && CheckScope(caller, *rule, ns).ok();
}

void Guard::SetAccessList(std::shared_ptr<const AccessList> list) {
  const std::scoped_lock lock(mutex_);
  list_.swap(list);
}

std::shared_ptr<const AccessList> Guard::list() const {
  const std::scoped_lock lock(mutex_);
  return list_;
}

bool Guard::authenticates() const { return verifies_certificates_ || list() != nullptr; }

absl::StatusOr<CallerPtr> Guard::Identify(const Credentials& credentials) const {
  static const CallerPtr anyone = MakeAdmin("");
  const std::shared_ptr<const AccessList> known = list();
  if (known == nullptr && !verifies_certificates_) return anyone;
  if (known != nullptr && !credentials.authorization.empty()) {
    return FindByToken(*known, credentials.authorization);
  }
  if (verifies_certificates_ && !credentials.certificate_names.empty()) {
    return FindByCertificate(known.get(), credentials.certificate_names);
  }
  return absl::UnauthenticatedError(
      known == nullptr ? "the client's certificate has no name; give it a common name"
                       : "the node needs a token; set DETENT_TOKEN, or send the header "
                         "\"authorization: Bearer TOKEN\"");
}

absl::StatusOr<Pass> Guard::Check(std::string_view route, const Credentials& credentials) const {
  static const CallerPtr stranger = std::make_shared<const Caller>();
  const Rule* rule = FindRule(route);
  if (rule == nullptr) return absl::PermissionDeniedError("this node has no such method or path");
  if (rule->scope == Scope::kPublic) return Pass(stranger, *rule);
  ASSIGN_OR_RETURN(CallerPtr caller, Identify(credentials));
  RETURN_IF_ERROR(CheckRole(*caller, *rule));
  return Pass(std::move(caller), *rule);
}

}  // namespace detent::server
