#include "store/similar_names.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "store/schedule/text.h"

namespace detent::store {
namespace {

constexpr int kNeighbours = 100;

// $3 is $2 in lower case, which may sort far from it.
constexpr char kNeighbouringJobs[] = R"sql(
  SELECT near.* FROM (SELECT $2::text UNION SELECT $3::text) AS u (name), LATERAL (
    (SELECT job_name, job_group FROM qrtz_job_details WHERE sched_name = $1 AND job_name >= u.name
      ORDER BY job_name LIMIT $4::bigint)
    UNION ALL
    (SELECT job_name, job_group FROM qrtz_job_details WHERE sched_name = $1 AND job_name < u.name
      ORDER BY job_name DESC LIMIT $4::bigint)) near)sql";

constexpr char kNeighbouringTriggers[] = R"sql(
  SELECT near.* FROM (SELECT $2::text UNION SELECT $3::text) AS u (name), LATERAL (
    (SELECT trigger_name, trigger_group FROM qrtz_triggers
      WHERE sched_name = $1 AND trigger_name >= u.name ORDER BY trigger_name LIMIT $4::bigint)
    UNION ALL
    (SELECT trigger_name, trigger_group FROM qrtz_triggers
      WHERE sched_name = $1 AND trigger_name < u.name
      ORDER BY trigger_name DESC LIMIT $4::bigint)) near)sql";

std::string DigitsIn(std::string name) {
  std::erase_if(name, [](char letter) { return !absl::ascii_isdigit(letter); });
  return name;
}

std::optional<Key> Closest(Namespace& db, const char* sql, const Key& key) {
  const std::string wanted = absl::AsciiStrToLower(key.name);
  const std::string digits = DigitsIn(wanted);
  // A short name is a few letters away from many others.
  const size_t allowed = std::min<size_t>(2, wanted.size() / 3);
  std::pair best(allowed + 1, false);
  std::optional<Key> closest;
  for (Key& other : db.Read(sql, key.name, wanted, kNeighbours).Map(ReadKey)) {
    const size_t longer = std::max(other.name.size(), wanted.size());
    // `invoice-41` is another thing than `invoice-42`, not a spelling of it.
    if (other == key || longer - std::min(other.name.size(), wanted.size()) > allowed ||
        DigitsIn(other.name) != digits) {
      continue;
    }
    const std::pair distance(schedule::EditDistance(wanted, absl::AsciiStrToLower(other.name)),
                             other.group != key.group);
    if (distance < best) {
      best = distance;
      closest = std::move(other);
    }
  }
  return closest;
}

}  // namespace

std::optional<Key> FindSimilarJob(Namespace& db, const Key& key) {
  return Closest(db, kNeighbouringJobs, key);
}

std::optional<Key> FindSimilarTrigger(Namespace& db, const Key& key) {
  return Closest(db, kNeighbouringTriggers, key);
}

}  // namespace detent::store
