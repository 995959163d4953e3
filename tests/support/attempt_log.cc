#include "tests/support/attempt_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

// The lines are:
//   start ID MONOTONIC_NS WALL_US FIRE_IN_BASE64
//   end ID MONOTONIC_NS OUTCOME

namespace detent::test {
namespace {

int64_t MonotonicNow() { return Attempt::Clock::now().time_since_epoch().count(); }

}  // namespace

AttemptLog::AttemptLog(const std::filesystem::path& path)
    : fd_(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {
  if (fd_ < 0) throw std::system_error(errno, std::generic_category(), path.string());
}

AttemptLog::~AttemptLog() { close(fd_); }

std::string AttemptLog::Start(const v1::Fire& fire) const {
  static std::atomic<int64_t> count = 0;
  std::string id = absl::StrCat(getpid(), ".", ++count);
  const absl::Time wall = absl::FromChrono(std::chrono::system_clock::now());
  Append(absl::StrCat("start ", id, " ", MonotonicNow(), " ", absl::ToUnixMicros(wall), " ",
                      absl::Base64Escape(fire.SerializeAsString()), "\n"));
  return id;
}

void AttemptLog::End(const std::string& started, const std::string& outcome) const {
  Append(absl::StrCat("end ", started, " ", MonotonicNow(), " ", outcome, "\n"));
}

void AttemptLog::Append(const std::string& line) const {
  if (write(fd_, line.data(), line.size()) != std::ssize(line)) {
    throw std::system_error(errno, std::generic_category(), "cannot log an attempt");
  }
}

std::vector<Attempt> AttemptLog::Read(const std::filesystem::path& path) {
  std::vector<Attempt> attempts;
  std::map<std::string, size_t> index_of;
  std::ifstream in(path);
  // A last line without its newline is still being written.
  for (std::string line; std::getline(in, line) && !in.eof();) {
    std::istringstream words(line);
    std::string kind;
    std::string id;
    int64_t ticks = 0;
    words >> kind >> id >> ticks;
    const Attempt::Clock::time_point time{Attempt::Clock::duration(ticks)};
    if (kind == "end") {
      Attempt& attempt = attempts.at(index_of.at(id));
      attempt.end = time;
      words >> attempt.outcome;
      continue;
    }
    int64_t wall = 0;
    std::string base64;
    std::string bytes;
    words >> wall >> base64;
    index_of[id] = attempts.size();
    attempts.push_back({.wall_start = absl::FromUnixMicros(wall), .start = time});
    if (!absl::Base64Unescape(base64, &bytes) || !attempts.back().fire.ParseFromString(bytes)) {
      throw std::runtime_error(absl::StrCat("unreadable line in ", path.string(), ": ", line));
    }
  }
  return attempts;
}

}  // namespace detent::test
