#include "store/survey.h"

#include <algorithm>

#include "store/lock.h"

namespace detent::store {
namespace {

constexpr int kMostHandlersSurveyed = 100'000;

constexpr char kSurveyedNamespaces[] = "SELECT sched_name FROM qrtz_namespaces";

constexpr char kCountErrors[] = R"sql(
  SELECT sched_name, errors.count FROM qrtz_namespaces n, LATERAL (
    SELECT count(*) FROM (SELECT FROM qrtz_triggers
                           WHERE sched_name = n.sched_name AND trigger_state = 'ERROR'
                           ORDER BY trigger_name LIMIT 100) t) errors
   WHERE errors.count > 0 ORDER BY sched_name)sql";

}  // namespace

Survey TakeSurvey(Transaction& transaction) {
  Survey survey{.now = ReadClock(transaction)};
  const std::vector<std::string> namespaces = transaction.Run(kSurveyedNamespaces).Map(&Row::Text);
  survey.overdue = ListHandlerQueues(transaction, namespaces, kMostHandlersSurveyed);
  survey.extent = namespaces.size() + survey.overdue.size();
  std::erase_if(survey.overdue, [&](const HandlerQueue& queue) { return queue.due > survey.now; });
  std::ranges::sort(survey.overdue, {}, &HandlerQueue::due);
  survey.errors = transaction.Run(kCountErrors).Map([](Row& row) {
    return ErrorCount{.ns = row.Text(), .triggers = row.Int32()};
  });
  return survey;
}

}  // namespace detent::store
