// The only user of libpqxx.
#include "store/connection.h"

#include <fmt/format.h>

#include <optional>
#include <pqxx/pqxx>
#include <unordered_map>
#include <utility>

namespace detent::store {
namespace {

using Kind = DatabaseError::Kind;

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

Kind Classify(std::string_view state) {
  if (state == "55P03") return Kind::kBusy;
  if (state.starts_with("22") || state == "54000") return Kind::kBadValue;
  const bool server_unusable = state.empty() || state == "25006" || state.starts_with("08") ||
                               state.starts_with("53") || state.starts_with("57") ||
                               state.starts_with("58");
  return server_unusable ? Kind::kUnreachable : Kind::kFault;
}

// Later lines quote the statement and users' values.
std::string FirstLine(const std::exception& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(0, text.find('\n')));
}

Rows ToRows(const pqxx::result& result) {
  auto storage = std::make_shared<const pqxx::result>(result);
  const auto columns = storage->columns();
  std::vector<std::string_view> fields;
  fields.reserve(static_cast<size_t>(storage->size()) * columns);
  for (const auto& row : *storage) {
    for (decltype(storage->columns()) column = 0; column < columns; ++column) {
      const auto field = row[column];
      fields.push_back(field.is_null() ? std::string_view()
                                       : std::string_view(field.c_str(), field.size()));
    }
  }
  const auto affected = static_cast<size_t>(storage->affected_rows());
  return {std::move(storage), std::move(fields), static_cast<size_t>(columns), affected};
}

// The three things that differ between the versions of libpqxx.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#if PQXX_VERSION_MAJOR < 7
// Otherwise it reconnects silently and runs the statement outside its dead transaction.
void ForbidReconnecting(pqxx::connection& connection) { connection.inhibit_reactivation(true); }

template <typename Execute>
pqxx::result WithParams(const std::vector<Param>& params, Execute execute) {
  std::vector<pqxx::binarystring> values;
  values.reserve(params.size());
  for (const Param& param : params) values.emplace_back(param.bytes.data(), param.bytes.size());
  return execute(pqxx::prepare::make_dynamic_params(values));
}
#else
void ForbidReconnecting(pqxx::connection&) {}

template <typename Execute>
pqxx::result WithParams(const std::vector<Param>& params, Execute execute) {
  pqxx::params values;
  for (const Param& param : params) values.append(pqxx::binary_cast(param.bytes));
  return execute(values);
}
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
#pragma GCC diagnostic pop

}  // namespace

struct Connection::Link {
  Link(Database& database, Database::Hosts hosts)
      : connection(database.ConnectionString(hosts)),
        quiet(connection),
        watch(database.StartWatching(connection.sock())) {
    ForbidReconnecting(connection);
  }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  // The inbox says goodbye to the server, which may not be answering.
  ~Link() { watch->deadline = Database::Clock::now(); }

  pqxx::connection connection;
  pqxx::quiet_errorhandler quiet;
  std::shared_ptr<Database::Watch> watch;
  std::unordered_map<const char*, std::string> prepared;
  std::optional<Inbox> inbox;
};

Connection::Connection(Database& database, std::chrono::milliseconds patience,
                       Database::Hosts hosts)
    : database_(database), patience_(patience), hosts_(hosts) {}

Connection::~Connection() = default;

// Runs `action` under the watchdog and turns what libpqxx throws into DatabaseError.
template <typename Action>
auto Connection::Guarded(Action action) {
  if (!link_) throw DatabaseError(Kind::kUnreachable, "the connection was lost");
  const auto deadline = Database::Clock::now() + patience_;
  link_->watch->deadline = deadline;
  Kind kind = Kind::kUnreachable;
  std::string message;
  try {
    auto result = action(link_->connection);
    link_->watch->deadline = Database::Clock::time_point::max();
    return result;
  } catch (const pqxx::deadlock_detected& error) {
    kind = Kind::kBusy;
    message = FirstLine(error);
  } catch (const pqxx::sql_error& error) {
    if (link_->connection.is_open()) kind = Classify(error.sqlstate());
    message = FirstLine(error);
  } catch (const std::exception& error) {
    message = FirstLine(error);
  }
  link_->watch->deadline = Database::Clock::time_point::max();
  if (kind == Kind::kUnreachable) {
    link_.reset();
    if (Database::Clock::now() >= deadline) {
      throw DatabaseError(Kind::kTimedOut, fmt::format("no answer in {} ms", patience_.count()));
    }
  }
  throw DatabaseError(kind, message);
}

void Connection::Connect() {
  if (link_ && !link_->watch->cut) return;
  link_.reset();
  try {
    link_ = std::make_unique<Link>(database_, hosts_);
  } catch (const std::exception& error) {
    throw DatabaseError(Kind::kUnreachable, FirstLine(error));
  }
  try {
    // A pooler makes up the process id that it announces.
    pooled_ = Guarded([](pqxx::connection& connection) {
      const Rows real = ToRows(pqxx::nontransaction(connection).exec("SELECT pg_backend_pid()"));
      return real[0].Int() != connection.backendpid();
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
  std::string script = access == Access::kWrite ? "BEGIN ISOLATION LEVEL READ COMMITTED"
                                                : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
  if (pooled_) script += ";" + Settings(true, patience_);
  RunScript(script);
}

void Connection::PreferThisHost() {
  if (link_) database_.Prefer(link_->connection.hostname(), link_->connection.port());
}

void Connection::Commit() { RunScript("COMMIT"); }

void Connection::Rollback() noexcept {
  try {
    if (link_) RunScript("ROLLBACK");
  } catch (const std::exception&) {
    link_.reset();
  }
}

void Connection::RunScript(const std::string& sql) {
  Guarded([&](pqxx::connection& connection) { return pqxx::nontransaction(connection).exec(sql); });
}

Rows Connection::Run(const char* sql, const std::vector<Param>& params, Plan plan) {
  if (plan == Plan::kEachTime && !pooled_) RunScript("SET LOCAL plan_cache_mode = auto");
  return ToRows(Guarded([&](pqxx::connection& connection) {
    // Behind a pooler, the next transaction may land on a backend that lacks the statement.
    if (pooled_ || plan == Plan::kEachTime) {
      return WithParams(params, [&](const auto& values) {
        return pqxx::nontransaction(connection).exec_params(sql, values);
      });
    }
    auto known = link_->prepared.find(sql);
    if (known == link_->prepared.end()) {
      std::string name = fmt::format("s{}", link_->prepared.size());
      connection.prepare(name, sql);
      known = link_->prepared.emplace(sql, std::move(name)).first;
    }
    return WithParams(params, [&](const auto& values) {
      return pqxx::nontransaction(connection).exec_prepared(known->second, values);
    });
  }));
}

std::vector<std::string> Connection::AwaitNotifications(const std::string& channel,
                                                        std::chrono::milliseconds timeout) {
  Connect();
  return Guarded([&](pqxx::connection& connection) {
    // LISTEN would stay behind on one of the pooler's backends.
    if (!link_->inbox && !pooled_) link_->inbox.emplace(connection, channel);
    connection.await_notification(timeout.count() / 1000, timeout.count() % 1000 * 1000);
    return link_->inbox ? link_->inbox->Take() : std::vector<std::string>();
  });
}

}  // namespace detent::store

#ifdef __SANITIZE_ADDRESS__
// libpqxx 6.4 leaks the 2 KB error result of a statement whose connection broke.
extern "C" const char* __lsan_default_suppressions() { return "leak:PQmakeEmptyPGresult\n"; }
#endif
