// What a command declares and what it is given. Only main.cc knows the argument parser.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/failure.h"
#include "client/cli/terminal.h"
#include "client/cli/values.h"
#include "client/client.h"
#include "store/schedule/proto_time.h"

namespace detent::cli {

struct Flag {
  enum class Count : uint8_t { kOptional, kRequired, kRepeated };
  enum class Names : uint8_t { kNothing, kJob, kCalendar };

  // `--name`, or `NAME` for a positional argument.
  std::string name;
  // What the help calls its value. Empty for a positional argument, and for a flag that takes none.
  // Only a TEXT may be given as the empty string.
  std::string value;
  std::string help;
  Count count = Count::kOptional;
  // For completion: the stored things that it names, or the words that it takes, with commas.
  Names names = Names::kNothing;
  std::string words;
  // Stands in for it.
  std::string variable;

  [[nodiscard]] bool positional() const { return !name.starts_with("--"); }
  // The form with one dash, or the empty string.
  [[nodiscard]] std::string short_name() const;
};
using Flags = std::vector<Flag>;

// A flag that takes one of `words`, which its help lists.
Flag ChoiceFlag(std::string name, std::string value, const std::string& help, std::string words,
                Flag::Count count = Flag::Count::kOptional);
// Those of every command.
Flags GlobalFlags();
Flag YesFlag();

inline Flags operator+(Flags left, const Flags& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

// One run of a command. Accessors take the name of a declared flag, and throw a Failure that names
// it if its value is bad.
class Invocation {
 public:
  using Values = std::map<std::string, std::vector<std::string>>;

  // `values` has an entry for every declared flag. `trailing` is what followed `--`.
  Invocation(Values values, std::vector<std::string> trailing);

  [[nodiscard]] bool Has(const std::string& flag) const { return !values_.at(flag).empty(); }
  // The value, which must be UTF-8.
  [[nodiscard]] std::string Text(const std::string& flag, const std::string& otherwise = "") const;
  // Every value of a repeated flag.
  [[nodiscard]] std::vector<std::string> Each(const std::string& flag) const;
  // The same, also split at commas.
  [[nodiscard]] std::vector<std::string> Items(const std::string& flag) const;
  // The values as they were given, since a file's name need not be UTF-8.
  [[nodiscard]] const std::vector<std::string>& Paths(const std::string& flag) const {
    return values_.at(flag);
  }

  // These need Has(flag).
  [[nodiscard]] const std::string& Path(const std::string& flag) const {
    return Paths(flag).back();
  }
  [[nodiscard]] int32_t Integer(const std::string& flag, int32_t min = 0,
                                int32_t max = std::numeric_limits<int32_t>::max()) const;
  [[nodiscard]] absl::Duration Span(const std::string& flag) const;
  [[nodiscard]] absl::Time Instant(const std::string& flag, absl::TimeZone zone) const;
  // The same, where a bare duration can only mean the past.
  [[nodiscard]] absl::Time PastInstant(const std::string& flag, absl::TimeZone zone) const;
  template <typename Enum>
  [[nodiscard]] Enum Choice(const std::string& flag) const {
    return static_cast<Enum>(
        Must(ParseEnum(*google::protobuf::GetEnumDescriptor<Enum>(), Text(flag)), flag));
  }

  // `--tz`, or UTC.
  [[nodiscard]] absl::TimeZone Zone() const;
  // Lays each `--data KEY=VALUE` over `data`.
  void ReadData(google::protobuf::Map<std::string, std::string>& data) const;

  // Returns the one of `flags` that was given, or "" for none. Throws for several.
  [[nodiscard]] std::string OneOf(const std::vector<std::string>& flags) const;
  // Throws if one of `flags` was given. `why` follows its name in the message.
  void Refuse(const std::vector<std::string>& flags, const std::string& why) const;

  // Throws unless --yes was given or the person at the terminal agrees to `deed`, such as "delete 3
  // jobs".
  void Confirm(const std::string& deed) const;
  // The command line to suggest for `arguments`, in this call's namespace.
  [[nodiscard]] std::string Suggestion(const std::string& arguments) const;

  [[nodiscard]] const std::vector<std::string>& trailing() const { return trailing_; }
  [[nodiscard]] absl::Time now() const { return now_; }
  [[nodiscard]] ClientOptions client_options() const;
  [[nodiscard]] Client Connect() const { return Must(Client::Create(client_options())); }

  [[nodiscard]] bool json() const { return json_; }
  // With `-o json`, prints `message` and returns true. Otherwise the caller prints text.
  [[nodiscard]] bool PrintJson(const google::protobuf::Message& message,
                               bool one_line = false) const;
  // Prints `message` as JSON, or `line` as text.
  void Report(const google::protobuf::Message& message, const std::string& line) const;

 private:
  Values values_;
  std::vector<std::string> trailing_;
  absl::Time now_;
  bool json_ = false;
};

struct Command {
  // `list`, or `trigger list` for one inside another.
  std::string path;
  std::string summary;
  std::vector<std::string> examples;
  Flags flags;
  // Null for a command that only holds others.
  std::function<void(const Invocation&)> run;
};
using Commands = std::vector<Command>;

Commands JobCommands();
Commands PauseCommands();
Commands FireCommands();
Commands TriggerCommands();
Commands CalendarCommands();
Commands ListenerCommands();
Commands WorkerCommands();
Commands ExplainCommands();
Commands BackfillCommands();
Commands ManifestCommands();
Commands ImportCommands();
Commands ClusterCommands();
Commands CompletionCommands();
// In the order of the help.
const Commands& AllCommands();

// With the field names of the protos.
std::string ToJson(const google::protobuf::Message& message, bool one_line = false);

// A request for the job, trigger or listener that `NAME` and `--group` name.
template <typename Request>
Request Named(const Invocation& call) {
  Request request;
  request.set_name(call.Text("NAME"));
  request.set_group(call.Text("--group"));
  return request;
}
// Declares those two, for a `thing` such as "job".
Flags NameFlags(const std::string& thing);

}  // namespace detent::cli
