#include "store/database.h"

#include <fcntl.h>
#include <libpq-fe.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace detent::store {
namespace {

constexpr std::chrono::milliseconds kWatchInterval(250);

constexpr std::array kHostLists = {"host", "hostaddr", "port"};

std::string First(const std::string& list) { return list.substr(0, list.find(',')); }

void Cut(Database::Watch& watch) {
  watch.cut = true;
  shutdown(watch.socket, SHUT_RDWR);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!parsed) {
    // libpq's own message quotes the URL, and with it the password.
    return absl::InvalidArgumentError(
        "--database-url: not a PostgreSQL URL; write it as "
        "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded");
  }
  std::map<std::string, std::string> options = {
      {"connect_timeout", "3"},
      {"fallback_application_name", "detentd"},
      {"keepalives_idle", "5"},
      {"keepalives_interval", "2"},
      {"target_session_attrs", "read-write"},
      {"tcp_user_timeout", "10000"},
  };
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) options[option->keyword] = option->val;
  }
  options["client_encoding"] = "UTF8";
  return std::make_unique<Database>(std::move(options));
}

Database::Database(std::map<std::string, std::string> options)
    : options_(std::move(options)),
      watchdog_([this](const std::stop_token& stop) { CutOverdue(stop); }) {}

std::string Database::ConnectionString(Hosts hosts) const {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (auto [keyword, value] : options_) {
    if (hosts == Hosts::kPreferred && std::ranges::count(kHostLists, keyword) > 0)
      value = First(value);
    absl::StrAppend(&text, keyword, "='",
                    absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"'", "\\'"}}), "' ");
  }
  return text;
}

void Database::CutConnections() {
  const std::scoped_lock lock(mutex_);
  for (Watch& watch : watches_) Cut(watch);
}

void Database::PreferNextHost() {
  const std::scoped_lock lock(mutex_);
  Rotate();
}

void Database::Prefer(const std::string& host, const std::string& port) {
  const std::scoped_lock lock(mutex_);
  const auto is_first = [&](const char* keyword, const std::string& value) {
    const auto option = options_.find(keyword);
    return option == options_.end() || First(option->second).empty() ||
           First(option->second) == value;
  };
  const auto before = options_;
  const char* const names = options_.contains("host") ? "host" : "hostaddr";
  while (!is_first(names, host) || !is_first("port", port)) {
    Rotate();
    if (options_ == before) break;
  }
  if (options_ == before) return;
  for (Watch& watch : watches_) Cut(watch);
}

void Database::Rotate() {
  for (const char* keyword : kHostLists) {
    const auto option = options_.find(keyword);
    if (option == options_.end()) continue;
    std::string& list = option->second;
    if (const size_t comma = list.find(','); comma != std::string::npos) {
      list = absl::StrCat(list.substr(comma + 1), ",", list.substr(0, comma));
    }
  }
}

std::shared_ptr<Database::Watch> Database::StartWatching(int socket) {
  const std::scoped_lock lock(mutex_);
  const auto watch = watches_.emplace(watches_.end());
  // A copy, because libpq closes its descriptor when it likes and the number is then reused.
  watch->socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
  return {&*watch, [this, watch](Watch*) {
            const std::scoped_lock erase_lock(mutex_);
            close(watch->socket);
            watches_.erase(watch);
          }};
}

void Database::CutOverdue(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stopping_.wait_for(lock, stop, kWatchInterval, [&] { return stop.stop_requested(); })) {
    for (Watch& watch : watches_) {
      if (watch.deadline.load() < Clock::now()) Cut(watch);
    }
  }
}

}  // namespace detent::store
