#include "server/api/checker.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "server/limits.h"
#include "store/key.h"
#include "store/nodes.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/text.h"

namespace detent::server {

std::string Quote(const std::string& text) { return schedule::Quote(text); }

Checker Checker::In(std::string_view field) const {
  return Checker(status_, fmt::format("{}{}.", path_, field));
}

Checker Checker::In(std::string_view field, int index) const {
  return Checker(status_, fmt::format("{}{}[{}].", path_, field, index));
}

void Checker::Fail(std::string_view field, std::string_view problem) const {
  if (ok()) status_ = absl::InvalidArgumentError(fmt::format("{}{}: {}", path_, field, problem));
}

void Checker::Adopt(const absl::Status& error) const {
  if (ok() && !error.ok())
    status_ = absl::Status(error.code(), path_ + std::string(error.message()));
}

void Checker::Name(std::string_view field, const std::string& name, size_t longest) const {
  if (name.empty()) Fail(field, "it is required; give it a value");
  OptionalName(field, name, longest);
}

void Checker::OptionalName(std::string_view field, const std::string& name, size_t longest) const {
  Text(field, name, longest);
  if (std::ranges::any_of(name, absl::ascii_iscntrl)) {
    Fail(field, Quote(name) + " holds a control character, such as a line break; remove it");
  }
  if (!name.empty() && std::ranges::all_of(name, absl::ascii_isspace)) {
    Fail(field, Quote(name) + " is only white space; give it a visible value");
  }
}

void Checker::Group(std::string_view field, std::string* group) const {
  if (group->empty()) *group = store::kDefaultGroup;
  OptionalName(field, *group, kMaxNameLength);
}

void Checker::Namespace(std::string* ns) const {
  if (ns->empty()) *ns = store::kDefaultNamespace;
  OptionalName("namespace", *ns, kMaxNamespaceLength);
}

void Checker::Text(std::string_view field, const std::string& text, size_t longest) const {
  if (text.find('\0') != std::string::npos) {
    Fail(field, Quote(text) + " holds a NUL character; remove it");
  }
  if (text.size() <= longest) return;
  // Protobuf has checked that it is UTF-8.
  const auto length = static_cast<size_t>(utf8::unchecked::distance(text.begin(), text.end()));
  if (length > longest) {
    Fail(field,
         fmt::format("{} has {} characters; shorten it to {}", Quote(text), length, longest));
  }
}

void Checker::Data(std::string_view field, const store::JobData& data, size_t largest,
                   size_t other_bytes) const {
  if (const size_t bytes = store::SizeOf(data) + other_bytes; bytes > largest) {
    Fail(field, fmt::format("it comes to {} bytes, and the limit is {}; store large data elsewhere "
                            "and pass a reference",
                            bytes, largest));
  }
}

void Checker::Number(std::string_view field, int64_t number, int64_t least, int64_t most) const {
  if (number < least || number > most) {
    Fail(field,
         fmt::format("{} is out of range; give a number from {} to {}", number, least, most));
  }
}

void Checker::Span(std::string_view field, google::protobuf::Duration* span,
                   absl::Duration shortest, absl::Duration longest) const {
  const absl::Duration given = FromProto(*span);
  const absl::Duration rounded = absl::Ceil(given, absl::Milliseconds(1));
  if (given < absl::ZeroDuration() || rounded < shortest || rounded > longest) {
    Fail(field,
         fmt::format("{} is out of range; give a span from {} to {}", absl::FormatDuration(given),
                     absl::FormatDuration(shortest), absl::FormatDuration(longest)));
    return;
  }
  *span = ToProto(rounded);
}

void Checker::Instant(std::string_view field, const google::protobuf::Timestamp& time) const {
  constexpr int64_t kYear1 = -62'135'596'800;
  constexpr int64_t kYear10000 = 253'402'300'800;
  if (time.seconds() < kYear1 || time.seconds() >= kYear10000 || time.nanos() < 0 ||
      time.nanos() > 999'999'999) {
    Fail(field,
         fmt::format("{} seconds and {} nanoseconds is no time in the years 1 to 9999; check "
                     "the unit",
                     time.seconds(), time.nanos()));
  }
}

void Checker::Enum(std::string_view field, int value, bool (*valid)(int)) const {
  if (!valid(value))
    Fail(field, fmt::format("{} is not a known value; use one of its names", value));
}

}  // namespace detent::server
