#include "server/node/readers.h"

#include <utility>

namespace detent::server {
namespace {

constexpr int kReaderThreads = 3;

}  // namespace

Readers::Readers(Engine& engine, store::Database& database)
    : engine_(engine), connections_(database) {
  for (int i = 0; i < kReaderThreads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) {
      std::unique_lock lock(mutex_);
      while (submitted_.wait(lock, stop, [this] { return !queries_.empty(); })) {
        const Query query = std::move(queries_.front());
        queries_.pop_front();
        lock.unlock();
        query.reply(Read(query));
        lock.lock();
      }
    });
  }
}

void Readers::Submit(Query query) {
  if (const absl::Status readiness = engine_.Readiness(); !readiness.ok()) {
    query.reply(readiness);
    return;
  }
  const std::scoped_lock lock(mutex_);
  queries_.push_back(std::move(query));
  submitted_.notify_one();
}

Answer Readers::Read(const Query& query) {
  // A connection that broke while it was idle gets a second try.
  for (bool last_try = false;; last_try = true) {
    if (absl::Status readiness = engine_.Readiness(); !readiness.ok()) return readiness;
    if (Clock::now() > query.deadline) {
      return absl::ResourceExhaustedError("the node has too many queries waiting; try again later");
    }
    try {
      const auto connection = connections_.Borrow();
      store::Transaction transaction(*connection, store::Connection::Access::kReadSnapshot);
      store::Namespace db(transaction, query.ns);
      return query.read(db);
    } catch (const store::DatabaseError& error) {
      if (last_try || error.kind() != store::DatabaseError::Kind::kUnreachable)
        return error.ToStatus();
    } catch (const std::exception& error) {
      return absl::InternalError(error.what());
    }
  }
}

}  // namespace detent::server
