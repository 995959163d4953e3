// What a command declares and what it is given. Only main.cc knows the argument parser.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/values.h"
#include "client/client.h"

namespace detent::cli {

// Ends the command. Its code picks the exit code.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const absl::Status& status)
      : std::runtime_error(std::string(status.message())), code_(status.code()) {}
  // For a wrong command line.
  explicit Failure(const std::string& message) : Failure(absl::InvalidArgumentError(message)) {}
  // For a bad value of `flag`.
  Failure(const std::string& flag, const absl::Status& status)
      : Failure(flag + ": " + std::string(status.message())) {}

  [[nodiscard]] absl::StatusCode code() const { return code_; }

 private:
  absl::StatusCode code_;
};

inline void Must(const absl::Status& status) {
  if (!status.ok()) throw Failure(status);
}

// Returns the value, or throws its error, after `subject` if there is one.
template <typename T>
T Must(absl::StatusOr<T> value, const std::string& subject = "") {
  if (!value.ok() && !subject.empty()) throw Failure(subject, value.status());
  Must(value.status());
  return *std::move(value);
}

struct Flag {
  enum class Count : uint8_t { kOptional, kRequired, kRepeated };

  // `--name`, or `NAME` for a positional argument.
  std::string name;
  // What the help calls its value. Empty for a positional argument, and for a flag that takes none.
  // Only a TEXT may be given as the empty string.
  std::string value;
  std::string help;
  Count count = Count::kOptional;
};
using Flags = std::vector<Flag>;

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
  // The contents of the file that the flag names, or of standard input for `-`.
  [[nodiscard]] std::string File(const std::string& flag, int max_mebibytes) const;

  // These four need Has(flag).
  [[nodiscard]] int32_t Integer(const std::string& flag, int32_t min = 0,
                                int32_t max = std::numeric_limits<int32_t>::max()) const;
  [[nodiscard]] absl::Duration Span(const std::string& flag) const;
  [[nodiscard]] absl::Time Instant(const std::string& flag, absl::TimeZone zone) const;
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

// Print one escaped line: Say to standard output, Note to standard error.
void Say(const std::string& line);
void Note(const std::string& line);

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
