// Tokens and roles on a running node.
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/sync_stream.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/unknown_field_set.h"
#include "tests/access/fixture.h"
#include "tests/support/channel.h"
#include "tests/support/programs.h"

namespace detent::test {
namespace {

using absl::StatusCode;
using google::protobuf::Empty;
using google::protobuf::MethodDescriptor;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using AccessTest = GuardedTest;

// Sends one message to a method of any kind, and returns the first that comes back.
absl::StatusOr<std::string> Exchange(const std::shared_ptr<grpc::Channel>& channel,
                                     const std::string& route, const std::string& token,
                                     const std::string& request,
                                     grpc_compression_algorithm compression = GRPC_COMPRESS_NONE) {
  grpc::ClientContext context;
  context.set_compression_algorithm(compression);
  const grpc::internal::RpcMethod method(route.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING);
  const std::unique_ptr<grpc::ClientReaderWriter<Empty, Empty>> stream(
      grpc::internal::ClientReaderWriterFactory<Empty, Empty>::Create(channel.get(), method,
                                                                      WithToken(context, token)));
  Empty message;
  message.ParseFromString(request);
  stream->Write(message);
  const bool answered = stream->Read(&message);
  if (answered) context.TryCancel();
  absl::Status status = ToStatus(stream->Finish());
  if (answered) return message.SerializeAsString();
  return status;
}

// The values of one field that holds text or messages.
std::vector<std::string> FieldOf(const std::string& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message);
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    if (fields.field(i).number() == number) values.emplace_back(fields.field(i).length_delimited());
  }
  return values;
}

constexpr char kReflectionRoute[] =
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
// ServerReflectionRequest.list_services.
constexpr char kListServices[] = "\x3A\x01*";

// Every method of ours that the node says it serves.
std::vector<const MethodDescriptor*> ServedMethods(const std::shared_ptr<grpc::Channel>& channel,
                                                   const std::string& token) {
  const std::string answer = Exchange(channel, kReflectionRoute, token, kListServices).value();
  std::vector<const MethodDescriptor*> methods;
  for (const std::string& entry : FieldOf(FieldOf(answer, 6).at(0), 1)) {
    const std::string name = FieldOf(entry, 1).at(0);
    if (name == "grpc.health.v1.Health" || name.starts_with("grpc.reflection.")) continue;
    const auto* service =
        google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(name);
    if (service == nullptr) throw std::runtime_error("the node serves " + name + " unchecked");
    for (int i = 0; i < service->method_count(); ++i) methods.push_back(service->method(i));
  }
  return methods;
}

// Worked out from the method's declaration, apart from the node's own table.
std::set<std::string> WhoMayCall(const MethodDescriptor& method) {
  const std::string_view name = method.name();
  if (name == "GetCaller") return {"read", "schedule", "work", "admin", "foreign"};
  if (name == "ListNamespaces") return {"read", "schedule", "admin", "foreign"};
  if (name == "Work") return {"work", "admin"};
  if (name.ends_with("Namespace") || name == "ListAuditRecords") return {"admin"};
  if (method.options().idempotency_level() == google::protobuf::MethodOptions::NO_SIDE_EFFECTS) {
    return {"read", "schedule", "admin"};
  }
  return {"schedule", "admin"};
}

TEST_F(AccessTest, EveryMethodAdmitsExactlyItsRolesInTheirNamespaces) {
  const auto channel = OpenChannel(Guarded().address());
  const std::vector<const MethodDescriptor*> methods = ServedMethods(channel, TokenOf("work"));
  ASSERT_GT(methods.size(), 40);
  v1::WorkRequest hello = Hello(1);
  hello.mutable_hello()->set_resumable(true);
  const std::string page = ReadFile(DOCS_PATH "/security.md");

  for (const MethodDescriptor* method : methods) {
    const std::string name = absl::StrCat(method->name());
    const std::string route = absl::StrCat("/", method->service()->full_name(), "/", name);
    SCOPED_TRACE(route);
    const auto call = [&](const std::string& token) {
      return Exchange(channel, route, token, name == "Work" ? hello.SerializeAsString() : "")
          .status();
    };
    EXPECT_THAT(call(""), IsStatus(StatusCode::kUnauthenticated, "needs a token"));
    EXPECT_THAT(call(TokenOf("nobody")), IsStatus(StatusCode::kUnauthenticated, "is not in"));
    for (const char* caller : {"read", "schedule", "work", "admin", "foreign"}) {
      SCOPED_TRACE(caller);
      const bool allowed = WhoMayCall(*method).contains(caller);
      const absl::Status status = call(TokenOf(caller));
      EXPECT_NE(status.code(), StatusCode::kUnauthenticated);
      EXPECT_EQ(absl::IsPermissionDenied(status), !allowed) << status;
      const auto told = As(caller).Must<v1::GetCallerResponse>(v1::GetCallerRequest());
      EXPECT_EQ(std::ranges::count(told.methods(), name), allowed ? 1 : 0);
    }
    EXPECT_TRUE(page.find("`" + name + "`") != std::string::npos) << "docs/security.md lacks it";
  }
}

TEST_F(AccessTest, ReflectionNeedsATokenAndHealthDoesNot) {
  EXPECT_THAT(
      Exchange(OpenChannel(Guarded().address()), kReflectionRoute, "", kListServices).status(),
      IsStatus(StatusCode::kUnauthenticated));
  EXPECT_TRUE(Guarded().api().IsServing());
}

TEST_F(AccessTest, ACompressedRequestIsRefusedUninflated) {
  const std::string request =
      Schedule("job", At(FromNow()), kHandler, {{"key", std::string(10'000, 'x')}})
          .SerializeAsString();
  for (const auto compression : {GRPC_COMPRESS_GZIP, GRPC_COMPRESS_DEFLATE}) {
    EXPECT_THAT(Exchange(OpenChannel(Guarded().address()), "/detent.v1.Scheduler/ScheduleJob",
                         TokenOf("root"), request, compression)
                    .status(),
                IsStatus(StatusCode::kUnimplemented, "is disabled"));
  }
}

TEST_F(AccessTest, TheProbePortServesOnlyHealthAndFailsFirstAtShutdown) {
  const Node& leaving = StartNode({.flags = {"--probe-listen=127.0.0.1:0", "--shutdown-delay=1h"}});
  const std::string address = leaving.process().AwaitLog("probes on ");
  const Api probes(address);
  EXPECT_TRUE(Eventually([&] { return probes.IsServing(); }));
  EXPECT_THAT(probes.Call(v1::ListJobsRequest()), IsStatus(StatusCode::kUnimplemented));
  EXPECT_THAT(Exchange(OpenChannel(address), kReflectionRoute, "", kListServices).status(),
              IsStatus(StatusCode::kUnimplemented));

  leaving.process().Signal(SIGTERM);
  EXPECT_TRUE(Eventually([&] { return !probes.IsServing(); }));
  EXPECT_TRUE(probes.IsServing(""));
  EXPECT_THAT(leaving.api().Call(Schedule("job", At(FromNow()))), IsOk());
  EXPECT_EQ(leaving.process().Terminate(), 0);
}

TEST_F(AccessTest, ABatchCannotReachAnotherNamespaceThroughItsMembers) {
  v1::ScheduleJobRequest member = Schedule("job", At(FromNow()));
  member.set_namespace_("elsewhere");
  v1::BatchScheduleJobsRequest batch = Batch(member, 2);
  batch.clear_namespace_();
  EXPECT_THAT(As("schedule").Call(batch), IsStatus(StatusCode::kPermissionDenied, "elsewhere"));
  batch.set_namespace_("default");
  EXPECT_THAT(As("schedule").Call(batch), IsStatus(StatusCode::kInvalidArgument, "namespace"));
}

TEST_F(AccessTest, ACallerIsShownOnlyItsOwnNamespaces) {
  v1::ScheduleJobRequest job = Schedule("job", At(FromNow()));
  As("root").Must(job);
  job.set_namespace_("elsewhere");
  As("root").Must(job);
  const auto shown = [&](const char* caller) {
    return As(caller).Must<v1::ListNamespacesResponse>(v1::ListNamespacesRequest()).DebugString();
  };
  EXPECT_THAT(shown("root"), testing::AllOf(HasSubstr("default"), HasSubstr("elsewhere")));
  EXPECT_THAT(shown("read"), testing::AllOf(HasSubstr("default"), Not(HasSubstr("elsewhere"))));
}

TEST_F(AccessTest, ARequestIdReplaysOnlyToThoseWhoMayMakeTheCall) {
  As("schedule").Must(Schedule("job", At(FromNow(absl::Hours(1)))));
  const auto run = Proto<v1::TriggerJobRequest>("name: 'job' request_id: 'once'");
  const auto first = As("schedule").Must<v1::FireRecord>(run);
  for (const char* caller : {"read", "work", "foreign"}) {
    EXPECT_THAT(As(caller).Call(run), IsStatus(StatusCode::kPermissionDenied));
  }
  // A retry under another token must not run the job twice.
  EXPECT_EQ(As("admin").Must<v1::FireRecord>(run).fire_id(), first.fire_id());
}

TEST_F(AccessTest, AWorkerServesOnlyItsHandlers) {
  EXPECT_THAT(WorkerOf("work", Hello(1, {kHandler, "payroll"})).AwaitEnd(),
              IsStatus(StatusCode::kPermissionDenied, "\"payroll\""));
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_workers"), 0);
}

TEST_F(AccessTest, AWorkerCanNeitherResumeNorReportForAnother) {
  RawWorker owner = WorkerOf("work", Hello(1));
  const v1::Welcome welcome = owner.AwaitWelcome();
  As("schedule").Must(Schedule("job", At(FromNow())));
  const v1::Fire fire = owner.NextFire();

  const struct {
    std::string caller, resume_token;
  } attempts[] = {{"rival", welcome.resume_token()}, {"work", "guess." + welcome.worker_id()}};
  for (const auto& [caller, resume_token] : attempts) {
    SCOPED_TRACE(caller);
    v1::WorkRequest hello = Hello(1);
    hello.mutable_hello()->set_resume_token(resume_token);
    RawWorker other = WorkerOf(caller, hello);
    EXPECT_NE(other.AwaitWelcome().worker_id(), welcome.worker_id());
    other.Finish(fire, v1::OUTCOME_FAILED);
    EXPECT_TRUE(other.NextReceipt().refused());
    EXPECT_EQ(other.fire_count(), 0);
  }
  owner.Finish(fire);
  EXPECT_FALSE(owner.NextReceipt().refused());
  EXPECT_EQ(As("read").AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED).at(0).attempt(), 1);
}

TEST_F(AccessTest, AChangeToTheFileReachesCallsAndOpenStreams) {
  RawWorker withdrawn = WorkerOf("work", Hello(1));
  RawWorker narrowed = WorkerOf("rival", Hello(1));
  RawWorker kept = WorkerOf("admin", Hello(1));
  for (RawWorker* worker : {&withdrawn, &narrowed, &kept}) worker->AwaitWelcome();
  const Client reader = Client::Create({.servers = {Guarded().address()},
                                        .try_deadline = kPatience,
                                        .credentials = {.token = TokenOf("read")}})
                            .value();
  std::atomic<bool> watching = false;
  auto watch = std::async(std::launch::async, [&] {
    return reader.WatchFired({}, [&](const auto&) { return watching = true; });
  });
  Await("the watch to begin", [&] { return watching.load(); });

  WriteAccessFile(Entry("admin", "admin", "default") + Entry("new", "schedule", "default") +
                  Entry("rival", "work, handlers: other", "default"));
  EXPECT_THAT(withdrawn.AwaitEnd(), IsStatus(StatusCode::kUnauthenticated));
  EXPECT_THAT(narrowed.AwaitEnd(), IsStatus(StatusCode::kPermissionDenied));
  EXPECT_THAT(watch.get(), IsStatus(StatusCode::kUnauthenticated));

  WriteAccessFile("- {name: broken, token: " + TokenOf("broken"));
  EXPECT_THAT(Guarded().process().AwaitLog("could not reload"), HasSubstr("line 1"));
  As("new").Must(Schedule("job", At(FromNow())));
  EXPECT_EQ(kept.NextFire().job_name(), "job");
  EXPECT_THAT(Guarded().process().Output(), Not(HasSubstr("s3cr3t")));
}

TEST_F(AccessTest, TheTokenCommandAndATokenFileRotateWithoutRestarts) {
  Write("token", "\xEF\xBB\xBF" + TokenOf("read") + "\r\n");
  const Client client = Client::Create({.servers = {Guarded().address()},
                                        .credentials = {.token_file = PathOf("token")}})
                            .value();
  EXPECT_EQ(client.GetCaller({}).value().name(), "read");

  Write("token",
        OutputOf({DetentdProgram(), "token", "--access-file", PathOf("access.yaml"),
                  "--name=minted", "--roles=schedule,work", "--namespaces=a,b", "--handlers=*"}));
  absl::StatusOr<v1::GetCallerResponse> caller;
  Await("the new token",
        [&] { return (caller = client.GetCaller({})).ok() && caller->name() == "minted"; });
  EXPECT_THAT(caller->roles(), ElementsAre(v1::ROLE_READ, v1::ROLE_SCHEDULE, v1::ROLE_WORK));
  EXPECT_THAT(caller->namespaces(), ElementsAre("a", "b"));
  EXPECT_THAT(caller->methods(), Not(Contains("GetJob")));
}

TEST_F(AccessTest, JobDataAndSecretsStayOutOfLogsErrorsAndAuditRecords) {
  const auto job = [](const std::string& name, const std::string& value) {
    v1::ScheduleJobRequest request = Schedule(name, At(FromNow()), kHandler, {{"key", value}});
    request.mutable_job()->set_payload(value);
    (*request.mutable_triggers(0)->mutable_data())["key"] = value;
    request.mutable_job()->set_durable(true);
    return request;
  };
  As("schedule").Must(job("job", "s3cr3t one"));
  std::vector<absl::Status> errors = {
      As("schedule").Call(job("job", "s3cr3t two")),
      As("schedule").Call(job("large", "s3cr3t" + std::string(2'000'000, 'x'))),
      As("s3cr3t").Call(job("job", "s3cr3t"))};
  // PostgreSQL's detail for this error quotes the whole row.
  sql().Run("ALTER TABLE qrtz_job_details ADD CHECK (job_name <> 'vetoed')");
  v1::ScheduleJobRequest vetoed = job("vetoed", "s3cr3t");
  vetoed.mutable_job()->set_description("s3cr3t");
  errors.push_back(As("schedule").Call(vetoed));

  RawWorker worker = WorkerOf("work", Hello(1));
  v1::Result result = ResultOf(worker.NextFire(), v1::OUTCOME_FAILED);
  result.set_output("s3cr3t");
  result.set_error("s3cr3t");
  worker.Send(result);
  worker.NextReceipt();

  std::string shown =
      As("admin").Must<v1::ListAuditRecordsResponse>(v1::ListAuditRecordsRequest()).DebugString();
  for (const absl::Status& error : errors) {
    EXPECT_THAT(error, Not(IsOk()));
    shown += error.ToString();
  }
  Guarded().process().Terminate();
  shown += Guarded().process().Output();
  EXPECT_THAT(shown, HasSubstr("check constraint"));
  // As text, and as the hexadecimal of a bytea.
  for (const std::string& secret : {std::string("s3cr3t"), std::string("733363723374"),
                                    worker.AwaitWelcome().resume_token().substr(0, 32)}) {
    EXPECT_THAT(shown, Not(HasSubstr(secret)));
  }
}

}  // namespace
}  // namespace detent::test
