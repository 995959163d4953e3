// Filtered lists whose cost is bounded, whatever the filters and the statistics.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

// How many rows one page looks at.
inline constexpr int64_t kRowsPerPage = 10'000;
inline constexpr int64_t kAllRows = INT64_MAX;

template <typename Item, typename Place = Key>
struct Page {
  std::vector<Item> items;
  // Set if the page is short because it has looked at enough rows. The list goes on after this.
  std::optional<Place> stopped_at;
};

// Values of a scan's `order` columns.
using Position = std::vector<std::string>;

// A walk along one index. Only `filters`' values and the positions may come from users.
struct Scan {
  struct Filter {
    std::string_view column;
    // Empty matches everything.
    std::string value;
  };
  // Its columns are the namespace, `columns` and `order`. The default is the primary key.
  struct Index {
    // Each needs a filter.
    std::vector<std::string_view> columns;
    std::string_view condition = "true";
    // The history's era comes before them all. The walk is then back in time, and has an `until`.
    bool by_era = false;
  };

  std::string_view table;
  std::vector<Filter> filters;
  Index index;
  std::vector<std::string_view> order;
  std::string_view order_type = "text";
  bool falling = false;
  Position after;
  // The walk ends after this, which may leave out the last columns or all of them.
  Position until;
};

struct ScanResult {
  std::vector<RowId> rows;
  std::vector<Position> positions;
  std::optional<Position> stopped_at;
};

// Finds up to `limit` matches among the next `most_rows` rows of the index.
ScanResult RunScan(Namespace& db, const Scan& scan, int limit, int64_t most_rows);

// Most rows are in the default group, so the indexes by group leave it out.
inline bool IsIndexedGroup(const std::string& group) {
  return !group.empty() && group != kDefaultGroup;
}

inline std::optional<Key> KeyAt(const std::optional<Position>& position) {
  if (!position) return std::nullopt;
  return Key{position->at(0), position->at(1)};
}

}  // namespace detent::store
