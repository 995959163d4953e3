#include "client/cli/values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <regex>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace detent::cli {
namespace {

constexpr size_t kMaxValueLength = 200;
constexpr double kMaxSeconds = 1000 * 366 * 86400.0;

struct UnitName {
  const char* spellings;
  double seconds;  // 0 if the length varies.
  v1::Unit calendar_unit;
};
constexpr std::array<UnitName, 8> kUnits = {{
    {" ms msec msecs milli millis millisecond milliseconds ", 0.001, v1::UNIT_UNSPECIFIED},
    {" s sec secs second seconds ", 1, v1::UNIT_UNSPECIFIED},
    {" m min mins minute minutes ", 60, v1::UNIT_UNSPECIFIED},
    {" h hr hrs hour hours ", 3600, v1::UNIT_UNSPECIFIED},
    {" d day days ", 86400, v1::UNIT_DAY},
    {" w wk wks week weeks ", 7 * 86400, v1::UNIT_WEEK},
    {" mo month months ", 0, v1::UNIT_MONTH},
    {" y yr yrs year years ", 0, v1::UNIT_YEAR},
}};

struct Term {
  double amount;
  const UnitName* unit;
};

absl::StatusOr<std::vector<Term>> ParseTerms(const std::string& text) {
  std::string rest = Normalize(text);
  if (rest == "0") rest = "0s";
  if (double number = 0; absl::SimpleAtod(rest, &number) && std::isfinite(number) && number > 0) {
    return BadValue(text,
                    absl::StrCat("has no unit; write ", rest, "s, ", rest, "m or ", rest, "h"));
  }
  if (rest.starts_with("pt")) {
    rest.erase(0, 2);
  } else if (rest.ends_with('m') && absl::StrContains(text, 'M') &&
             std::ranges::count_if(rest, absl::ascii_isalpha) == 1) {
    rest.pop_back();
    return BadValue(
        text, absl::StrCat("could be minutes or months; write ", rest, "min or ", rest, "mo"));
  }
  if (rest.size() > 2 && std::ranges::all_of(rest, absl::ascii_isalpha)) rest.insert(0, "1");

  static const std::regex term(R"((\d+(?:\.\d+)?|\.\d+) ?([a-z]+)(?:,? (?:and )?)?)");
  std::vector<Term> terms;
  for (std::smatch match;
       std::regex_search(rest, match, term, std::regex_constants::match_continuous);
       rest = match.suffix()) {
    const auto* unit = std::ranges::find_if(kUnits, [&](const UnitName& name) {
      return absl::StrContains(name.spellings, " " + match.str(2) + " ");
    });
    if (unit == kUnits.end()) break;
    terms.push_back({.amount = std::stod(match[1]), .unit = unit});
  }
  if (terms.empty() || !rest.empty()) {
    return BadValue(text, "is not a length of time; write it like 90s, 5m, 1h30m or 2d");
  }
  return terms;
}

absl::StatusOr<absl::Duration> Sum(const std::string& text, const std::vector<Term>& terms) {
  double seconds = 0;
  for (const auto& [amount, unit] : terms) {
    if (unit->seconds == 0) {
      return BadValue(text, "has no fixed length, as months and years vary; write it in days");
    }
    seconds += amount * unit->seconds;
  }
  if (seconds > kMaxSeconds) return BadValue(text, "is too long; stay under 1,000 years");
  if (seconds > 0 && seconds < 0.001) return BadValue(text, "is too short; the least is 1ms");
  return absl::Milliseconds(std::llround(seconds * 1000));
}

constexpr std::array<const char*, 7> kWeekdays = {"monday", "tuesday",  "wednesday", "thursday",
                                                  "friday", "saturday", "sunday"};

std::optional<size_t> FindWeekday(absl::string_view word) {
  for (size_t day = 0; day < kWeekdays.size(); ++day) {
    if (word.size() >= 2 && absl::StartsWith(kWeekdays[day], word)) return day;
  }
  return std::nullopt;
}

}  // namespace

absl::Status BadValue(const std::string& text, const std::string& problem) {
  return absl::InvalidArgumentError(absl::StrCat("\"", text.substr(0, kMaxValueLength),
                                                 text.size() > kMaxValueLength ? "...\" " : "\" ",
                                                 problem));
}

std::string Normalize(const std::string& text) {
  // A byte-order mark, no-break spaces and an en dash come along with pasted text.
  std::string normal = absl::StrReplaceAll(
      text, {{"\uFEFF", ""}, {"\u00A0", " "}, {"\u202F", " "}, {"\t", " "}, {"\u2013", "-"}});
  absl::RemoveExtraAsciiWhitespace(&normal);
  return normal.size() > kMaxValueLength ? "?" : absl::AsciiStrToLower(normal);
}

absl::StatusOr<int32_t> ParseInteger(const std::string& text, int32_t min, int32_t max) {
  int32_t number = 0;
  if (absl::SimpleAtoi(Normalize(text), &number) && number >= min && number <= max) return number;
  return BadValue(text, absl::StrCat("is not a whole number from ", min, " to ", max));
}

absl::StatusOr<double> ParseNumber(const std::string& text) {
  std::string digits = Normalize(text);
  const bool percent = digits.ends_with('%');
  if (percent) digits.pop_back();
  double number = 0;
  if (!absl::SimpleAtod(digits, &number) || !std::isfinite(number)) {
    return BadValue(text, "is not a number; write it like 1.5 or 20%");
  }
  return percent ? number / 100 : number;
}

absl::StatusOr<absl::Duration> ParseDuration(const std::string& text) {
  const absl::StatusOr<std::vector<Term>> terms = ParseTerms(text);
  if (!terms.ok()) return terms.status();
  return Sum(text, *terms);
}

absl::StatusOr<Interval> ParseInterval(const std::string& text) {
  const absl::StatusOr<std::vector<Term>> terms = ParseTerms(text);
  if (!terms.ok()) return terms.status();
  Interval interval;
  const auto& [amount, unit] = terms->front();
  if (terms->size() == 1 && amount == std::floor(amount) &&
      amount <= std::numeric_limits<int32_t>::max()) {
    interval.unit = unit->calendar_unit;
    interval.count = static_cast<int32_t>(amount);
  }
  const absl::StatusOr<absl::Duration> elapsed = Sum(text, *terms);
  if (elapsed.ok()) interval.elapsed = *elapsed;
  if (!elapsed.ok() && interval.unit == v1::UNIT_UNSPECIFIED) return elapsed.status();
  return interval;
}

absl::StatusOr<std::pair<std::string, std::string>> ParseKeyValue(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string key(absl::StripAsciiWhitespace(text.substr(0, equals)));
  if (equals == std::string::npos || key.empty())
    return BadValue(text, "is not KEY=VALUE; write it like plan=pro");
  return std::pair(key, text.substr(equals + 1));
}

absl::StatusOr<std::vector<std::string>> ParseWeekdays(const std::string& text) {
  const std::string list = absl::StrReplaceAll(Normalize(text), {{"weekdays", "mon-fri"},
                                                                 {"weekends", "sat-sun"},
                                                                 {"weekend", "sat-sun"},
                                                                 {" - ", "-"},
                                                                 {" to ", "-"}});
  absl::Status bad =
      BadValue(text, "is not a list of weekdays; name them, like MON-FRI or SAT,SUN");
  std::array<bool, kWeekdays.size()> chosen{};
  for (const absl::string_view item :
       absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    const std::vector<absl::string_view> ends = absl::StrSplit(item, absl::MaxSplits('-', 1));
    const std::optional<size_t> first = FindWeekday(ends.front());
    const std::optional<size_t> last = FindWeekday(ends.back());
    if (!first || !last) return bad;
    for (size_t day = *first; day != *last; day = (day + 1) % chosen.size()) chosen[day] = true;
    chosen[*last] = true;
  }
  std::vector<std::string> days;
  for (size_t day = 0; day < chosen.size(); ++day) {
    if (chosen[day]) days.push_back(absl::AsciiStrToUpper(absl::string_view(kWeekdays[day], 3)));
  }
  if (days.empty()) return bad;
  return days;
}

absl::StatusOr<int> ParseEnum(const google::protobuf::EnumDescriptor& type,
                              const std::string& text) {
  const std::string word =
      absl::StrReplaceAll(Normalize(text), {{"_", "-"}, {" ", "-"}, {"canceled", "cancelled"}});
  for (int i = 1; i < type.value_count(); ++i) {
    const int number = type.value(i)->number();
    const std::string full = absl::StrReplaceAll(type.value(i)->name(), {{"_", "-"}});
    if (word == EnumWord(type, number) || absl::EqualsIgnoreCase(word, full)) return number;
  }
  return BadValue(text, "is not one of " + EnumWords(type));
}

std::string EnumWord(const google::protobuf::EnumDescriptor& type, int number) {
  const google::protobuf::EnumValueDescriptor* value = type.FindValueByNumber(number);
  if (value == nullptr) return std::to_string(number);
  const absl::string_view prefix = absl::StripSuffix(type.value(0)->name(), "UNSPECIFIED");
  return absl::StrReplaceAll(absl::AsciiStrToLower(absl::StripPrefix(value->name(), prefix)),
                             {{"_", "-"}});
}

std::string EnumWords(const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> words;
  for (int i = 1; i < type.value_count(); ++i)
    words.push_back(EnumWord(type, type.value(i)->number()));
  return absl::StrJoin(words, ", ");
}

}  // namespace detent::cli
