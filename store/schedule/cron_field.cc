#include "store/schedule/cron_field.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "store/schedule/text.h"

namespace detent::schedule {
namespace {

struct Range {
  int first;
  int last;
};

// How many different values the field has.
int Cycle(const CronField& field) { return field.max - field.min + (field.max_is_min ? 0 : 1); }

std::string Allowed(const CronField& field) {
  std::string allowed = absl::StrCat(field.min, " to ", field.max);
  if (!field.value_names.empty()) {
    absl::StrAppend(&allowed, ", or ", field.value_names.front(), " to ", field.value_names.back());
  }
  return allowed;
}

absl::Status NotAValue(const CronField& field, absl::string_view text) {
  if (text.empty()) {
    return Invalid("a value is missing; write ", Allowed(field));
  }
  const std::string start = absl::StrCat(Quote(text), " is not a value; ");
  for (const absl::string_view name : field.value_names) {
    if (absl::StartsWith(text, name) && text.find_first_of("#?") == absl::string_view::npos) {
      return Invalid(start, "names have three letters, as in ", name);
    }
  }
  if (text.find_first_of("?LW#") != absl::string_view::npos &&
      text.find_first_not_of("?LW#0123456789") == absl::string_view::npos) {
    return Invalid(
        start, field.is_unix ? "?, L, W and # need Quartz's six fields, which begin with the second"
                             : "? and L belong in the two day fields, W in day of month and # in "
                               "day of week, as in ?, L-2, 15W, FRIL and FRI#3");
  }
  return Invalid(start, "write ", Allowed(field));
}

absl::StatusOr<int> ParseStep(const CronField& field, absl::string_view text) {
  const int longest = field.is_unix || !field.wraps ? Cycle(field) : field.max;
  const std::optional<int> step = ParseDigits(text);
  if (!step || *step < 1) {
    return Invalid("the step ", Quote(text), " is not a number from 1 to ", longest);
  }
  if (*step > longest) {
    return Invalid("the step ", Quote(text), " is above ", longest,
                   "; a step starts again with its field, so use an interval schedule");
  }
  return *step;
}

absl::StatusOr<Range> ParseRange(const CronField& field, absl::string_view text, bool stepped) {
  const int highest = field.min + Cycle(field) - 1;
  if (text == "*" || (text.empty() && stepped)) {
    return Range{.first = field.min, .last = highest};
  }
  const size_t dash = text.find('-');
  const bool single = dash == absl::string_view::npos;
  const absl::string_view first_text = text.substr(0, dash);
  const absl::string_view last_text = single ? text : text.substr(dash + 1);
  const absl::StatusOr<int> first = field.ParseValue(first_text);
  const absl::StatusOr<int> last = field.ParseValue(last_text);
  if (!first.ok() || !last.ok()) {
    return first.ok() ? last.status() : first.status();
  }
  if (!field.is_unix) {
    const bool numeric = ParseDigits(first_text).has_value();
    if (numeric != ParseDigits(last_text).has_value()) {
      return Invalid("the range mixes a name and a number; write ", *first, "-", *last);
    }
    if (!numeric && stepped) {
      return Invalid("Quartz ignores a step after a name; drop the step, or write ", *first,
                     single ? "" : absl::StrCat("-", *last), " before it");
    }
  }
  if (*last < *first && !field.wraps) {
    return Invalid("the range runs backwards; write ", *last, "-", *first);
  }
  return Range{.first = *first, .last = single && stepped ? std::max(*first, highest) : *last};
}

}  // namespace

absl::StatusOr<int> CronField::ParseValue(absl::string_view text) const {
  if (const std::optional<int> number = ParseDigits(text)) {
    if (*number < min || *number > max) {
      return Invalid(Quote(text), " is out of range; write ", Allowed(*this));
    }
    return *number;
  }
  const auto found = std::ranges::find(value_names, text);
  if (found == value_names.end()) {
    return NotAValue(*this, text);
  }
  return min + static_cast<int>(found - value_names.begin());
}

absl::StatusOr<CronField::Values> CronField::ParseItem(absl::string_view item) const {
  const size_t slash = item.find('/');
  const bool stepped = slash != absl::string_view::npos;
  const absl::StatusOr<Range> range = ParseRange(*this, item.substr(0, slash), stepped);
  if (!range.ok()) {
    return range.status();
  }
  const absl::StatusOr<int> step = stepped ? ParseStep(*this, item.substr(slash + 1)) : 1;
  if (!step.ok()) {
    return step.status();
  }
  const int cycle = Cycle(*this);
  const int last = range->last + (range->last < range->first ? cycle : 0);
  Values values;
  for (int index = range->first - min; index <= last - min; index += *step) {
    values[index < cycle ? index : index - cycle] = true;
  }
  return values;
}

absl::StatusOr<CronField::Values> CronField::ParseList(absl::string_view text) const {
  Values values;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    absl::StatusOr<Values> more = ParseItem(item);
    if (!more.ok()) {
      return more;
    }
    values |= *more;
  }
  return values;
}

}  // namespace detent::schedule
