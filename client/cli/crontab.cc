#include "client/cli/crontab.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/dates.h"
#include "client/cli/failure.h"
#include "client/cli/launcher.h"
#include "client/cli/values.h"
#include "store/schedule/compile.h"
#include "store/schedule/cron.h"
#include "store/schedule/preview.h"
#include "store/schedule/proto_time.h"

namespace detent::cli {
namespace {

constexpr size_t kCronFields = 5;
// As many as one worker can serve.
constexpr size_t kMaxCronLines = 1000;
constexpr size_t kMaxCronVariables = 1000;

// Removes the first word from `rest`, with the blanks after it.
std::string TakeWord(absl::string_view& rest) {
  const absl::string_view word = rest.substr(0, rest.find_first_of(" \t"));
  rest = absl::StripLeadingAsciiWhitespace(rest.substr(word.size()));
  return std::string(word);
}

std::string Unquoted(absl::string_view text) {
  const bool quoted = text.size() >= 2 && text.front() == text.back() &&
                      (text.front() == '"' || text.front() == '\'');
  return std::string(quoted ? text.substr(1, text.size() - 2) : text);
}

// `NAME = VALUE`. Nothing in the value is expanded.
std::optional<std::pair<std::string, std::string>> AsSetting(absl::string_view line) {
  const size_t equals = line.find('=');
  if (equals == absl::string_view::npos) return std::nullopt;
  const absl::string_view name = absl::StripAsciiWhitespace(line.substr(0, equals));
  if (name.empty() || name.find_first_of(" \t") != absl::string_view::npos) return std::nullopt;
  return std::pair(Unquoted(name), Unquoted(absl::StripAsciiWhitespace(line.substr(equals + 1))));
}

// The first value of `field` that `text` matches, or -1. Sunday is 0.
int ValueIn(size_t field, const std::string& text) {
  std::array<std::string, kCronFields> fields = {"0", "0", "1", "1", "0"};
  fields.at(field) = text;
  const absl::StatusOr<schedule::Cron> cron = schedule::Cron::Parse(absl::StrJoin(fields, " "));
  if (!cron.ok()) return -1;
  if (int number = 0; absl::SimpleAtoi(text, &number)) return number;
  return std::countr_zero(field == 3 ? cron->months : cron->week_days.listed);
}

// Rewrites one item of a list where cron and Detent would read it differently.
std::string CarryItem(size_t field, const std::string& item) {
  constexpr std::array<int, kCronFields> kLongestSteps = {60, 24, 31, 12, 7};
  if (absl::StrContains(item, '~'))
    throw Failure(BadValue(item, "is a random choice; write one value of that range"));
  std::vector<std::string> parts = absl::StrSplit(item, absl::MaxSplits('/', 1));
  // cron takes a step that is too long to mean the first value alone.
  if (int step = 0; parts.size() == 2 && absl::SimpleAtoi(parts[1], &step))
    parts[1] = absl::StrCat(std::min(step, kLongestSteps.at(field)));
  std::vector<std::string> ends = absl::StrSplit(parts[0], absl::MaxSplits('-', 1));
  for (std::string& end : ends) {
    const bool full_name =
        field == 3 ? ParseDayOfYear("1 " + end).ok()
                   : ParseWeekdays(end).ok() && !absl::StartsWithIgnoreCase(end, "week");
    if (end.size() > 3 && full_name) end.resize(3);
  }
  const int last = ValueIn(field, ends.back());
  if (ends.size() == 2 && last >= 0 && last < ValueIn(field, ends.front())) {
    throw Failure(BadValue(item,
                           "runs backwards, which some crons take for no value at all; write "
                           "it as a list, or end the week with 7"));
  }
  parts[0] = absl::StrJoin(ends, "-");
  return absl::StrJoin(parts, "/");
}

// Removes the time fields from `rest`.
std::vector<std::string> TakeTimeFields(absl::string_view& rest) {
  // In cronie a leading dash only keeps the line out of the log.
  absl::ConsumePrefix(&rest, "-");
  std::vector<std::string> fields(absl::StartsWith(rest, "@") ? 1 : kCronFields);
  for (std::string& field : fields) field = TakeWord(rest);
  return fields;
}

std::string CarryExpression(std::vector<std::string> fields) {
  if (absl::EqualsIgnoreCase(fields[0], "@reboot"))
    throw Failure("@reboot is about one machine; start the command from a service of that machine");
  for (size_t field = 0; fields.size() == kCronFields && field < kCronFields; ++field) {
    std::vector<std::string> items = absl::StrSplit(fields[field].substr(0, 1000), ',');
    for (std::string& item : items) item = CarryItem(field, item);
    fields[field] = absl::StrJoin(items, ",");
  }
  return absl::StrJoin(fields, " ");
}

// An unescaped `%` ends the command. Each further one ends a line of its input.
void SplitAtPercent(absl::string_view text, CronLine& line) {
  std::string* part = &line.command;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) {
      if (text[++i] != '%') *part += '\\';
      *part += text[i];
    } else if (text[i] != '%') {
      *part += text[i];
    } else if (std::exchange(part, &line.input) == &line.input) {
      line.input += '\n';
    }
  }
  if (!line.input.empty() && !line.input.ends_with('\n')) line.input += '\n';
}

bool CouldBeUser(const std::string& word) {
  return !word.empty() && (absl::ascii_isalpha(word[0]) || word[0] == '_') &&
         std::ranges::all_of(word, [](unsigned char c) {
           return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
         });
}

bool IsCommandHere(const std::string& word) {
  static const std::set<std::string> kBuiltIn = {"cd",     "command", "eval",   "exec",
                                                 "export", "for",     "if",     "set",
                                                 "source", "umask",   "ulimit", "while"};
  return kBuiltIn.contains(word) || !FindProgram(word).empty();
}

// Skips blank lines and comments.
std::vector<std::pair<int, absl::string_view>> ActiveLines(const std::string& text) {
  std::vector<std::pair<int, absl::string_view>> active;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    line = absl::StripLeadingAsciiWhitespace(line);
    if (!line.empty() && line.front() != '#') active.emplace_back(number, line);
  }
  if (active.size() > kMaxCronLines + kMaxCronVariables)
    throw Failure(absl::StrCat("the crontab has ", active.size(), " active lines; split it"));
  return active;
}

// Debian has accounts called mail, backup and sync, so only root settles the question.
bool HasUserColumn(const std::vector<std::pair<int, absl::string_view>>& lines) {
  std::string doubt;
  for (auto [number, rest] : lines) {
    if (AsSetting(rest)) continue;
    TakeTimeFields(rest);
    const std::string word = TakeWord(rest);
    if (rest.empty() || rest.front() == '-' || !CouldBeUser(word)) continue;
    if (word == "root") return true;
    if (doubt.empty() && FindAccount(word) && !IsCommandHere(word))
      doubt = absl::StrCat("on line ", number, ", \"", word, "\" could be a user or a command");
  }
  if (doubt.empty()) return false;
  throw Failure(doubt + "; add --system for a crontab with a user column, or else --user OWNER");
}

class CrontabReader {
 public:
  CrontabReader(CrontabForm form, bool has_user_column, absl::Time now) : form_(form), now_(now) {
    crontab_.has_user_column = has_user_column;
  }

  void Read(int number, absl::string_view line) {
    number_ = number;
    try {
      if (const auto setting = AsSetting(line)) {
        Set(setting->first, setting->second);
      } else {
        crontab_.lines.push_back(Entry(line));
      }
    } catch (const Failure& refusal) {
      // Pasted text brings them along, and they cannot be seen.
      const char* hint = absl::StrContains(line, "\u00A0") ? " (it has a no-break space)" : "";
      crontab_.refused.push_back({.line = number, .text = absl::StrCat(refusal.what(), hint)});
    }
    if (crontab_.lines.size() > kMaxCronLines)
      throw Failure(absl::StrCat("the crontab has over ", kMaxCronLines, " commands; split it"));
  }

  Crontab Finish() && { return std::move(crontab_); }

 private:
  void Remark(std::string text) {
    crontab_.notes.push_back({.line = number_, .text = std::move(text)});
  }

  void Set(const std::string& name, const std::string& value) {
    if (name == "LOGNAME") {
      Remark("cron does not let LOGNAME be set, so it is left out");
      return;
    }
    variables_[name] = value;
    if (name == "MAILTO" && !value.empty())
      Remark("no mail is sent; the output of each run is in `detent fired --full`");
    if (name == "TZ") Remark("TZ reaches the commands and, as in cron, does not move their times");
    if (name == "CRON_TZ" && !value.empty())
      Remark("the lines below are read in " + value +
             ", as cronie does; Debian's cron ignores CRON_TZ");
  }

  [[nodiscard]] std::string Variable(const std::string& name) const {
    const auto found = variables_.find(name);
    return found == variables_.end() ? "" : found->second;
  }

  [[nodiscard]] v1::Trigger TriggerFor(const std::string& expression) const {
    v1::Trigger trigger;
    trigger.mutable_cron()->set_expression(expression);
    if (const std::string zone = Variable("CRON_TZ"); !zone.empty())
      trigger.mutable_cron()->set_time_zone(NameOf(Must(ParseZone(zone), "CRON_TZ")));
    if (const std::string delay = Variable("RANDOM_DELAY"); !delay.empty()) {
      const int minutes = Must(ParseInteger(delay, 0, 24 * 60), "RANDOM_DELAY");
      if (minutes > 0) *trigger.mutable_jitter() = ToProto(absl::Minutes(minutes));
    }
    // cron does not make up for the times during which it was down.
    trigger.set_misfire(v1::MISFIRE_SKIP);
    v1::Trigger stored = trigger;
    if (const absl::Status status = schedule::NormalizeSchedule(stored); !status.ok())
      throw Failure(std::string(absl::StripPrefix(status.message(), "cron.expression: ")));
    if (Must(schedule::Preview(stored, nullptr, now_, 1)).empty())
      throw Failure(BadValue(expression, "never comes, so cron does not run the line either"));
    return trigger;
  }

  // Removes the user column from `rest`, if there is one.
  std::string TakeUser(absl::string_view& rest) {
    absl::string_view after = rest;
    std::string word = TakeWord(after);
    const bool guessed = form_ == CrontabForm::kUnknown;
    if (!crontab_.has_user_column) {
      if (guessed && CouldBeUser(word) && !after.empty() && after.front() != '-' &&
          (FindAccount(word) || !IsCommandHere(word)))
        Remark("\"" + word + "\" is read as the command; if it is a user, import with --system");
      return "";
    }
    if (!CouldBeUser(word) || after.empty() ||
        (guessed && !FindAccount(word) && IsCommandHere(word)))
      throw Failure("this crontab has a user column, and here the user or the command is missing");
    rest = after;
    return word;
  }

  CronLine Entry(absl::string_view rest) {
    const std::vector<std::string> fields = TakeTimeFields(rest);
    if (rest.empty()) throw Failure("this is neither NAME=VALUE nor a schedule with a command");
    CronLine line{
        .number = number_, .trigger = TriggerFor(CarryExpression(fields)), .variables = variables_};
    if (rest.front() == '*' || rest.front() == '?')
      throw Failure("this has more than five time fields, which cron does not take");
    line.user = TakeUser(rest);
    if (rest.front() == '-')
      throw Failure("the command begins with an option for cron itself, such as -n; remove it");
    SplitAtPercent(rest, line);
    if (!line.input.empty())
      Remark("as in cron, % ends the command and the rest is its input; \\% is a percent sign");
    return line;
  }

  const CrontabForm form_;
  const absl::Time now_;
  int number_ = 0;
  std::map<std::string, std::string> variables_;
  Crontab crontab_;
};

}  // namespace

Crontab ReadCrontab(const std::string& text, CrontabForm form, absl::Time now) {
  const auto lines = ActiveLines(text);
  const bool has_user_column =
      form == CrontabForm::kSystem || (form == CrontabForm::kUnknown && HasUserColumn(lines));
  CrontabReader reader(form, has_user_column, now);
  for (const auto& [number, line] : lines) reader.Read(number, line);
  return std::move(reader).Finish();
}

}  // namespace detent::cli
