#pragma once

#include <deque>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "tests/support/fixture.h"

namespace detent::test {

inline constexpr char kJavaHandler[] = "QuartzApp$Work";
inline constexpr char kJavaAloneHandler[] = "QuartzApp$Alone";

struct JavaOptions {
  // `node`, `solo` or `writer`.
  std::string role = "node";
  std::string ns = "default";
  bool use_properties = false;
  std::string zone = "UTC";
};

// One scheduled time of a job that Java or Detent has run.
struct JobRun {
  std::string job;
  int64_t time = 0;
  auto operator<=>(const JobRun&) const = default;
};

// A JVM with stock Quartz; QuartzApp.java lists its commands. It makes the tables if need be.
class JavaApp {
 public:
  JavaApp(const Database& database, const JavaOptions& options);

  // Returns the command's result, and throws if it fails.
  std::string Do(const std::vector<std::string>& words);

  [[nodiscard]] std::vector<JobRun> Runs() const;
  [[nodiscard]] const Process& process() const { return *process_; }

 private:
  TempDir folder_;
  std::optional<Process> process_;
  int commands_ = 0;
};

class QuartzTest : public ClusterTest {
 protected:
  // Empty tables as Java has them, without Java.
  void CreateQuartzTables();
  // With the rows of databases/NAME, whose dead node then checks in often, so that it is soon
  // known.
  void LoadExample(const std::string& name);

  Finished Adopt(const std::string& ns,
                 std::vector<std::string> flags = {"--java-time-zone", "UTC"});
  Finished Release(const std::string& ns, std::vector<std::string> flags = {});

  // Every definition and row, or with `ns`, that namespace's rows in Quartz's own columns.
  std::vector<std::string> Dump();
  std::vector<std::string> Dump(const std::string& ns);

  v1::Trigger GetTrigger(const std::string& name, const std::string& group = "",
                         const std::string& ns = "");

  JavaApp& StartJava(const JavaOptions& options = {}) {
    return apps_.emplace_back(database(), options);
  }
  // Starts a worker for Java's job classes.
  WorkerProcess& StartJavaWorker();
  [[nodiscard]] std::vector<JobRun> DetentRuns() const;

  // Each job's times must be `step` apart, with none twice or missing.
  static void ExpectUnbroken(std::vector<JobRun> runs, absl::Duration step);

 private:
  Finished RunDetentd(const std::string& command, const std::string& ns,
                      std::vector<std::string> flags);

  std::deque<JavaApp> apps_;
};

// Matches a command that ended in this way, with `text` in its output.
testing::Matcher<Finished> Succeeds(const std::string& text = "");
testing::Matcher<Finished> Fails(const std::string& text);
void PrintTo(const Finished& finished, std::ostream* out);

int64_t CountOf(const std::vector<JobRun>& runs, const std::string& job);

}  // namespace detent::test
