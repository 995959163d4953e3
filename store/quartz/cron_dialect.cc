#include "store/quartz/cron_dialect.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "store/schedule/cron.h"
#include "store/schedule/text.h"

namespace detent::store::java {
namespace {

using schedule::Cron;

enum FieldIndex : uint8_t { kSeconds, kMinutes, kHours, kMonthDays, kMonths, kWeekdays, kYears };

struct Bounds {
  int min;
  int max;
  // Three letters for each value.
  absl::string_view names;
};

constexpr std::array<Bounds, 7> kBounds = {{{0, 59},
                                            {0, 59},
                                            {0, 23},
                                            {1, 31},
                                            {1, 12, "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"},
                                            {1, 7, "SUNMONTUEWEDTHUFRISAT"},
                                            {Cron::kFirstYear, Cron::kLastYear}}};

// Quartz keeps `*` as this number, and so reads the number as `*`.
constexpr int kStar = 99;

std::string FormatValues(FieldIndex index, const std::set<int>& set) {
  const auto [min, max, names] = kBounds.at(index);
  const std::vector<int> values(set.begin(), set.end());
  if (std::ssize(values) == max - min + 1) return "*";
  const auto show = [&, names = names, min = min](int value) {
    return names.empty() ? absl::StrCat(value) : absl::StrCat(names.substr((value - min) * 3, 3));
  };
  std::vector<std::string> items;
  for (size_t first = 0; first < values.size();) {
    size_t last = std::min(first + 1, values.size() - 1);
    const int step = values[last] - values[first];
    while (last + 1 < values.size() && values[last + 1] - values[last] == step) ++last;
    if (last - first < 2) last = first;
    items.push_back(last == first ? show(values[first])
                    : step == 1   ? absl::StrCat(show(values[first]), "-", show(values[last]))
                                  : absl::StrCat(values[first], "-", values[last], "/", step));
    first = last + 1;
  }
  return absl::StrJoin(items, ",");
}

std::string FormatBits(FieldIndex index, uint64_t bits) {
  std::set<int> values;
  for (int value = kBounds.at(index).min; value <= kBounds.at(index).max; ++value) {
    if (((bits >> value) & 1U) != 0) values.insert(value);
  }
  return FormatValues(index, values);
}

// One field, read as Quartz does: each item as far as it makes sense, and the rest of it not at
// all.
class LenientField {
 public:
  LenientField(FieldIndex index, absl::string_view text)
      : index_(index), bounds_(kBounds.at(index)) {
    for (const absl::string_view item : absl::StrSplit(text, ',', absl::SkipEmpty())) Read(item);
    valid_ = valid_ && (occurrence_ != "L" || !absl::StrContains(text, ','));
  }

  // Empty if Quartz refuses the field.
  [[nodiscard]] std::string Text() const {
    if (!valid_) return "";
    if (!occurrence_.empty()) return FormatValues(index_, {*values_.begin()}) + occurrence_;
    std::vector<std::string> items = specials_;
    if (!values_.empty()) items.insert(items.begin(), FormatValues(index_, values_));
    // A year that is out of range never comes.
    if (items.empty() && index_ == kYears) return absl::StrCat(Cron::kFirstYear);
    return absl::StrJoin(items, ",");
  }

 private:
  static std::optional<int> TakeNumber(absl::string_view& text) {
    const size_t size = std::min(text.find_first_not_of("0123456789"), text.size());
    const std::optional<int> number = schedule::ParseDigits(text.substr(0, size));
    text.remove_prefix(size);
    return number;
  }

  int Required(std::optional<int> number) {
    valid_ = valid_ && number.has_value();
    return number.value_or(bounds_.min);
  }

  int TakeName(absl::string_view& text) {
    const size_t place = text.size() < 3 ? 1 : bounds_.names.find(text.substr(0, 3));
    text.remove_prefix(std::min<size_t>(text.size(), 3));
    const bool known = place < bounds_.names.size() && place % 3 == 0;
    return Required(known ? std::optional(bounds_.min + static_cast<int>(place / 3))
                          : std::nullopt);
  }

  int TakeStep(absl::string_view& text) {
    const int step = Required(TakeNumber(text));
    valid_ = valid_ && (step <= bounds_.max || index_ == kYears);
    return step;
  }

  void Read(absl::string_view item) {
    if (item.front() == '?') {
      specials_.emplace_back("?");
    } else if (item.front() == '*' || item.front() == '/') {
      absl::ConsumePrefix(&item, "*");
      Add(bounds_.min, bounds_.max,
          absl::ConsumePrefix(&item, "/") ? std::max(TakeStep(item), 1) : 1);
    } else if (item.front() == 'L') {
      specials_.emplace_back(item);
    } else if (absl::ascii_isupper(item.front())) {
      const int first = TakeName(item);
      if (!ReadOccurrence(item, first))
        Add(first, absl::ConsumePrefix(&item, "-") ? TakeName(item) : first, 1);
    } else {
      ReadNumbered(item);
    }
  }

  void ReadNumbered(absl::string_view item) {
    int first = Required(TakeNumber(item));
    // Quartz does not check the day before `#`, and its arithmetic makes a Saturday of 0.
    if (ReadOccurrence(item, first == 0 && absl::StartsWith(item, "#") ? bounds_.max : first))
      return;
    if (absl::StartsWith(item, "W") || absl::StartsWith(item, "L") || absl::StartsWith(item, "#")) {
      specials_.push_back(absl::StrCat(first, item.substr(0, 1)));
      return;
    }
    int last = first;
    int step = 1;
    if (first == kStar) {
      first = bounds_.min;
      last = bounds_.max;
    }
    if (absl::ConsumePrefix(&item, "-")) {
      last = Required(TakeNumber(item));
      if (absl::ConsumePrefix(&item, "/")) step = Required(TakeNumber(item));
    } else if (absl::ConsumePrefix(&item, "/")) {
      step = TakeStep(item);
      last = std::max(first, bounds_.max);
    }
    Add(first, step == 0 ? first : last, std::max(step, 1));
  }

  // Reads the `#3` or `L` after a weekday.
  bool ReadOccurrence(absl::string_view rest, int weekday) {
    if (index_ != kWeekdays || !(absl::StartsWith(rest, "#") || absl::StartsWith(rest, "L"))) {
      return false;
    }
    valid_ = valid_ && occurrence_.empty();
    occurrence_ = std::string(rest.front() == 'L' ? "L" : rest);
    Add(weekday, weekday, 1);
    return true;
  }

  void Add(int first, int last, int step) {
    const bool in_range = first >= bounds_.min && first <= bounds_.max && last <= bounds_.max;
    valid_ = valid_ && (index_ == kYears ? first <= last : in_range);
    if (!valid_) return;
    const int cycle = bounds_.max - bounds_.min + 1;
    const int end = last < first ? last + cycle : std::min(last, bounds_.max);
    for (int64_t value = first; value <= end; value += step) {
      if (value >= bounds_.min)
        values_.insert(static_cast<int>(value > bounds_.max ? value - cycle : value));
    }
  }

  FieldIndex index_;
  Bounds bounds_;
  bool valid_ = true;
  std::set<int> values_;
  // Items with L, W or ?, which are checked when the whole expression is parsed.
  std::vector<std::string> specials_;
  std::string occurrence_;
};

std::vector<std::string> FieldsOf(absl::string_view expression) {
  return absl::StrSplit(Cron::Normalize(expression), ' ', absl::SkipEmpty());
}

absl::StatusOr<std::vector<std::string>> FromUnix(const Cron& cron, std::string_view seconds) {
  const std::string month_days = FormatBits(kMonthDays, cron.month_days.listed);
  const std::string weekdays = FormatBits(kWeekdays, cron.week_days.listed << 1U);
  const auto with_days = [&](std::string_view of_month, std::string_view of_week) {
    return fmt::format("{} {} {} {} {} {}", seconds, FormatBits(kMinutes, cron.clock.minutes),
                       FormatBits(kHours, cron.clock.hours), of_month,
                       FormatBits(kMonths, cron.months), of_week);
  };
  if (month_days == "*" || weekdays == "*") {
    if (cron.either_day) return std::vector{with_days("*", "?")};
    return std::vector{weekdays == "*" ? with_days(month_days, "?") : with_days("?", weekdays)};
  }
  if (cron.either_day) return std::vector{with_days(month_days, "?"), with_days("?", weekdays)};
  return absl::InvalidArgumentError("Quartz cannot require both a day of the month and a weekday");
}

}  // namespace

std::string AsQuartzReads(const std::string& stored) {
  if (Cron::Parse(stored).ok()) return stored;
  std::vector<std::string> fields = FieldsOf(stored);
  if (fields.size() <= kWeekdays ||
      (fields[kMonthDays].front() == '?') == (fields[kWeekdays].front() == '?')) {
    return stored;
  }
  // Older versions ignore further fields.
  fields.resize(std::min(fields.size(), kBounds.size()));
  for (size_t index = 0; index < fields.size(); ++index) {
    fields[index] = LenientField(static_cast<FieldIndex>(index), fields[index]).Text();
    if (fields[index].empty()) return stored;
  }
  const std::string reading = absl::StrJoin(fields, " ");
  return Cron::Parse(reading).ok() ? reading : stored;
}

std::string DescribeMisreading(const std::string& stored) {
  return fmt::format(R"(Quartz misreads the expression "{}" as "{}", and Detent keeps to that)",
                     stored, AsQuartzReads(stored));
}

absl::StatusOr<std::vector<std::string>> InQuartzDialect(std::string_view expression,
                                                         std::string_view unix_seconds) {
  const absl::string_view text(expression.data(), expression.size());
  const absl::StatusOr<Cron> cron = Cron::Parse(text);
  if (!cron.ok()) return cron.status();
  if (cron->is_unix) return FromUnix(*cron, unix_seconds);
  std::vector<std::string> fields = FieldsOf(text);
  if (fields[kMonthDays] != "?" && fields[kWeekdays] != "?") {
    fields[fields[kWeekdays] == "*" ? kWeekdays : kMonthDays] = '?';
  }
  if (absl::StrContains(fields[kMonthDays], 'L') && absl::StrContains(fields[kMonthDays], ',')) {
    return absl::InvalidArgumentError("only recent versions of Quartz read L in a list of days");
  }
  return std::vector{absl::StrJoin(fields, " ")};
}

}  // namespace detent::store::java
