#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/substitute.h"
#include "tests/support/fixture.h"

namespace detent::test {

// A cluster whose node has an access file. A caller's token is TokenOf(its name).
class GuardedTest : public ClusterTest {
 protected:
  GuardedTest() {
    WriteAccessFile(Entry("read", "read", "default") + Entry("schedule", "schedule", "default") +
                    Entry("work", "work, handlers: work", "default") +
                    Entry("rival", "work, handlers: '*'", "default") +
                    Entry("admin", "admin", "default") + Entry("root", "admin", "'*'") +
                    Entry("foreign", "admin", "elsewhere"));
  }

  static std::string TokenOf(const std::string& name) { return "s3cr3t-token-of-" + name; }

  static std::string Entry(const std::string& name, const std::string& roles,
                           const std::string& namespaces) {
    return absl::Substitute("- {name: $0, token: $1, roles: $2, namespaces: $3}\n", name,
                            TokenOf(name), roles, namespaces);
  }

  [[nodiscard]] std::string PathOf(const std::string& name) const { return folder_.path() / name; }

  // All at once, as Kubernetes replaces a secret.
  void Write(const std::string& name, const std::string& text) const {
    std::ofstream(PathOf("draft")) << text;
    std::filesystem::rename(PathOf("draft"), PathOf(name));
  }
  void WriteAccessFile(const std::string& text) const { Write("access.yaml", text); }

  Node& Guarded() {
    if (!nodes().empty()) return node();
    return StartNode({.flags = {"--access-file", PathOf("access.yaml"), "--log-level=debug"}});
  }
  Api As(const std::string& name) { return Guarded().api().As(TokenOf(name)); }

  RawWorker WorkerOf(const std::string& name, v1::WorkRequest hello) {
    hello.mutable_hello()->set_resumable(true);
    return {Guarded().address(), hello, RawWorker::Results::kByHand, TokenOf(name)};
  }

 private:
  TempDir folder_;
};

}  // namespace detent::test
