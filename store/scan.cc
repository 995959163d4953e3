#include "store/scan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <span>
#include <utility>

namespace detent::store {
namespace {

// The innermost query has only the index's own conditions, so its limit bounds the work.
constexpr char kScan[] = R"sql(
  SELECT id, beyond, matches, place = $4::bigint, {order}
    FROM (SELECT *, row_number() OVER (ROWS UNBOUNDED PRECEDING) AS place
            FROM (SELECT ctid AS id, {beyond} AS beyond, {matches} AS matches, {order}
                    FROM {table} WHERE sched_name = $1 AND {range}
                   ORDER BY {sorting} LIMIT $4::bigint) walked) counted
   WHERE beyond OR matches OR place = $4::bigint LIMIT $3::bigint)sql";

constexpr char kInEras[] = R"sql(
  era = ANY ((SELECT qrtz_eras(history_eras, {}, {}) FROM qrtz_namespaces
               WHERE sched_name = $1)::bigint[]))sql";

using Terms = std::vector<std::string>;

// The values of a statement, which all travel in $2.
class ScanValues {
 public:
  // A subquery hides the value from the planner, which then cannot prefer another index.
  std::string Add(const std::string& value, std::string_view type = "text") {
    values_.push_back(value);
    return fmt::format("(SELECT ($2::text[])[{}]::{})", values_.size(), type);
  }

  Terms Add(const Position& position, std::string_view type) {
    Terms terms;
    for (const std::string& value : position) terms.push_back(Add(value, type));
    return terms;
  }

  [[nodiscard]] Param ToColumn() const { return Column(values_); }

 private:
  std::vector<std::string> values_;
};

// Whether `columns` lie past `values`.
std::string Past(const Scan& scan, std::span<const std::string_view> columns, const Terms& values,
                 bool inclusive = false) {
  return fmt::format("({}) {}{} ({})", fmt::join(columns, ", "), scan.falling ? '<' : '>',
                     inclusive ? "=" : "", fmt::join(values, ", "));
}

std::string ScanText(const Scan& scan, ScanValues& values) {
  const std::vector<std::string_view>& indexed = scan.index.columns;
  std::vector<std::string_view> sorted = scan.order;
  Terms start = values.Add(scan.after, scan.order_type);
  Terms range = {std::string(scan.index.condition)};
  Terms matches = {"true"};
  bool inclusive = false;
  for (const auto& [column, value] : scan.filters) {
    if (value.empty()) continue;
    const std::string term = values.Add(value);
    if (!indexed.empty() && column == indexed.back()) {
      // As a range and not an equality, so that only this index has the wanted order.
      if (const auto again = std::ranges::find(sorted, column); again != sorted.end()) {
        // It is the group in an order by name and group, which then goes by name alone.
        start.erase(start.begin() + (again - sorted.begin()));
        sorted.erase(again);
        inclusive = scan.after.back() < value;
      }
      sorted.insert(sorted.begin(), column);
      start.insert(start.begin(), term);
      range.push_back(fmt::format("{} {} {}", column, scan.falling ? ">=" : "<=", term));
    } else {
      (std::ranges::count(indexed, column) > 0 ? range : matches)
          .push_back(fmt::format("{} = {}", column, term));
    }
  }
  range.push_back(Past(scan, sorted, start, inclusive));
  if (scan.index.by_era) {
    range.push_back(fmt::format(kInEras, values.Add(scan.until.at(0), scan.order_type),
                                values.Add(scan.after.at(0), scan.order_type)));
    sorted.insert(sorted.begin(), "era");
  }
  const std::string_view direction = scan.falling ? " DESC" : "";
  const std::string beyond = scan.until.empty()
                                 ? "false"
                                 : Past(scan, std::span(scan.order).first(scan.until.size()),
                                        values.Add(scan.until, scan.order_type));
  return fmt::format(
      kScan, fmt::arg("table", scan.table),
      fmt::arg("order", fmt::to_string(fmt::join(scan.order, ", "))), fmt::arg("beyond", beyond),
      fmt::arg("matches", fmt::to_string(fmt::join(matches, " AND "))),
      fmt::arg("range", fmt::to_string(fmt::join(range, " AND "))),
      fmt::arg("sorting",
               fmt::format("{}{}", fmt::join(sorted, fmt::format("{}, ", direction)), direction)));
}

void ScanFurther(Namespace& db, const Scan& scan, int64_t limit, int64_t most_rows,
                 ScanResult& found) {
  ScanValues values;
  const std::string sql = ScanText(scan, values);
  const Rows rows = db.ReadFiltered(sql.c_str(), values.ToColumn(), limit, most_rows);
  found.stopped_at.reset();
  for (size_t i = 0; i < rows.size(); ++i) {
    Row row = rows[i];
    const RowId id = row.Id();
    if (row.Bool()) break;
    const bool matches = row.Bool();
    const bool last = row.Bool();
    Position position(scan.order.size());
    for (std::string& value : position) value = row.Text();
    if (last) found.stopped_at = position;
    if (!matches) continue;
    found.rows.push_back(id);
    found.positions.push_back(std::move(position));
  }
}

}  // namespace

// Rows that lie scattered or are not cached take many times longer. So each stride is sized by the
// pace of the last, to end within the page's time.
ScanResult RunScan(Namespace& db, const Scan& scan, int limit, int64_t most_rows) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kTimePerPage(10);
  constexpr int kLeastStride = 250;
  constexpr int kGrowth = 4;
  const Clock::time_point deadline = Clock::now() + kTimePerPage;
  Scan rest = scan;
  ScanResult found;
  for (int64_t stride = most_rows == kAllRows ? kAllRows : std::max(kLeastStride, limit);;) {
    const Clock::time_point began = Clock::now();
    ScanFurther(db, rest, limit - std::ssize(found.rows), stride, found);
    if (!found.stopped_at || std::ssize(found.rows) == limit) return found;
    const Clock::time_point now = Clock::now();
    most_rows -= stride;
    stride = std::min({stride * kGrowth, most_rows, stride * (deadline - now) / (now - began)});
    if (stride < kLeastStride) return found;
    rest.after = *found.stopped_at;
  }
}

}  // namespace detent::store
