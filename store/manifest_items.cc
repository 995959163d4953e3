#include "store/manifest_items.h"

#include <fmt/format.h>

#include <cstddef>
#include <iterator>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "store/enum_text.h"

namespace detent::store {
namespace {

constexpr char kLoadItems[] = R"sql(
  SELECT kind, item_name, item_group, created, definition_hash, triggers
    FROM qrtz_manifest_items WHERE sched_name = $1 AND manifest_set = $2
   ORDER BY kind, item_name, item_group)sql";

constexpr char kSaveItems[] = R"sql(
  INSERT INTO qrtz_manifest_items (sched_name, manifest_set, kind, item_name, item_group, created,
      definition_hash, triggers)
  SELECT $1::text, $2::text, *
    FROM unnest($3::text[], $4::text[], $5::text[], $6::bool[], $7::bigint[], $8::text[])
  ON CONFLICT (sched_name, manifest_set, kind, item_name, item_group) DO UPDATE
     SET (created, definition_hash, triggers)
       = (excluded.created, excluded.definition_hash, excluded.triggers))sql";

constexpr char kDeleteItems[] = R"sql(
  DELETE FROM qrtz_manifest_items WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM qrtz_manifest_items
             WHERE sched_name = $1 AND manifest_set = $2 AND kind = u.kind AND item_name = u.name
               AND item_group = u.grp)
      FROM unnest($3::text[], $4::text[], $5::text[]) AS u (kind, name, grp))))sql";

// There are few sets, so stepping from one to the next spares every Apply a second index.
constexpr char kFindOtherSets[] = R"sql(
  WITH RECURSIVE sets (name) AS (
    SELECT ''::text COLLATE "C"
    UNION ALL
    SELECT following.* FROM sets, LATERAL (
      SELECT manifest_set FROM qrtz_manifest_items WHERE sched_name = $1 AND manifest_set > name
       ORDER BY manifest_set LIMIT 1) following)
  SELECT (SELECT sets.name FROM sets, LATERAL (
            SELECT FROM qrtz_manifest_items
             WHERE sched_name = $1 AND manifest_set = sets.name AND kind = u.kind
               AND item_name = u.name AND item_group = u.grp LIMIT 1) listed
           WHERE sets.name NOT IN ('', $2) LIMIT 1)
    FROM unnest($3::text[], $4::text[], $5::text[]) AS u (kind, name, grp))sql";

constexpr char kFindListenersUsing[] = R"sql(
  SELECT l.* FROM unnest($2::text[], $3::text[]) AS u (name, grp)
    LEFT JOIN LATERAL (
         SELECT listener_name, listener_group FROM qrtz_job_listeners
          WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
         UNION ALL
         SELECT listener_name, listener_group FROM qrtz_job_listeners
          WHERE sched_name = $1 AND target_job_name = u.name AND target_job_group = u.grp
          LIMIT 1) l ON true)sql";

constexpr char kDeletePrunedJobs[] = R"sql(
  DELETE FROM qrtz_job_details WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM qrtz_job_details
             WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp)
      FROM unnest($2::text[], $3::text[]) AS u (name, grp))))sql";

std::string EncodeListed(const ManifestItem& item) {
  std::string text;
  for (const ListedTrigger& trigger : item.triggers) {
    fmt::format_to(std::back_inserter(text), "{} {} {} {} ", trigger.name_hash, trigger.listed_hash,
                   trigger.stored_hash, absl::ToUnixMillis(trigger.since));
  }
  return text;
}

std::vector<ListedTrigger> DecodeListed(const std::string& text) {
  std::vector<int64_t> numbers;
  for (const auto word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &numbers.emplace_back())) return {};
  }
  std::vector<ListedTrigger> triggers;
  for (size_t i = 0; i + 3 < numbers.size(); i += 4) {
    triggers.push_back(
        {numbers[i], numbers[i + 1], numbers[i + 2], absl::FromUnixMillis(numbers[i + 3])});
  }
  return triggers;
}

// Calls `run` with the columns from kind to item_group.
template <typename Range, typename KeyOf, typename Run>
auto WithItemKeys(const Range& rows, KeyOf key_of, Run run) {
  return run(Column(rows, [&](auto& row) { return EnumText(std::invoke(key_of, row).first); }),
             Column(rows, [&](auto& row) { return std::invoke(key_of, row).second.name; }),
             Column(rows, [&](auto& row) { return std::invoke(key_of, row).second.group; }));
}

}  // namespace

std::vector<ManifestItem> LoadManifestItems(Namespace& db, const std::string& set) {
  return db.Read(kLoadItems, set).Map([](Row& row) {
    return ManifestItem{.key = {EnumFromText<v1::ItemKind>(row.View()), ReadKey(row)},
                        .created = row.Bool(),
                        .definition_hash = row.Int(),
                        .triggers = DecodeListed(row.Text())};
  });
}

void SaveManifestItems(Namespace& db, const std::string& set, std::span<const ManifestItem> items) {
  if (items.empty()) return;
  WithItemKeys(items, &ManifestItem::key, [&](auto... key) {
    db.Write(kSaveItems, set, std::move(key)..., Column(items, &ManifestItem::created),
             Column(items, &ManifestItem::definition_hash), Column(items, EncodeListed));
  });
}

void DeleteManifestItems(Namespace& db, const std::string& set, std::span<const ItemKey> keys) {
  if (keys.empty()) return;
  WithItemKeys(keys, std::identity(),
               [&](auto... key) { db.Write(kDeleteItems, set, std::move(key)...); });
}

std::vector<std::string> FindOtherSets(Namespace& db, const std::string& set,
                                       std::span<const ItemKey> keys) {
  if (keys.empty()) return {};
  return WithItemKeys(keys, std::identity(), [&](auto... key) {
    return db.Read(kFindOtherSets, set, std::move(key)...).Map(&Row::Text);
  });
}

std::vector<Key> FindListenersUsing(Namespace& db, std::span<const Key> jobs) {
  if (jobs.empty()) return {};
  return db.Read(kFindListenersUsing, Column(jobs, &Key::name), Column(jobs, &Key::group))
      .Map(ReadKey);
}

void DeletePrunedJobs(Namespace& db, std::span<const Key> jobs) {
  if (jobs.empty()) return;
  db.Write(kDeletePrunedJobs, Column(jobs, &Key::name), Column(jobs, &Key::group));
}

}  // namespace detent::store
