// The only user of libpqxx.
#include "store/connection.h"

#include <fmt/format.h>

#include <array>
#include <optional>
#include <pqxx/pqxx>
#include <utility>

#include "store/pipeline.h"

namespace detent::store {
namespace {

using Kind = DatabaseError::Kind;

// By Connection::Access.
constexpr std::array kBegin = {"BEGIN ISOLATION LEVEL READ COMMITTED",
                               "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                               "BEGIN ISOLATION LEVEL REPEATABLE READ"};

// {0} says whether the settings end with the transaction, as they must behind a pooler.
//
// Every statement here is written for an index. The tables swing between empty and large faster
// than their statistics follow, so the planner is left no other choice.
constexpr char kSettings[] = R"sql(
  SELECT set_config('application_name', '{1}', {0}),
         set_config('bytea_output', 'hex', {0}),
         set_config('client_min_messages', 'error', {0}),
         set_config('enable_bitmapscan', 'off', {0}),
         set_config('enable_hashjoin', 'off', {0}),
         set_config('enable_memoize', 'off', {0}),
         set_config('enable_mergejoin', 'off', {0}),
         set_config('enable_seqscan', 'off', {0}),
         set_config('enable_sort', 'off', {0}),
         set_config('idle_in_transaction_session_timeout', '20s', {0}),
         set_config('jit', 'off', {0}),
         set_config('lock_timeout', '900ms', {0}),
         set_config('max_parallel_workers_per_gather', '0', {0}),
         set_config('statement_timeout', '{2}ms', {0}),
         set_config('synchronous_commit',
                    replace(current_setting('synchronous_commit'), 'off', 'on'), {0}))sql";

std::string Settings(bool local, std::chrono::milliseconds patience) {
  // The server gives up just after we do, so that abandoned work does not pile up.
  return fmt::format(kSettings, local, kApplicationName, patience.count() + 1000);
}

// A connection that shows its libpq handle. How to get at that depends on the version of libpqxx.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#if PQXX_VERSION_MAJOR < 7
class Session : public pqxx::connection_base {
 public:
  explicit Session(const std::string& options) : connection_base(dialer_), dialer_(options) {
    init();
    // Otherwise it reconnects silently and runs the statement outside its dead transaction.
    inhibit_reactivation(true);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { close(); }

  pqxx::connection_base& get() { return *this; }
  [[nodiscard]] pg_conn* handle() const { return dialer_.made; }

 private:
  struct Dialer : pqxx::connect_direct {
    using connect_direct::connect_direct;
    handle do_startconnect(handle old) override {
      return made = connect_direct::do_startconnect(old);
    }
    handle made = nullptr;
  };
  Dialer dialer_;
};
#else
class Session {
 public:
  explicit Session(const std::string& options)
      : handle_(static_cast<pg_conn*>(pqxx::connection(options).release_raw_connection())),
        connection_(pqxx::connection::seize_raw_connection(handle_)) {}

  pqxx::connection& get() { return connection_; }
  [[nodiscard]] pg_conn* handle() const { return handle_; }

 private:
  pg_conn* handle_;
  pqxx::connection connection_;
};
#endif

class Inbox : public pqxx::notification_receiver {
 public:
  using notification_receiver::notification_receiver;
  void operator()(const std::string& payload, int /*sender*/) override {
    payloads_.push_back(payload);
  }
  std::vector<std::string> Take() { return std::exchange(payloads_, {}); }

 private:
  std::vector<std::string> payloads_;
};

}  // namespace

struct Connection::Link {
  Link(Database& database, Database::Hosts hosts)
      : session(database.ConnectionString(hosts)),
        quiet(session.get()),
        pipeline(session.handle()),
        watch(database.StartWatching(session.get().sock())) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  // The inbox says goodbye to the server, which may not be answering.
  ~Link() { watch->deadline = Database::Clock::now(); }

  Session session;
  pqxx::quiet_errorhandler quiet;
  Pipeline pipeline;
  std::shared_ptr<Database::Watch> watch;
  std::optional<Inbox> inbox;
};

Connection::Connection(Database& database, std::chrono::milliseconds patience,
                       Database::Hosts hosts)
    : database_(database), patience_(patience), hosts_(hosts) {}

Connection::~Connection() = default;

// Runs `action` under the watchdog, and drops the connection if that leaves it unusable.
template <typename Action>
void Connection::Guarded(Action action) {
  if (!link_) throw DatabaseError(Kind::kUnreachable, "the connection was lost");
  const auto deadline = Database::Clock::now() + patience_;
  link_->watch->deadline = deadline;
  std::optional<DatabaseError> failure;
  try {
    action(*link_);
  } catch (const DatabaseError& error) {
    failure = error;
  } catch (const pqxx::sql_error& error) {
    failure = ErrorFor(link_->session.get().is_open() ? error.sqlstate() : "", error.what());
  } catch (const std::exception& error) {
    failure = ErrorFor("", error.what());
  }
  link_->watch->deadline = Database::Clock::time_point::max();
  if (!failure) return;
  if (failure->lost_connection()) {
    link_.reset();
    if (Database::Clock::now() >= deadline) {
      throw DatabaseError(Kind::kTimedOut, fmt::format("no answer in {} ms", patience_.count()));
    }
  }
  throw DatabaseError(*failure);
}

void Connection::Connect() {
  if (link_ && !link_->watch->cut) return;
  link_.reset();
  try {
    link_ = std::make_unique<Link>(database_, hosts_);
  } catch (const std::exception& error) {
    throw ErrorFor("", error.what());
  }
  try {
    // A pooler makes up the process id that it announces.
    Guarded([this](Link& link) {
      const pqxx::result real =
          pqxx::nontransaction(link.session.get()).exec("SELECT pg_backend_pid()");
      pooled_ = real[0][0].as<int>() != link.session.get().backendpid();
    });
    if (!pooled_)
      RunScript(Settings(false, patience_) + "; SET plan_cache_mode = force_generic_plan");
  } catch (const DatabaseError&) {
    link_.reset();
    throw;
  }
}

void Connection::Begin(Access access) {
  Connect();
  Guarded([&](Link& link) {
    link.pipeline.Send({kBegin.at(static_cast<size_t>(access))});
    if (pooled_) link.pipeline.Send({Settings(true, patience_).c_str()});
  });
}

void Connection::PreferThisHost() {
  if (link_) database_.Prefer(link_->session.get().hostname(), link_->session.get().port());
}

void Connection::Commit() {
  Guarded([](Link& link) {
    // The server would not stop at a wrong count.
    link.pipeline.AwaitCounts();
    link.pipeline.Send({.sql = "COMMIT", .affects = 0});
    link.pipeline.Finish();
  });
}

void Connection::Rollback() noexcept {
  if (!link_) return;
  try {
    Guarded([](Link& link) {
      link.pipeline.Discard();
      link.pipeline.Send({"ROLLBACK"});
      link.pipeline.Finish();
    });
  } catch (const std::exception&) {
    link_.reset();
  }
}

void Connection::RunScript(const std::string& sql) {
  Guarded([&](Link& link) {
    link.pipeline.Finish();
    pqxx::nontransaction(link.session.get()).exec(sql);
  });
}

Later<Rows> Connection::Send(const char* sql, const std::vector<Param>& params, Plan plan,
                             std::optional<size_t> affects) {
  // Behind a pooler, the next transaction may land on a backend that lacks a prepared statement.
  const bool prepared = plan == Plan::kOnce && !pooled_;
  const bool replans = plan == Plan::kEachTime && !pooled_;
  std::shared_ptr<Pipeline::Reply> reply;
  Guarded([&](Link& link) {
    if (replans) link.pipeline.Send({"SET LOCAL plan_cache_mode = auto"});
    reply = link.pipeline.Send({.sql = sql, .prepared = prepared, .affects = affects}, params);
    if (replans) link.pipeline.Send({"SET LOCAL plan_cache_mode = force_generic_plan"});
  });
  return [this, reply] {
    Guarded([&](Link& link) { link.pipeline.Await(*reply); });
    return std::move(*reply).value();
  };
}

std::vector<std::string> Connection::AwaitNotifications(const std::string& channel,
                                                        std::chrono::milliseconds timeout) {
  Connect();
  std::vector<std::string> payloads;
  Guarded([&](Link& link) {
    // LISTEN would stay behind on one of the pooler's backends.
    if (!link.inbox && !pooled_) link.inbox.emplace(link.session.get(), channel);
    link.session.get().await_notification(timeout.count() / 1000, timeout.count() % 1000 * 1000);
    if (link.inbox) payloads = link.inbox->Take();
  });
  return payloads;
}
#pragma GCC diagnostic pop

}  // namespace detent::store

#ifdef __SANITIZE_ADDRESS__
// libpqxx 6.4 leaks the 2 KB error result of a statement whose connection broke.
extern "C" const char* __lsan_default_suppressions() { return "leak:PQmakeEmptyPGresult\n"; }
#endif
