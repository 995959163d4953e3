#include "tests/chaos/report.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace detent::chaos {
namespace {

constexpr size_t kCasesShown = 3;

// Triggers go on firing while the run settles, which proves little.
int64_t CountFiresUnderFaults(const Evidence& evidence) {
  return std::ranges::count_if(evidence.history, [&](const Record& record) {
    return record.attempt == 1 && record.scheduled < evidence.healed;
  });
}

// Those that a fault caused, and not a handler by giving up.
int64_t CountLosses(const Evidence& evidence) {
  return std::ranges::count_if(evidence.history, [](const Record& record) {
    return record.state == v1::FIRE_STATE_LOST && !record.job.starts_with("quitter");
  });
}

std::string Line(const std::string& label, const absl::AlphaNum& value,
                 const std::string& note = "") {
  return absl::StrFormat("%-26s %9s%s\n", label, value.Piece(), note.empty() ? "" : "  " + note);
}

std::string MedianAndLongest(std::vector<absl::Duration> spans) {
  if (spans.empty()) return "";
  std::ranges::sort(spans);
  return absl::StrFormat(
      "median %.3f s, longest %.3f s",
      absl::ToDoubleSeconds(spans[(spans.size() - 1) / 2] + spans[spans.size() / 2]) / 2,
      absl::ToDoubleSeconds(spans.back()));
}

std::string HistoryFigures(const Evidence& evidence, absl::Duration length) {
  std::map<v1::FireState, int64_t> records;
  std::map<v1::FireState, int64_t> times;
  int64_t attempts = 0;
  int64_t redeliveries = 0;
  for (const Record& record : evidence.history) {
    ++records[record.state];
    times[record.state] += record.count;
    if (record.attempt > 0) ++attempts;
    if (record.recovering) ++redeliveries;
  }
  const int64_t fires = CountFiresUnderFaults(evidence);
  std::string text = Line("calls", evidence.calls.size(), "a batch counts once for each job") +
                     Line("fires", std::ranges::count(evidence.history, 1, &Record::attempt)) +
                     Line("  before healing", fires,
                          absl::StrFormat("%.0f a second", static_cast<double>(fires) /
                                                               absl::ToDoubleSeconds(length))) +
                     Line("handler runs", evidence.runs.size()) + Line("attempts", attempts);
  for (const auto& [state, count] : records) {
    if (times[state] == 0) text += Line(absl::StrCat("  ", v1::FireState_Name(state)), count);
  }
  const auto passed = [&](const char* label, v1::FireState state) {
    return Line(label, times[state], absl::StrCat("in ", records[state], " records"));
  };
  return text + Line("attempts lost to faults", CountLosses(evidence)) +
         Line("redeliveries", redeliveries) + passed("missed times", v1::FIRE_STATE_MISSED) +
         passed("skipped times", v1::FIRE_STATE_SKIPPED);
}

// The longest time without the start of any handler, among those that touch the fault.
absl::Duration LongestLull(const std::vector<absl::Time>& starts, const Fault& fault) {
  absl::Duration longest;
  auto next = std::ranges::upper_bound(starts, fault.begin);
  for (; next != starts.begin() && next != starts.end() && next[-1] <= fault.end; ++next) {
    longest = std::max(longest, *next - next[-1]);
  }
  return longest;
}

std::string FaultFigures(const Evidence& evidence) {
  std::vector<absl::Time> starts;
  starts.reserve(evidence.runs.size());
  for (const Run& run : evidence.runs) starts.push_back(run.start);
  std::ranges::sort(starts);
  std::map<std::string, std::vector<absl::Duration>> lulls;
  for (const Fault& fault : evidence.faults)
    lulls[fault.name].push_back(LongestLull(starts, fault));
  std::string text = Line("faults", evidence.faults.size(),
                          "with the longest lull in firing during each, whatever its cause");
  for (const auto& [name, spans] : lulls) {
    text += Line("  " + name, spans.size(), MedianAndLongest(spans));
  }
  return text;
}

template <typename Items>
void WriteLines(const Items& items, const std::filesystem::path& path) {
  std::ofstream file(path);
  for (const auto& item : items) file << Describe(item) << '\n';
}

}  // namespace

std::string Report(const Evidence& evidence, const Findings& findings, absl::Duration length) {
  size_t total = 0;
  std::string cases;
  for (const auto& [rule, violations] : findings.violations) {
    total += violations.size();
    absl::StrAppend(&cases, "VIOLATION ", rule, ": ", violations.size(), "\n");
    for (size_t i = 0; i < std::min(violations.size(), kCasesShown); ++i) {
      absl::StrAppend(&cases, "  ", violations[i], "\n");
    }
  }
  return HistoryFigures(evidence, length) + FaultFigures(evidence) +
         Line("overlaps on waking", findings.overlaps_on_waking.size(),
              MedianAndLongest(findings.overlaps_on_waking)) +
         Line("violations", total) + cases;
}

std::string Idleness(const Evidence& evidence, absl::Duration length, int rate) {
  const int64_t seconds = absl::ToInt64Seconds(length);
  const int64_t least_fires = seconds * rate / 4;
  const int64_t least_faults = std::max<int64_t>(seconds / 15, 1);
  if (CountFiresUnderFaults(evidence) < least_fires)
    return absl::StrCat("fewer than ", least_fires, " fires");
  if (std::ssize(evidence.faults) < least_faults) {
    return absl::StrCat("fewer than ", least_faults, " faults");
  }
  const bool killed =
      std::ranges::count(evidence.faults, Fault::Effect::kWorkerKilled, &Fault::effect) > 0;
  return killed && CountLosses(evidence) == 0 ? "no worker was lost with a fire" : "";
}

void WriteOut(const Evidence& evidence, const Findings& findings,
              const std::filesystem::path& folder) {
  WriteLines(evidence.calls, folder / "calls.txt");
  WriteLines(evidence.history, folder / "history.txt");
  WriteLines(evidence.runs, folder / "runs.txt");
  WriteLines(evidence.faults, folder / "faults.txt");
  std::ofstream file(folder / "violations.txt");
  for (const auto& [rule, violations] : findings.violations) {
    for (const std::string& violation : violations) file << rule << ": " << violation << '\n';
  }
}

}  // namespace detent::chaos
