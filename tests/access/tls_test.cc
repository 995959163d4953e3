#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "tests/access/fixture.h"

namespace detent::test {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

class TlsTest : public GuardedTest {
 protected:
  TlsTest() {
    Issue("ca");
    Issue("node", "ca", "DNS:localhost");
  }

  // Makes NAME.pem and NAME.key. Without an authority, it is one.
  void Issue(const std::string& name, const std::string& authority = "",
             const std::string& alternative_name = "") const {
    std::vector<std::string> command = {"openssl",
                                        "req",
                                        "-x509",
                                        "-newkey",
                                        "ec",
                                        "-pkeyopt",
                                        "ec_paramgen_curve:P-256",
                                        "-noenc",
                                        "-subj",
                                        "/CN=" + name,
                                        "-keyout",
                                        PathOf(name + ".key"),
                                        "-out",
                                        PathOf(name + ".pem")};
    if (!authority.empty()) {
      command.insert(command.end(),
                     {"-CA", PathOf(authority + ".pem"), "-CAkey", PathOf(authority + ".key")});
    }
    if (!alternative_name.empty()) {
      command.insert(command.end(), {"-addext", "subjectAltName=" + alternative_name});
    }
    OutputOf(command);
  }

  Node& LaunchWithTls(std::vector<std::string> flags) {
    flags.insert(flags.end(),
                 {"--tls-cert-file", PathOf("node.pem"), "--tls-key-file", PathOf("node.key")});
    return LaunchNode({.flags = flags});
  }

  void StartWithTls(const std::vector<std::string>& flags) {
    LaunchWithTls(flags).process().AwaitLog("listening on");
  }

  [[nodiscard]] Credentials Trusting(const std::string& authority,
                                     const std::string& own = "") const {
    Credentials credentials{.tls_ca_file = PathOf(authority + ".pem")};
    if (own.empty()) return credentials;
    credentials.tls_client_cert_file = PathOf(own + ".pem");
    credentials.tls_client_key_file = PathOf(own + ".key");
    return credentials;
  }

  // The caller's name or the error, on a new connection.
  std::string NameOverGrpc(const Credentials& credentials, const std::string& host = "localhost") {
    const auto caller = Client::Create({.servers = {absl::StrCat(host, ":", node().port())},
                                        .try_deadline = kPatience,
                                        .first_contact_deadline = absl::ZeroDuration(),
                                        .credentials = credentials})
                            .value()
                            .GetCaller({});
    return caller.ok() ? std::string(caller->name()) : caller.status().ToString();
  }

  Finished CallerOverHttps(const Credentials& credentials) {
    std::vector<std::string> command = {
        "curl",
        "--silent",
        "--noproxy",
        "*",
        "--cacert",
        credentials.tls_ca_file,
        "--json",
        "{}",
        absl::StrCat("https://localhost:", node().http_port(), "/detent.v1.Scheduler/GetCaller")};
    if (!credentials.tls_client_cert_file.empty()) {
      command.insert(command.end(), {"--cert", credentials.tls_client_cert_file, "--key",
                                     credentials.tls_client_key_file});
    }
    if (!credentials.token.empty())
      command.insert(command.end(), {"--oauth2-bearer", credentials.token});
    return RunCommand(command);
  }

  // On both ports.
  void ExpectAdmitted(const Credentials& credentials, const std::string& name) {
    EXPECT_EQ(NameOverGrpc(credentials), name);
    EXPECT_THAT(CallerOverHttps(credentials).output, HasSubstr("\"" + name + "\""));
  }
  void ExpectNoHandshake(const Credentials& credentials) {
    EXPECT_THAT(NameOverGrpc(credentials), HasSubstr("accepts the other's certificate"));
    EXPECT_NE(CallerOverHttps(credentials).exit_code, 0);
  }
};

TEST_F(TlsTest, AClientAndAWorkerCheckTheNodeAndSendTheirTokens) {
  StartWithTls({"--access-file", PathOf("access.yaml")});
  Credentials credentials = Trusting("ca");
  credentials.token = TokenOf("schedule");
  ExpectAdmitted(credentials, "schedule");
  EXPECT_THAT(NameOverGrpc({}), HasSubstr("whether it needs TLS"));
  EXPECT_THAT(NameOverGrpc(credentials, "127.0.0.1"), HasSubstr("UNAVAILABLE"));

  credentials.tls_server_name = "localhost";
  const Client client =
      Client::Create({.servers = {node().address()}, .credentials = credentials}).value();
  ASSERT_THAT(client.ScheduleJob(Schedule("job", At(FromNow()))).status(), IsOk());
  const WorkerProcess& worker =
      StartWorker({.servers = {absl::StrCat("localhost:", node().port())},
                   .environment = {{"DETENT_TLS_CA_FILE", PathOf("ca.pem")},
                                   {"DETENT_TOKEN", TokenOf("work")}}});
  EXPECT_EQ(worker.AwaitAttempts(1).at(0).fire.job_name(), "job");
}

TEST_F(TlsTest, WithOnlyAnAuthorityEachOfItsCertificatesIsAnAdmin) {
  Issue("app", "ca");
  Issue("other-ca");
  Issue("intruder", "other-ca");
  StartWithTls({"--tls-client-ca-file", PathOf("ca.pem")});
  ExpectAdmitted(Trusting("ca", "app"), "app");
  ExpectNoHandshake(Trusting("ca"));
  ExpectNoHandshake(Trusting("ca", "intruder"));
}

TEST_F(TlsTest, TheAccessFileGivesCertificatesTheirRoles) {
  Issue("app", "ca", "URI:spiffe://example.org/app");
  Issue("unlisted", "ca");
  WriteAccessFile(
      "- {name: listed, certificate: 'spiffe://example.org/app', roles: read, namespaces: a}\n" +
      Entry("read", "read", "default"));
  StartWithTls({"--tls-client-ca-file", PathOf("ca.pem"), "--access-file", PathOf("access.yaml")});
  ExpectAdmitted(Trusting("ca", "app"), "listed");
  Credentials unlisted = Trusting("ca", "unlisted");
  EXPECT_THAT(NameOverGrpc(unlisted), HasSubstr("UNAUTHENTICATED"));
  unlisted.token = TokenOf("read");
  ExpectAdmitted(unlisted, "read");
}

TEST_F(TlsTest, CertificatesReloadAndAHalfDoneRenewalChangesNothing) {
  Issue("old", "ca");
  Issue("next-ca");
  Issue("next-node", "next-ca", "DNS:localhost");
  Issue("new", "next-ca");
  Write("clients.pem", ReadFile(PathOf("ca.pem")));
  StartWithTls({"--tls-client-ca-file", PathOf("clients.pem")});

  Write("node.pem", ReadFile(PathOf("next-node.pem")));
  EXPECT_THAT(node().process().AwaitLog("could not reload"), HasSubstr("it is not the key"));
  ExpectAdmitted(Trusting("ca", "old"), "old");

  Write("clients.pem", ReadFile(PathOf("next-ca.pem")));
  Write("node.key", ReadFile(PathOf("next-node.key")));
  Await("the new certificate", [&] { return NameOverGrpc(Trusting("next-ca", "new")) == "new"; });
  ExpectAdmitted(Trusting("next-ca", "new"), "new");
  ExpectNoHandshake(Trusting("next-ca", "old"));
  ExpectNoHandshake(Trusting("ca", "new"));
}

TEST_F(TlsTest, UnusableFilesStopTheStart) {
  Write("empty", "");
  const Process& no_authority = LaunchWithTls({"--tls-client-ca-file", PathOf("empty")}).process();
  const Process& no_file = LaunchWithTls({"--access-file", PathOf("missing")}).process();
  EXPECT_EQ(no_authority.Wait(), 1);
  EXPECT_THAT(no_authority.Output(), HasSubstr("--tls-client-ca-file: it must hold"));
  EXPECT_EQ(no_file.Wait(), 1);
  EXPECT_THAT(no_file.Output(), HasSubstr("--access-file: cannot read it: No such file"));
  EXPECT_THAT(Client::Create({.credentials = {.tls_ca_file = PathOf("empty")}}).status(),
              IsStatus(StatusCode::kInvalidArgument, "CA file"));
}

TEST_F(TlsTest, WithoutTlsATokenGoesOnlyToLoopback) {
  Guarded();
  // Linux takes this address for the machine's own, so it reaches the test's node.
  const std::string host = "0.0.0.0";
  EXPECT_THAT(NameOverGrpc({.token = TokenOf("read")}, host), HasSubstr("FAILED_PRECONDITION"));
  EXPECT_EQ(NameOverGrpc({.token = TokenOf("read"), .allow_plaintext_token = true}, host), "read");
}

}  // namespace
}  // namespace detent::test
