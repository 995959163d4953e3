#include "tests/bench/scoreboard.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace detent::bench {

Scoreboard::Scoreboard(const std::filesystem::path& path, int jobs) {
  const size_t rows = jobs + 1;
  const size_t bytes = rows * sizeof(Row);
  const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0 || ftruncate(fd, static_cast<off_t>(bytes)) != 0) {
    throw std::system_error(errno, std::generic_category(), path.string());
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), path.string());
  close(fd);
  rows_ = {static_cast<Row*>(memory), rows};
}

Scoreboard::~Scoreboard() { munmap(rows_.data(), rows_.size_bytes()); }

void Scoreboard::Record(int job, absl::Duration lateness) {
  rows_[job].lateness_us = absl::ToInt64Microseconds(lateness);
  ++rows_[job].runs;
  ++rows_.back().runs;
}

std::vector<absl::Duration> Scoreboard::Verify() const {
  std::vector<absl::Duration> lateness;
  for (size_t job = 0; job + 1 < rows_.size(); ++job) {
    const int64_t runs = rows_[job].runs;
    const int64_t late = rows_[job].lateness_us;
    if (runs != 1) throw std::runtime_error(absl::StrCat("job ", job, " ran ", runs, " times"));
    if (late < 0) throw std::runtime_error(absl::StrCat("job ", job, " ran ", -late, " us early"));
    lateness.push_back(absl::Microseconds(late));
  }
  return lateness;
}

}  // namespace detent::bench
