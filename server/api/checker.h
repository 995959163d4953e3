#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "store/job_data.h"
#include "store/schedule/proto_time.h"

namespace detent::server {

// Checks the fields of one message. The first fault goes into the status, under the field's path.
class Checker {
 public:
  explicit Checker(absl::Status& status, std::string path = "")
      : status_(status), path_(std::move(path)) {}

  // For the message in `field`, or in its element `index`.
  [[nodiscard]] Checker In(std::string_view field) const;
  [[nodiscard]] Checker In(std::string_view field, int index) const;

  [[nodiscard]] bool ok() const { return status_.ok(); }
  void Fail(std::string_view field, std::string_view problem) const;
  // For an error whose text begins with the name of a field.
  void Adopt(const absl::Status& error) const;

  void Name(std::string_view field, const std::string& name, size_t longest) const;
  void OptionalName(std::string_view field, const std::string& name, size_t longest) const;
  // Fills in the default.
  void Group(std::string_view field, std::string* group) const;
  void Namespace(std::string* ns) const;
  // Free text, which may have line breaks.
  void Text(std::string_view field, const std::string& text, size_t longest) const;
  void Data(std::string_view field, const store::JobData& data, size_t largest,
            size_t other_bytes = 0) const;
  void Number(std::string_view field, int64_t number, int64_t least, int64_t most) const;
  // Rounds up to milliseconds.
  void Span(std::string_view field, google::protobuf::Duration* span, absl::Duration shortest,
            absl::Duration longest) const;
  void Instant(std::string_view field, const google::protobuf::Timestamp& time) const;
  // The request's start_time and end_time.
  template <typename Request>
  void Period(const Request& request) const {
    Instant("start_time", request.start_time());
    Instant("end_time", request.end_time());
    if (request.has_end_time() && FromProto(request.end_time()) < FromProto(request.start_time())) {
      Fail("end_time", "it is before start_time; swap them");
    }
  }

  // `valid` is the enum's generated test.
  void Enum(std::string_view field, int value, bool (*valid)(int)) const;

 private:
  absl::Status& status_;
  std::string path_;
};

// A user's text as it can stand in a message: quoted, escaped and short.
std::string Quote(const std::string& text);

}  // namespace detent::server
