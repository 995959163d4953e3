#include "server/private_postgres.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

// Failures travel as exceptions within this file, as std::filesystem's do, up to Start().

namespace detent::server {
namespace {

namespace fs = std::filesystem;

// PostgreSQL inherits its data folder as this descriptor and knows it by no other name. So it needs
// no right to the folders above, and the path of its socket is short and plain.
constexpr int kDataFd = 3;
constexpr const char* kDataPath = "/proc/self/fd/3";

constexpr const char* kLockName = "detent.lock";
constexpr int kFastShutdown = SIGINT;
constexpr absl::Duration kPollInterval = absl::Milliseconds(10);
constexpr absl::Duration kPredecessorTimeout = absl::Minutes(1);
constexpr absl::Duration kRestartInterval = absl::Seconds(5);

[[noreturn]] void ThrowErrno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

class File {
 public:
  File(const fs::path& path, int flags) : fd_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {
    if (fd_ < 0) ThrowErrno("cannot open " + path.string());
  }
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~File() {
    if (fd_ >= 0) close(fd_);
  }

  [[nodiscard]] int fd() const { return fd_; }

  // The lock lasts until this process, and every child that inherited the file, has closed it.
  [[nodiscard]] bool TryLock() const {
    if (flock(fd_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) ThrowErrno("cannot lock the folder");
    return false;
  }

 private:
  int fd_;
};

std::vector<std::string> ReadLines(const fs::path& path) {
  std::vector<std::string> lines;
  std::ifstream in(path);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

// Makes `dir` ours, or checks that it is, and shuts out any other detentd.
File Claim(const fs::path& dir) {
  if (fs::create_directories(dir)) fs::permissions(dir, fs::perms::owner_all);
  for (const fs::directory_entry& entry : fs::directory_iterator(dir)) {
    if (entry.path().filename() != "lost+found" && !fs::exists(dir / kLockName)) {
      throw std::runtime_error("it holds files that are not Detent's; name a new or empty folder");
    }
  }
  File lock(dir / kLockName, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!lock.TryLock()) {
    throw std::runtime_error("it is in use by another detentd; stop that or name another folder");
  }
  return lock;
}

// Waits out the PostgreSQL processes of a detentd that was killed a moment ago.
File LockData(const fs::path& data) {
  File folder(data, O_RDONLY | O_DIRECTORY);
  const absl::Time deadline = absl::Now() + kPredecessorTimeout;
  while (!folder.TryLock()) {
    if (absl::Now() > deadline) {
      throw std::runtime_error("the PostgreSQL of an earlier start is still running; stop it");
    }
    absl::SleepFor(kPollInterval);
  }
  return folder;
}

// Finds the programs of one major version, or of the newest.
fs::path FindPrograms(const std::optional<std::string>& wanted) {
  std::map<int, fs::path> installed;
  std::error_code not_debian;
  for (const fs::directory_entry& entry :
       fs::directory_iterator("/usr/lib/postgresql", not_debian)) {
    const std::string name = entry.path().filename();
    int version = 0;
    if (name == wanted.value_or(name) && absl::SimpleAtoi(name, &version) &&
        fs::exists(entry.path() / "bin/initdb")) {
      installed[version] = entry.path() / "bin";
    }
  }
  if (!installed.empty()) return installed.rbegin()->second;

  const char* path = std::getenv("PATH");
  const std::vector<std::string> folders = absl::StrSplit(path == nullptr ? "" : path, ':');
  for (const std::string& name : folders) {
    fs::path folder = name;
    if (folder.is_absolute() && access((folder / "initdb").c_str(), X_OK) == 0) return folder;
  }
  throw std::runtime_error(absl::StrCat(
      "PostgreSQL", wanted ? " " + *wanted + ", which made this data," : "",
      " is not installed; install it (on Debian: apt install postgresql",
      wanted ? "-" + *wanted : "", "), put its initdb on PATH, or use --database-url"));
}

// PostgreSQL refuses to run as root.
void GiveToUnprivilegedUser(const fs::path& folder) {
  const passwd* user = getpwnam("postgres");
  if (user == nullptr) user = getpwnam("nobody");
  if (user == nullptr) {
    throw std::runtime_error(
        "PostgreSQL does not run as root, and there is no user postgres or nobody; run detentd as "
        "another user");
  }
  if (lchown(folder.c_str(), user->pw_uid, user->pw_gid) != 0) {
    ThrowErrno(absl::StrCat("cannot give ", folder.string(), " to the user ", user->pw_name));
  }
}

// One of PostgreSQL's programs, run as the owner of the data folder.
class Program {
 public:
  Program(std::vector<std::string> command, const File& data, fs::path log)
      : name_(command.front()), log_(std::move(log)) {
    struct stat owner{};
    if (fstat(data.fd(), &owner) != 0) ThrowErrno("cannot read the data folder");
    if (owner.st_uid == 0) {
      throw std::runtime_error(
          "its folder postgres belongs to root, as which PostgreSQL does not run; give it to "
          "another user with chown -R");
    }
    const File output(log_, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOFOLLOW);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ < 0) ThrowErrno("cannot start " + name_);
    if (pid_ > 0) return;

    // The parent's death signal is set last, because a change of user clears it.
    if (Detach(data, output) && Become(owner) && prctl(PR_SET_PDEATHSIG, kFastShutdown) == 0 &&
        getppid() == parent) {
      Execute(command);
    }
    std::perror(name_.c_str());
    _exit(EXIT_FAILURE);
  }
  Program(const Program&) = delete;
  ~Program() {
    if (status_) return;
    kill(pid_, kFastShutdown);
    Reap(0);
  }

  [[nodiscard]] pid_t pid() const { return pid_; }
  bool HasEnded() { return Reap(WNOHANG); }
  bool Succeeds() { return Reap(0) && status_ == 0; }

  [[nodiscard]] std::runtime_error Failure() const {
    return std::runtime_error(name_ + " failed:\n" + absl::StrJoin(ReadLines(log_), "\n"));
  }

 private:
  // A session of its own keeps the terminal's Ctrl-C away, so that detentd can stop first.
  static bool Detach(const File& data, const File& output) {
    sigset_t none;
    sigemptyset(&none);
    // At a restart the node has sockets, which must not stay open in here.
    std::error_code unlisted;
    for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", unlisted)) {
      const int fd = std::stoi(entry.path().filename());
      if (fd > STDERR_FILENO) fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    return setsid() >= 0 && chdir("/") == 0 && dup2(output.fd(), STDOUT_FILENO) >= 0 &&
           dup2(output.fd(), STDERR_FILENO) >= 0 && dup2(data.fd(), kDataFd) >= 0 &&
           fcntl(kDataFd, F_SETFD, 0) == 0 && std::signal(kFastShutdown, SIG_DFL) != SIG_ERR &&
           sigprocmask(SIG_SETMASK, &none, nullptr) == 0;
  }

  static bool Become(const struct stat& owner) {
    return geteuid() != 0 ||
           (setgroups(0, nullptr) == 0 && setgid(owner.st_gid) == 0 && setuid(owner.st_uid) == 0);
  }

  // The environment is empty, so that neither PG* variables nor the locale have a say.
  static void Execute(std::vector<std::string>& command) {
    std::vector<char*> argv;
    argv.reserve(command.size() + 1);
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    std::array<char*, 1> environment{};
    execve(argv.front(), argv.data(), environment.data());
  }

  bool Reap(int options) {
    int status = 0;
    if (!status_ && TEMP_FAILURE_RETRY(waitpid(pid_, &status, options)) != 0) status_ = status;
    return status_.has_value();
  }

  std::string name_;
  fs::path log_;
  pid_t pid_;
  std::optional<int> status_;
};

// Makes the database under another name first, so that `data` is either missing or complete.
void CreateDatabase(const fs::path& data, const fs::path& log) {
  const fs::path initdb = FindPrograms(std::nullopt) / "initdb";
  const fs::path draft = data.string() + ".new";
  if (fs::exists(draft)) {
    const File abandoned = LockData(draft);
    fs::remove_all(draft);
  }
  if (mkdir(draft.c_str(), S_IRWXU) != 0) ThrowErrno("cannot create " + draft.string());
  if (geteuid() == 0) GiveToUnprivilegedUser(draft);

  Program program({initdb, "--pgdata", kDataPath, "--username=detent", "--encoding=UTF8",
                   "--locale=C", "--auth-local=trust", "--auth-host=reject"},
                  LockData(draft), log);
  if (!program.Succeeds()) throw program.Failure();
  fs::rename(draft, data);
  if (fsync(File(data.parent_path(), O_RDONLY).fd()) != 0) ThrowErrno("cannot sync the folder");
}

// The lines of postmaster.pid.
constexpr size_t kPidLine = 0;
constexpr size_t kDataPathLine = 1;
constexpr size_t kStatusLine = 7;

// After a crash, the process id in these files may be another's, and PostgreSQL would not start.
// With the data folder locked, any that name kDataPath are known to be stale.
void RemoveStalePidFiles(const fs::path& data) {
  for (const char* name : {"postmaster.pid", ".s.PGSQL.5432.lock"}) {
    const std::vector<std::string> lines = ReadLines(data / name);
    if (lines.size() <= kDataPathLine || lines[kDataPathLine] == kDataPath) fs::remove(data / name);
  }
}

bool IsReady(const fs::path& data, pid_t pid) {
  const std::vector<std::string> lines = ReadLines(data / "postmaster.pid");
  return lines.size() > kStatusLine && lines[kPidLine] == std::to_string(pid) &&
         absl::StartsWith(lines[kStatusLine], "ready");
}

}  // namespace

class PrivatePostgres::Server {
 public:
  explicit Server(const fs::path& dir)
      : claim_(Claim(dir)), data_(dir / "postgres"), log_(dir / "postgres.log") {
    if (!fs::exists(data_)) CreateDatabase(data_, log_);
    // PostgreSQL itself would also accept a folder that its group can read.
    fs::permissions(data_, fs::perms::owner_all);
    const File& folder = folder_.emplace(data_, O_RDONLY | O_DIRECTORY);
    socket_folder_ = fs::canonical("/proc/self/fd") / std::to_string(folder.fd());
    Launch();
  }

  [[nodiscard]] const fs::path& socket_folder() const { return socket_folder_; }

  void RestartIfEnded() {
    if ((postgres_ && !postgres_->HasEnded()) || absl::Now() < next_restart_) return;
    spdlog::error("the private PostgreSQL has ended; starting it again");
    try {
      // The old log says why.
      std::error_code no_log;
      if (postgres_) fs::rename(log_, log_.string() + ".old", no_log);
      Launch();
    } catch (const std::runtime_error& error) {
      postgres_.reset();
      spdlog::error("{}", error.what());
    }
    next_restart_ = absl::Now() + kRestartInterval;
  }

 private:
  void Launch() {
    // From here on only PostgreSQL's processes hold this lock.
    const File locked = LockData(data_);
    const std::vector<std::string> version = ReadLines(data_ / "PG_VERSION");
    if (version.empty()) throw std::runtime_error("postgres/PG_VERSION is missing or unreadable");
    RemoveStalePidFiles(data_);
    // A terse log leaves out the details of errors, which quote rows.
    Program& postgres = postgres_.emplace(
        std::vector<std::string>{
            FindPrograms(version.front()) / "postgres", "-D", kDataPath, "-k", kDataPath,
            "--port=5432", "--listen_addresses=", "--unix_socket_permissions=0700", "--fsync=on",
            "--synchronous_commit=on", "--log_checkpoints=off", "--log_error_verbosity=terse"},
        locked, log_);
    while (!IsReady(data_, postgres.pid())) {
      if (postgres.HasEnded()) throw postgres.Failure();
      absl::SleepFor(kPollInterval);
    }
  }

  File claim_;
  fs::path data_;
  fs::path log_;
  std::optional<File> folder_;
  fs::path socket_folder_;
  std::optional<Program> postgres_;
  absl::Time next_restart_;
};

absl::StatusOr<std::unique_ptr<PrivatePostgres>> PrivatePostgres::Start(const fs::path& dir) {
  try {
    return std::unique_ptr<PrivatePostgres>(new PrivatePostgres(std::make_unique<Server>(dir)));
  } catch (const std::runtime_error& error) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot use --data-dir ", dir.string(), ": ", error.what()));
  }
}

PrivatePostgres::PrivatePostgres(std::unique_ptr<Server> server)
    : server_(std::move(server)),
      url_("postgresql:///postgres?user=detent&port=5432&host=" +
           server_->socket_folder().string()) {}

PrivatePostgres::~PrivatePostgres() = default;

void PrivatePostgres::RestartIfEnded() { server_->RestartIfEnded(); }

}  // namespace detent::server
