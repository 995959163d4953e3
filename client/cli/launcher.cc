#include "client/cli/launcher.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <system_error>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "client/internal/utf8.h"
#include "client/internal/wait.h"

namespace detent::cli {
namespace {

using internal::Clock;

// What a pipe holds, so that one read empties it.
constexpr size_t kPipeBytes = size_t{64} * 1024;

int Checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    Checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    from.Reset(ends[0]);
    to.Reset(ends[1]);
  }

  Descriptor from;
  Descriptor to;
};

// A positive number is a group to guard, and a negative one a group to forget.
void TellGuardian(int socket, pid_t group) { send(socket, &group, sizeof group, MSG_NOSIGNAL); }

[[noreturn]] void Guard(int socket) {
  // Whatever is aimed at the worker's terminal, group or name must not end the guardian first.
  setsid();
  prctl(PR_SET_NAME, "guardian");
  for (const int number : {SIGINT, SIGTERM, SIGHUP})
    static_cast<void>(std::signal(number, SIG_IGN));
  std::set<pid_t> groups;
  for (pid_t group = 0; TEMP_FAILURE_RETRY(read(socket, &group, sizeof group)) > 0;) {
    if (group > 0) groups.insert(group);
    groups.erase(-group);
  }
  for (const pid_t group : groups) kill(-group, SIGKILL);
  _exit(0);
}

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Copies two pipes to this process's output until `done` is readable, and keeps the tail. A process
// that left the group may hold the pipes open for ever, so their end is only signalled.
void CopyOutput(int output, int errors, int done, std::string& tail, std::stop_source& closed) {
  std::array<pollfd, 3> sources = {{{.fd = output, .events = POLLIN},
                                    {.fd = errors, .events = POLLIN},
                                    {.fd = done, .events = POLLIN}}};
  std::string buffer(kPipeBytes, '\0');
  for (bool last_round = false; !last_round;) {
    last_round = sources[2].revents != 0;
    TEMP_FAILURE_RETRY(poll(sources.data(), sources.size(), -1));
    for (size_t i = 0; i < 2; ++i) {
      if (sources[i].revents == 0) continue;
      const ssize_t size = TEMP_FAILURE_RETRY(read(sources[i].fd, buffer.data(), buffer.size()));
      if (size <= 0) {
        sources[i].fd = -1;
        if (sources[1 - i].fd < 0) closed.request_stop();
        continue;
      }
      const std::string_view bytes(buffer.data(), static_cast<size_t>(size));
      WriteAll(i == 0 ? STDOUT_FILENO : STDERR_FILENO, bytes);
      tail += bytes;
      constexpr size_t kKept = 2 * internal::kMaxReportedText;
      if (tail.size() > kKept) tail.erase(0, tail.size() - kKept);
    }
  }
}

// Waits for the group's leader to exit or for `stop`, then ends the group. Returns the wait status.
int Supervise(pid_t leader, const Launch& launch, const std::stop_token& stop,
              const std::stop_token& output_closed) {
  const Clock::duration for_ever = internal::ToChrono(absl::InfiniteDuration());
  int status = 0;
  std::stop_source exited;
  std::stop_source wake;
  std::jthread reaper([&] {
    TEMP_FAILURE_RETRY(waitpid(leader, &status, 0));
    exited.request_stop();
    wake.request_stop();
  });
  const std::stop_callback on_stop(stop, [&wake] { wake.request_stop(); });
  internal::Sleep(for_ever, wake.get_token());
  if (launch.leave_background) {
    std::stop_source either;
    const std::stop_callback on_close(output_closed, [&either] { either.request_stop(); });
    const std::stop_callback on_late_stop(stop, [&either] { either.request_stop(); });
    internal::Sleep(for_ever, either.get_token());
    if (!stop.stop_requested()) return status;
  }

  const Clock::time_point deadline = Clock::now() + internal::ToChrono(launch.grace);
  for (int signal = SIGTERM; kill(-leader, signal) == 0 && signal != SIGKILL;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    // As a container's first process, this one inherits the group's orphans.
    while (exited.stop_requested() && waitpid(-leader, nullptr, WNOHANG) > 0) {
    }
    signal = Clock::now() < deadline ? 0 : SIGKILL;
  }
  reaper.join();
  return status;
}

// For the child, between fork and exec.
bool Settle(const Launch& launch) {
  const std::optional<Account>& account = launch.account;
  if (account && (setgroups(account->groups.size(), account->groups.data()) != 0 ||
                  setgid(account->group) != 0 || setuid(account->user) != 0)) {
    return false;
  }
  // After the change of user, which clears it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return launch.directory.empty() || chdir(launch.directory.c_str()) == 0;
}

}  // namespace

void Descriptor::Reset(int number) {
  if (number_ >= 0) close(number_);
  number_ = number;
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

std::optional<Account> FindAccount(const std::string& name) {
  const passwd* entry = name.empty() ? getpwuid(geteuid()) : getpwnam(name.c_str());
  if (entry == nullptr) return std::nullopt;
  Account account{
      .name = entry->pw_name, .home = entry->pw_dir, .user = entry->pw_uid, .group = entry->pw_gid};
  // A call with too little room says how much is needed.
  int count = 1;
  do {
    account.groups.resize(count);
  } while (getgrouplist(account.name.c_str(), account.group, account.groups.data(), &count) < 0);
  account.groups.resize(count);
  return account;
}

std::string FindProgram(const std::string& name, const std::string& folders) {
  const auto runs = [](const std::string& path) {
    std::error_code missing;
    return std::filesystem::is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runs(name) ? name : "";
  const char* own = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  const std::string searched = !folders.empty() ? folders : own != nullptr ? own : "/usr/bin:/bin";
  for (const absl::string_view folder : absl::StrSplit(searched, ':', absl::SkipEmpty())) {
    if (std::string path = std::string(folder) + "/" + name; runs(path)) return path;
  }
  return "";
}

Launcher::Launcher() {
  std::array<int, 2> ends{};
  Checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
          "cannot make a socket");
  guardian_socket_.Reset(ends[0]);
  const Descriptor guardians_end(ends[1]);
  guardian_ = Checked(fork(), "cannot start the guardian");
  if (guardian_ == 0) {
    guardian_socket_.Reset();
    Guard(guardians_end.get());
  }
  // Programs go on when nobody reads their copied output any more.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
}

Launcher::~Launcher() {
  guardian_socket_.Reset();
  TEMP_FAILURE_RETRY(waitpid(guardian_, nullptr, 0));
}

pid_t Launcher::Start(const Launch& launch, int output, int errors) const {
  // A file rather than a pipe, so that a program need not read its input.
  const Descriptor input(Checked(memfd_create("payload", MFD_CLOEXEC), "cannot hold the payload"));
  Checked(WriteAll(input.get(), launch.input) ? 0 : -1, "cannot hold the payload");
  lseek(input.get(), 0, SEEK_SET);
  const std::vector<char*> arguments = Pointers(launch.arguments);
  const std::vector<char*> environment = Pointers(launch.environment);
  Pipe failure;

  // Not posix_spawn: the child must be known to the guardian before the program begins.
  const pid_t child = Checked(fork(), "cannot start a process");
  if (child == 0) {
    setsid();
    TellGuardian(guardian_socket_.get(), getpid());
    static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
    dup2(input.get(), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    if (Settle(launch)) execve(launch.path.c_str(), arguments.data(), environment.data());
    const int error = errno;
    _exit(write(failure.to.get(), &error, sizeof error) < 0 ? 126 : 127);
  }
  failure.to.Reset();
  if (int error = 0; TEMP_FAILURE_RETRY(read(failure.from.get(), &error, sizeof error)) > 0) {
    TellGuardian(guardian_socket_.get(), -child);
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    throw std::system_error(
        error, std::generic_category(),
        "cannot run " + launch.path + (launch.directory.empty() ? "" : " in " + launch.directory));
  }
  return child;
}

Ending Launcher::Run(const Launch& launch, const std::stop_token& stop) const {
  Pipe output;
  Pipe errors;
  const Descriptor done(Checked(eventfd(0, EFD_CLOEXEC), "cannot make an event"));
  Ending ending;
  std::stop_source output_closed;
  {
    // On a thread of its own, so that a blocked terminal cannot delay a stop.
    const std::jthread copier(CopyOutput, output.from.get(), errors.from.get(), done.get(),
                              std::ref(ending.output), std::ref(output_closed));
    const absl::Cleanup end_copier = [&done] { eventfd_write(done.get(), 1); };
    const pid_t leader = Start(launch, output.to.get(), errors.to.get());
    output.to.Reset();
    errors.to.Reset();
    absl::Cleanup abandon = [leader] { kill(-leader, SIGKILL); };
    const absl::Cleanup forget = [this, leader] { TellGuardian(guardian_socket_.get(), -leader); };
    ending.wait_status = Supervise(leader, launch, stop, output_closed.get_token());
    std::move(abandon).Cancel();
  }
  return ending;
}

}  // namespace detent::cli
