#include "tests/support/postgres.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "tests/support/eventually.h"
#include "tests/support/programs.h"
#include "tests/support/sql.h"

namespace detent::test {
namespace {

void AwaitConnections(const Process& server, const std::string& url) {
  Await("connections at " + url, [&] {
    if (!server.running()) throw std::runtime_error("the server ended:\n" + server.Output());
    return AcceptsConnections(url);
  });
}

}  // namespace

std::string DatabaseUrl(const std::vector<int>& ports, const std::string& database) {
  return absl::StrCat("postgresql://detent@127.0.0.1:", absl::StrJoin(ports, ",127.0.0.1:"), "/",
                      database, "?sslmode=disable");
}

Postgres::Postgres(Settings settings, std::map<std::string, std::string> environment)
    : settings_(std::move(settings)),
      options_{.environment = std::move(environment), .unprivileged = true} {
  settings_.insert({{"fsync", "off"},
                    {"shared_buffers", "32MB"},
                    {"max_connections", "300"},
                    {"listen_addresses", "127.0.0.1"},
                    {"unix_socket_directories", ""},
                    {"log_checkpoints", "off"}});
  folder_.GiveToUnprivilegedUser();
  OutputOf({PostgresProgram("initdb"), "--pgdata", folder_.path(), "--username=detent",
            "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"},
           {.unprivileged = true});
  Start();
}

Postgres::Postgres(const Postgres* primary)
    : settings_(primary->settings_), options_(primary->options_) {
  folder_.GiveToUnprivilegedUser();
  OutputOf({PostgresProgram("pg_basebackup"), "--pgdata", folder_.path(), "--dbname",
            primary->url(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"},
           {.unprivileged = true});
  Start();
}

Postgres::~Postgres() {
  // Unlike SIGKILL, this frees the shared memory.
  if (process_) process_->Signal(SIGQUIT);
  if (!Eventually([this] { return !process_ || !process_->running(); })) {
    std::cerr << "PostgreSQL ignored SIGQUIT\n";
  }
}

Postgres& Postgres::Shared() {
  static Postgres shared;
  return shared;
}

std::string Postgres::url(const std::string& database) const {
  return DatabaseUrl({port()}, database);
}

void Postgres::Start() {
  std::vector<std::string> command = {PostgresProgram("postgres"), "-D", folder_.path(),
                                      absl::StrCat("--port=", port())};
  for (const auto& [name, value] : settings_)
    command.push_back(absl::StrCat("--", name, "=", value));
  AwaitConnections(process_.emplace(command, options_), url());
}

void Postgres::Stop() {
  process_->Signal(SIGINT);
  process_->Wait();
}

void Postgres::Crash() {
  process_->Signal(SIGQUIT);
  process_->Wait();
}

std::unique_ptr<Postgres> Postgres::AddSynchronousStandby() const {
  std::unique_ptr<Postgres> standby(new Postgres(this));
  Sql sql(url());
  sql.Run("ALTER SYSTEM SET synchronous_standby_names = '*'");
  sql.Run("SELECT pg_reload_conf()");
  Await("the standby to be synchronous", [&] {
    return sql.Number("SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'") > 0;
  });
  return standby;
}

void Postgres::Promote() const {
  if (Sql(url()).Text("SELECT pg_promote()") != "t") throw std::runtime_error("not promoted");
}

Database::Database(std::string server_url) : server_url_(std::move(server_url)) {
  static std::atomic<int> count = 0;
  name_ = absl::StrCat("detent_test_", getpid(), "_", ++count);
  Sql(server_url_).Run("CREATE DATABASE " + name_);
}

Database::~Database() {
  // A server that the test stopped takes the database with it.
  if (!AcceptsConnections(server_url_)) return;
  try {
    Sql sql(server_url_);
    sql.Run("SET synchronous_commit = local");
    sql.Run("DROP DATABASE " + name_ + " WITH (FORCE)");
  } catch (const std::runtime_error& error) {
    std::cerr << "cannot drop " << name_ << ": " << error.what() << '\n';
  }
}

std::string Database::url() const {
  return absl::StrCat(server_url_, absl::StrContains(server_url_, '?') ? "&" : "?",
                      "dbname=", name_);
}

PgBouncer::PgBouncer(int server_port) {
  constexpr const char* kConfiguration = R"ini(
[databases]
* = host=127.0.0.1 port=$0 user=detent
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $1
unix_socket_dir =
auth_type = any
pool_mode = transaction
max_client_conn = 1000
log_connections = 0
log_disconnections = 0
)ini";
  const std::filesystem::path file = folder_.path() / "pgbouncer.ini";
  std::ofstream(file) << absl::Substitute(kConfiguration, server_port, port());
  std::filesystem::permissions(file, std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);
  folder_.GiveToUnprivilegedUser();
  process_.emplace(std::vector<std::string>{PgBouncerProgram(), file},
                   ProcessOptions{.unprivileged = true});
  AwaitConnections(*process_, DatabaseUrl({port()}, "postgres"));
}

}  // namespace detent::test
