#include "tests/support/process.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace detent::test {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShownOutputBytes = 8000;

const passwd& Nobody() {
  static const passwd user = [] {
    const passwd* found = getpwnam("nobody");
    if (found == nullptr) throw std::runtime_error("tests under root need the user nobody");
    return passwd{.pw_uid = found->pw_uid, .pw_gid = found->pw_gid};
  }();
  return user;
}

// setpriv does between fork and exec what a process with threads cannot safely do itself.
std::vector<std::string> Launcher(const ProcessOptions& options) {
  std::vector<std::string> words = {"setpriv", "--pdeathsig=KILL"};
  if (options.unprivileged && geteuid() == 0) {
    words.insert(words.end(), {absl::StrCat("--reuid=", Nobody().pw_uid),
                               absl::StrCat("--regid=", Nobody().pw_gid), "--clear-groups"});
  }
  words.emplace_back("env");
  if (options.unprivileged) words.emplace_back("--chdir=/");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (absl::StartsWith(variable, "DETENT_") || absl::StartsWith(variable, "PG")) {
      words.push_back("--unset=" + variable.substr(0, variable.find('=')));
    }
  }
  words.emplace_back("no_grpc_proxy=127.0.0.1");
  for (const auto& [name, value] : options.environment) {
    words.push_back(absl::StrCat(name, "=", value));
  }
  return words;
}

pid_t Spawn(std::vector<std::string> words, const fs::path& output) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv.front(), &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run setpriv");
  return pid;
}

// Leaves the process unreaped, so that its id cannot pass to another while we may still signal it.
int AwaitExitCode(pid_t pid) {
  siginfo_t info{};
  TEMP_FAILURE_RETRY(waitid(P_PID, pid, &info, WEXITED | WNOWAIT));
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

std::string Tail(const std::string& text) {
  return text.substr(text.size() - std::min(text.size(), kShownOutputBytes));
}

}  // namespace

TempDir::TempDir() {
  // Not TMPDIR, which the unprivileged user may be unable to enter.
  std::string name = "/tmp/detent-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void TempDir::GiveToUnprivilegedUser() const {
  if (geteuid() == 0 && chown(path_.c_str(), Nobody().pw_uid, Nobody().pw_gid) != 0) {
    throw std::system_error(errno, std::generic_category(), "chown " + path_.string());
  }
}

std::string ReadFile(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

Process::Process(const std::vector<std::string>& command, const ProcessOptions& options)
    : name_(fs::path(command.front()).filename()) {
  std::vector<std::string> words = Launcher(options);
  words.insert(words.end(), command.begin(), command.end());
  // The death signal comes when the spawning thread ends, so that thread must outlive the child.
  std::promise<pid_t> spawned;
  std::future<pid_t> pid = spawned.get_future();
  parent_ = std::thread([this, &words, spawned = std::move(spawned)]() mutable {
    try {
      const pid_t child = Spawn(words, folder_.path() / "output");
      spawned.set_value(child);
      exit_code_ = AwaitExitCode(child);
    } catch (const std::system_error&) {
      spawned.set_exception(std::current_exception());
    }
  });
  try {
    pid_ = pid.get();
  } catch (const std::system_error&) {
    parent_.join();
    throw;
  }
}

Process::~Process() {
  Signal(SIGKILL);
  parent_.join();
  waitpid(pid_, nullptr, 0);
  const std::string output = Output();
  if (absl::StrContains(output, "Sanitizer") || absl::StrContains(output, "runtime error:")) {
    ADD_FAILURE() << name_ << " has a sanitizer's report";
  }
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    std::cerr << "----- " << name_ << " (process " << pid_ << ") -----\n" << Tail(output) << '\n';
  }
}

std::string Process::Output() const { return ReadFile(folder_.path() / "output"); }

std::string Process::AwaitLog(const std::string& text, absl::Duration timeout) const {
  std::string rest;
  const std::string what = absl::StrCat(name_, " to log '", text, "'");
  const auto logged = [&] {
    const bool ended = !running();
    const std::string output = Output();
    const size_t start = output.find(text);
    const size_t end = output.find('\n', start);
    if (end != std::string::npos) {
      rest = output.substr(start + text.size(), end - start - text.size());
      return true;
    }
    if (ended) {
      throw std::runtime_error(absl::StrCat("waited for ", what, ", but it ended with code ",
                                            exit_code_.load(), ":\n", Tail(output)));
    }
    return false;
  };
  Await(what, logged, timeout);
  return rest;
}

int Process::Wait(absl::Duration timeout) const {
  Await(name_ + " to end", [this] { return !running(); }, timeout);
  return exit_code_;
}

void Process::Signal(int signal) const { kill(pid_, signal); }

int Process::Terminate() const {
  Signal(SIGTERM);
  return Wait();
}

void Process::Kill() const {
  Signal(SIGKILL);
  Wait();
}

void Process::Freeze() const {
  Signal(SIGSTOP);
  siginfo_t info{};
  TEMP_FAILURE_RETRY(waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT));
}

void Process::Thaw() const { Signal(SIGCONT); }

Finished RunCommand(const std::vector<std::string>& command, const ProcessOptions& options,
                    absl::Duration timeout) {
  const Process process(command, options);
  return {.exit_code = process.Wait(timeout), .output = process.Output()};
}

std::string OutputOf(const std::vector<std::string>& command, const ProcessOptions& options,
                     absl::Duration timeout) {
  const Finished finished = RunCommand(command, options, timeout);
  if (finished.exit_code != 0) {
    throw std::runtime_error(absl::StrCat(absl::StrJoin(command, " "), " ended with code ",
                                          finished.exit_code, ":\n", Tail(finished.output)));
  }
  return finished.output;
}

bool IsInstalled(const std::string& program) {
  return RunCommand({"sh", "-c", R"(command -v "$0")", program}).exit_code == 0;
}

}  // namespace detent::test
