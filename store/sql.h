// The values that go into and come out of statements.
//
// Parameters travel in PostgreSQL's binary format, so nothing is ever quoted or cut short. That
// format has no conversions: a statement casts each parameter that is not text, and every integer,
// instant and span is a `bigint`.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace detent::store {

// A `bytea`, as opposed to text.
struct Bytes {
  std::string value;
};

// Where a row's current version lies (`ctid`). Valid until the row is written or the transaction
// ends. Statements that address rows this way have one possible plan, whatever the statistics.
struct RowId {
  uint32_t block = 0;
  uint16_t offset = 0;
  auto operator<=>(const RowId&) const = default;
};

// An encoded parameter.
struct Param {
  std::string bytes;
};

namespace wire {

void Append(std::string& out, std::string_view text);
void Append(std::string& out, const Bytes& bytes);
void Append(std::string& out, RowId row);
void Append(std::string& out, double number);
void Append(std::string& out, absl::Time time);
void Append(std::string& out, absl::Duration span);
void AppendBigEndian(std::string& out, uint64_t value, size_t width);

template <std::integral T>
void Append(std::string& out, T number) {
  AppendBigEndian(out, static_cast<uint64_t>(number), std::same_as<T, bool> ? 1 : 8);
}

// The object id of the PostgreSQL type that T is sent as.
template <typename T>
constexpr uint32_t TypeId() {
  if constexpr (requires(T value) { value.has_value(); }) {
    return TypeId<typename T::value_type>();
  } else if constexpr (std::same_as<T, bool>) {
    return 16;
  } else if constexpr (std::same_as<T, Bytes>) {
    return 17;
  } else if constexpr (std::same_as<T, RowId>) {
    return 27;
  } else if constexpr (std::same_as<T, double>) {
    return 701;
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return 25;
  } else {
    return 20;
  }
}

std::string ArrayHeader(uint32_t type_id, size_t size);
void SetLength(std::string& out, size_t position);

template <typename T>
void AppendElement(std::string& out, const T& value) {
  const size_t position = out.size();
  out.append(4, '\xff');  // Until it is set, this length means NULL.
  if constexpr (requires { value.has_value(); }) {
    if (!value.has_value()) return;
    Append(out, *value);
  } else {
    Append(out, value);
  }
  SetLength(out, position);
}

}  // namespace wire

template <typename T>
Param ToParam(const T& value) {
  Param param;
  wire::Append(param.bytes, value);
  return param;
}

inline Param ToParam(Param param) { return param; }

// An array with one element for each of `rows`. An empty optional is NULL. Wide statements unnest
// these in their select list, because in FROM each one would first be copied.
template <typename Range, typename Projection = std::identity>
Param Column(const Range& rows, Projection projection = {}) {
  using Element = std::remove_cvref_t<decltype(std::invoke(projection, *rows.begin()))>;
  Param param{wire::ArrayHeader(wire::TypeId<Element>(), rows.size())};
  for (const auto& row : rows) wire::AppendElement(param.bytes, std::invoke(projection, row));
  return param;
}

template <typename T>
std::optional<T> If(bool present, T value) {
  return present ? std::optional(std::move(value)) : std::nullopt;
}

template <typename T>
std::optional<T> NullIfZero(T value) {
  return If(value != T{}, value);
}

inline std::optional<std::string_view> NullIfEmpty(std::string_view text) {
  return If(!text.empty(), text);
}

inline std::optional<Bytes> BytesOrNull(std::string_view bytes) {
  return If(!bytes.empty(), Bytes{std::string(bytes)});
}

// Reads the fields of one row from left to right. NULL reads as empty, zero or false.
class Row {
 public:
  explicit Row(const std::string_view* first_field) : next_(first_field) {}

  [[nodiscard]] bool NextIsNull() const { return next_->data() == nullptr; }
  std::string_view View() { return *next_++; }
  std::string Text() { return std::string(View()); }
  std::string Binary();
  bool Bool() { return View() == "t"; }
  int64_t Int();
  int32_t Int32() { return static_cast<int32_t>(Int()); }
  std::optional<int64_t> OptionalInt();
  double Double();
  RowId Id();
  absl::Duration Span() { return absl::Milliseconds(Int()); }
  absl::Time Time() { return absl::FromUnixMillis(Int()); }
  // Quartz writes "none" as NULL, 0 or -1.
  std::optional<absl::Time> OptionalTime();

 private:
  const std::string_view* next_;
};

// What a statement returned.
class Rows {
 public:
  Rows(std::shared_ptr<const void> storage, std::vector<std::string_view> fields, size_t columns,
       size_t affected)
      : storage_(std::move(storage)),
        fields_(std::move(fields)),
        columns_(columns),
        affected_(affected) {}

  [[nodiscard]] size_t size() const { return columns_ == 0 ? 0 : fields_.size() / columns_; }
  [[nodiscard]] bool empty() const { return fields_.empty(); }
  // Rows written or returned.
  [[nodiscard]] size_t affected() const { return affected_; }
  Row operator[](size_t index) const { return Row(&fields_.at(index * columns_)); }

  // Returns what `read` makes of each row.
  template <typename Read>
  [[nodiscard]] auto Map(Read read) const {
    std::vector<std::invoke_result_t<Read, Row&>> values;
    values.reserve(size());
    ForEach([&](Row& row) { values.push_back(std::invoke(read, row)); });
    return values;
  }

  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (size_t index = 0; index < size(); ++index) {
      Row row = (*this)[index];
      visit(row);
    }
  }

 private:
  std::shared_ptr<const void> storage_;
  std::vector<std::string_view> fields_;
  size_t columns_;
  size_t affected_;
};

}  // namespace detent::store
