// The access file, the guard and the weighing of requests, without a node.
#include "server/access/guard.h"

#include <string>

#include "absl/strings/ascii.h"
#include "server/access/access_list.h"
#include "server/api/wire.h"
#include "server/limits.h"
#include "tests/support/fixture.h"

namespace detent::server {
namespace {

using absl::StatusCode;
using test::IsOk;
using test::IsStatus;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kToken = "hunter2-hunter2-hunter2";
constexpr char kGetJob[] = "/detent.v1.Scheduler/GetJob";

absl::StatusOr<Pass> CheckAgainst(const std::string& file, const std::string& route,
                                  const Credentials& credentials, bool mutual = false) {
  Guard guard(mutual);
  guard.SetAccessList(std::make_shared<AccessList>(AccessList::Parse(file).value()));
  return guard.Check(route, credentials);
}

TEST(AccessListTest, DigestIsSha256) {
  EXPECT_EQ(DigestOf("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(AccessListTest, ReadsAnEntryHoweverItIsSaved) {
  const std::string flow = "- {name: app, token: " + kToken + ", roles: [read], namespaces: [a]}";
  const std::string files[] = {
      flow,
      "\xEF\xBB\xBF# Callers\r\n\r\n" + flow + "\r\n\r\n",
      "# Callers\r" + flow + "\r",
      "---\n" + flow + "\n---\n",
      "- Name: app\r\n  TOKEN: ' " + kToken + " '\r\n  roles: READ\r\n  namespaces:\r\n  - a\r\n",
      "- name: app\n  token: |\n    " + kToken + "\n  roles: read\n  namespaces: a",
      R"([{"name": "app", "roles": ["read"], "namespaces": ["a"], "token_sha256": ")" +
          absl::AsciiStrToUpper(DigestOf(kToken)) + "\"}]",
  };
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    const CallerPtr caller = CheckAgainst(file, kGetJob, {"Bearer " + kToken}).value().caller();
    EXPECT_EQ(caller->name, "app");
    EXPECT_THAT(caller->roles, ElementsAre(v1::ROLE_READ));
    EXPECT_THAT(caller->namespaces.names, ElementsAre("a"));
  }
}

TEST(AccessListTest, NamesTheFaultAndQuotesNothing) {
  const std::string start = "\n- {name: app, token: " + kToken + ", ";
  const std::string sound = start + "roles: read, namespaces: a}";
  const struct {
    std::string file, message;
  } cases[] = {
      {kToken, "line 1: the file must be a list"},
      {"- " + kToken, "line 1: an entry must have fields"},
      {"- {name: app, token:" + kToken + "}", "unknown field"},
      {"- {name: app, token: *" + kToken + "}", "not YAML"},
      {start + "roles: read}", "line 2: namespaces: it is required"},
      {start + "roles: read, namespaces: []}", "namespaces: it is required"},
      {start + "roles: read, namespaces: [*]}", "in quotes"},
      {start + "roles: read, namespaces: [\"a-*\"]}", "no patterns"},
      {start + "roles: read, namespaces: \"a, b\"}", "in brackets"},
      {start + "roles: read, namespace: a}", "unknown field"},
      {start + "roles: " + kToken + ", namespaces: a}", "roles: choose from"},
      {start + "roles: read, roles: admin, namespaces: a}", "roles is given twice"},
      {start + "roles: work, namespaces: a}", "handlers: it is required"},
      {start + "roles: schedule, namespaces: a, handlers: h}", "only the role work"},
      {start + "certificate: c, roles: read, namespaces: a}", "exactly one"},
      {"- {name: app, token: hunter2, roles: read, namespaces: a}", "at least 16"},
      {"- {name: app, token: , roles: read, namespaces: a}", "token: it must be"},
      {"- {name: app, token_sha256: " + kToken + ", roles: read, namespaces: a}", "64 digits"},
      {"- {name: app, token_sha256: " + DigestOf("") + ", roles: read, namespaces: a}", "empty"},
      {sound + sound, "line 3: an earlier entry has the same token"},
  };
  for (const auto& [file, message] : cases) {
    SCOPED_TRACE(file);
    const absl::Status status = AccessList::Parse(file).status();
    EXPECT_THAT(status, IsStatus(StatusCode::kInvalidArgument, message));
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
}

TEST(AccessListTest, ANewTokenIsAppendedAsADigestWithItsNamesAsText) {
  const std::string before = "- {name: a, token: " + kToken + ", roles: read, namespaces: a} # end";
  const Grant grant{.name = "x}, roles: admin #", .roles = {"read"}, .namespaces = {"*"}};
  const NewToken made = MakeToken(before, grant).value();
  EXPECT_THAT(made.entry, Not(HasSubstr(made.token)));
  const Pass pass = CheckAgainst(before + made.entry, kGetJob, {"Bearer " + made.token}).value();
  EXPECT_EQ(pass.caller()->name, grant.name);
  EXPECT_THAT(pass.caller()->roles, ElementsAre(v1::ROLE_READ));
  EXPECT_NE(MakeToken(before, grant)->token, made.token);
  EXPECT_THAT(MakeToken("[]", grant).status(), IsStatus(StatusCode::kFailedPrecondition));
  EXPECT_THAT(MakeToken("", {.name = "w", .roles = {"work"}, .namespaces = {"a"}}).status(),
              IsStatus(StatusCode::kInvalidArgument, "--handlers: it is required"));
}

TEST(GuardTest, DeniesARouteWithoutARuleToEveryone) {
  const std::string file = "- {name: a, token: " + kToken + ", roles: admin, namespaces: '*'}";
  for (const char* route : {"/detent.v1.Scheduler/Novel", "/metrics/", "//", ""}) {
    EXPECT_THAT(Guard().Check(route, {}).status(), IsStatus(StatusCode::kPermissionDenied));
    EXPECT_THAT(CheckAgainst(file, route, {"Bearer " + kToken}).status(),
                IsStatus(StatusCode::kPermissionDenied));
  }
}

TEST(GuardTest, DecidesByTokenThenCertificate) {
  const std::string file = "- {name: t, token: " + kToken + ", roles: read, namespaces: a}\n" +
                           "- {name: c, certificate: c.example, roles: read, namespaces: '*'}";
  const struct {
    const char* route;
    Credentials credentials;
    StatusCode code;
  } cases[] = {
      {kGetJob, {"bEARER  " + kToken}, StatusCode::kOk},
      {kGetJob, {"", {"other", "c.example"}}, StatusCode::kOk},
      {kGetJob, {}, StatusCode::kUnauthenticated},
      {kGetJob, {kToken}, StatusCode::kUnauthenticated},
      {kGetJob, {"Bearer "}, StatusCode::kUnauthenticated},
      {kGetJob, {"Bearer " + DigestOf(kToken)}, StatusCode::kUnauthenticated},
      {kGetJob, {"Bearer c.example"}, StatusCode::kUnauthenticated},
      {kGetJob, {"Bearer " + kToken + "x", {"c.example"}}, StatusCode::kUnauthenticated},
      {kGetJob, {"", {"other"}}, StatusCode::kUnauthenticated},
      {"/metrics", {"", {"c.example"}}, StatusCode::kOk},
      {"/metrics", {"Bearer " + kToken, {"c.example"}}, StatusCode::kPermissionDenied},
      {"/metrics", {}, StatusCode::kUnauthenticated},
      {"/readyz", {"Bearer wrong"}, StatusCode::kOk},
  };
  for (const auto& [route, credentials, code] : cases) {
    SCOPED_TRACE(route + (" " + credentials.authorization));
    const absl::Status status = CheckAgainst(file, route, credentials, /*mutual=*/true).status();
    EXPECT_EQ(status.code(), code);
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(CheckAgainst("", kGetJob, {}).status(), IsStatus(StatusCode::kUnauthenticated));
}

std::string Repeated(const std::string& bytes, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += bytes;
  return all;
}

TEST(WeighTest, IsNearTheMemoryThatARequestTakes) {
  const auto job = test::Schedule("job", test::Cron("0 0 * * *"), "h", {{"key", "value"}});
  const std::string inputs[] = {
      test::Batch(job, 1000).SerializeAsString(),
      Repeated(std::string("\x12\0", 2), 10'000),  // Empty requests.
      Repeated("\x78\x01", 10'000),                // An unknown field.
  };
  for (const std::string& bytes : inputs) {
    v1::BatchScheduleJobsRequest request;
    ASSERT_THAT(ParseWire(bytes, request), IsOk());
    const size_t weight =
        Weigh(*v1::BatchScheduleJobsRequest::descriptor(), bytes, kDefaultQueuedBytes).value();
    EXPECT_GT(weight, request.SpaceUsedLong() * 2 / 3);
    EXPECT_THAT(Weigh(*v1::BatchScheduleJobsRequest::descriptor(), bytes, weight - 1).status(),
                IsStatus(StatusCode::kResourceExhausted, "split it"));
  }
}

TEST(WeighTest, RefusesWhatIsNoMessage) {
  // The second is an empty group, which proto3 does not have.
  for (const char* bytes : {"\x0A\x05x", "{|", "\x0A", "\x12\x01\x0A"}) {
    EXPECT_THAT(Weigh(*v1::ScheduleJobRequest::descriptor(), bytes, kMiB).status(),
                IsStatus(StatusCode::kInvalidArgument, "not a valid"));
  }
}

}  // namespace
}  // namespace detent::server
