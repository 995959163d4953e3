#include "server/turn/membership.h"

#include <fmt/format.h>

#include <random>
#include <utility>

#include "server/turn/endings.h"
#include "server/turn/new_fire.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using store::FireRow;

// From the system's source of secrets.
std::string RandomHex(int words) {
  thread_local std::random_device random("/dev/urandom");
  std::string text;
  for (int i = 0; i < words; ++i) text += fmt::format("{:08x}", random());
  return text;
}

// A token is the secret, a dot and the worker's id.
store::Claim Register(Turn& turn, const Worker& worker, v1::WorkResponse& response) {
  const v1::Hello& hello = worker.hello;
  const std::string& token = hello.resume_token();
  const size_t dot = token.find('.');
  store::Registration registration{.worker_id = token.substr(dot + 1),
                                   .secret = token.substr(0, dot),
                                   .handlers = {hello.handlers().begin(), hello.handlers().end()},
                                   .slots = hello.slots(),
                                   .lease = FromProto(hello.lease()),
                                   .exclusive_lease = FromProto(hello.exclusive_lease()),
                                   .caller = worker.author.name};
  std::optional<int64_t> epoch;
  if (!token.empty()) epoch = store::ResumeWorker(turn.db, registration, turn.node.id);
  if (!epoch) {
    registration.worker_id = (hello.name().empty() ? "worker" : hello.name()) + "-" + RandomHex(2);
    registration.secret = RandomHex(4);
    store::InsertWorker(turn.db, registration, turn.node.id);
    turn.audit.RecordRegistration(worker.author, registration.worker_id);
  }
  if (hello.resumable()) {
    v1::Welcome& welcome = *response.mutable_welcome();
    welcome.set_worker_id(registration.worker_id);
    welcome.set_resume_token(registration.secret + "." + registration.worker_id);
    welcome.set_epoch(epoch.value_or(1));
    *welcome.mutable_lease() = hello.lease();
    *welcome.mutable_exclusive_lease() = hello.exclusive_lease();
  }
  return {.ns = turn.db.name(), .worker_id = registration.worker_id, .epoch = epoch.value_or(1)};
}

void Square(Turn& turn, const v1::Hello& hello, std::span<FireRow> owned, Delivery& delivery) {
  absl::flat_hash_set<store::AttemptKey> listed;
  for (const v1::AttemptId& id : hello.held()) {
    if (const auto key = store::AttemptKey::Of(id)) listed.insert(*key);
  }
  std::vector<FireRow*> unseen;
  std::vector<FireRow> stopped;
  for (FireRow& fire : owned) {
    const bool is_listed = listed.erase(fire.key) > 0;
    if (fire.stage == store::Stage::kStopping && !is_listed) {
      stopped.push_back(fire);
      continue;
    }
    if (fire.stage == store::Stage::kStopping) AddStop(delivery.response, fire.key, fire.reason);
    if (!is_listed) unseen.push_back(&fire);
    delivery.taken.emplace_back(fire.key, HeldFor(fire));
  }
  store::LoadInputs(turn.db, unseen);
  for (const FireRow* fire : unseen) {
    *delivery.response.add_fires() = MessageFor(*fire, ReadInput(*fire));
  }
  ConfirmStops(turn, stopped);
  for (const store::AttemptKey& key : listed) {
    AddStop(delivery.response, key, "the attempt has ended or passed to another worker");
    delivery.taken.emplace_back(key, Held());
  }
}

absl::flat_hash_map<std::string, std::vector<FireRow>> FiresByWorker(
    Turn& turn, std::span<const std::string> ids) {
  absl::flat_hash_map<std::string, std::vector<FireRow>> fires;
  for (FireRow& fire : store::LoadFires(turn.db, store::FindFiresOfWorkers(turn.db, ids))) {
    fires[fire.worker_id].push_back(std::move(fire));
  }
  return fires;
}

void Recover(Turn& turn, const std::vector<store::LapsedWorker>& lapsed,
             const std::string& reason) {
  std::vector<std::string> ids;
  ids.reserve(lapsed.size());
  for (const store::LapsedWorker& worker : lapsed) ids.push_back(worker.worker_id);
  auto fires = FiresByWorker(turn, ids);
  std::vector<FireRow> lost;
  std::vector<std::string> done;
  for (const auto& [id, exclusive_over] : lapsed) {
    size_t kept = 0;
    for (FireRow& fire : fires[id]) {
      if (fire.exclusive && !exclusive_over) {
        ++kept;
      } else {
        lost.push_back(std::move(fire));
      }
    }
    if (kept == 0) done.push_back(id);
    if (fires[id].empty()) continue;
    turn.warnings.push_back(fmt::format(
        "worker {} is gone; {} of its fires were taken back, and {} wait for its exclusive lease",
        id, fires[id].size() - kept, kept));
  }
  LoseAttempts(turn, std::move(lost), reason);
  store::DeleteWorkers(turn.db, done);
}

}  // namespace

void Admit(Turn& turn, std::span<const WorkerPtr> joining, Deliveries& deliveries) {
  std::vector<store::Claim> claims;
  std::vector<std::string> resumed;
  for (const WorkerPtr& worker : joining) {
    claims.push_back(Register(turn, *worker, deliveries[worker.get()].response));
    if (claims.back().epoch > 1) resumed.push_back(claims.back().worker_id);
  }
  auto fires = FiresByWorker(turn, resumed);
  // Last first: of two streams that resume one registration, the later holds the claim.
  for (size_t i = joining.size(); i-- > 0;) {
    Delivery& delivery = deliveries[joining[i].get()];
    delivery.claim = claims[i];
    std::vector<FireRow> owned = std::exchange(fires[claims[i].worker_id], {});
    Square(turn, joining[i]->hello, owned, delivery);
  }
}

void Dismiss(Turn& turn, std::span<const WorkerPtr> leaving, const Deliveries& deliveries) {
  std::vector<store::Claim> claims;
  for (const WorkerPtr& worker : leaving) {
    const auto delivery = deliveries.find(worker.get());
    const size_t freed = delivery == deliveries.end() ? 0 : delivery->second.freed.size();
    const bool may_return = worker->hello.resumable() && worker->held.size() > freed;
    if (worker->claim && !may_return) claims.push_back(*worker->claim);
  }
  Recover(turn, store::GiveUpClaims(turn.db, claims), "its worker's stream ended");
}

void ExpireWorkers(Turn& turn, absl::Time as_of) {
  Recover(turn, store::ExpireLeases(turn.db, as_of), "its worker's lease ran out");
}

}  // namespace detent::server
