#include "tests/support/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "tests/support/eventually.h"

namespace detent::test {
namespace {

constexpr size_t kPacketBytes = 65536;

bool SendAll(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

}  // namespace

struct Proxy::Connection {
  // The bytes that travel one way.
  struct Flow {
    int from;
    int to;
    std::string tail;  // The last bytes seen, in case a pattern straddles two packets.
    std::thread pump;
  };

  Connection(int client, int server)
      : flows{{{.from = client, .to = server}, {.from = server, .to = client}}} {
    const int on = 1;
    for (const Flow& flow : flows) setsockopt(flow.to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  ~Connection() {
    for (Flow& flow : flows) flow.pump.join();
    for (const Flow& flow : flows) close(flow.from);
  }

  Flow& flow(Trap::Direction direction) { return flows.at(static_cast<size_t>(direction)); }

  void Close() {
    closed = true;
    for (const Flow& flow : flows) shutdown(flow.from, SHUT_RDWR);
  }

  std::array<Flow, 2> flows;
  int pumping = 2;
  bool primed = false;  // The trap's `preceded_by` has passed.
  bool held = false;
  bool closed = false;
};

Proxy::Proxy(int target_port) : target_port_(target_port) {
  if (listen(port_.socket(), SOMAXCONN) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot listen");
  }
  acceptor_ = std::thread(&Proxy::Accept, this);
}

Proxy::~Proxy() {
  shutdown(port_.socket(), SHUT_RDWR);
  acceptor_.join();
  Cut();
  connections_.clear();
}

void Proxy::Cut() {
  const std::scoped_lock lock(mutex_);
  CutLocked();
}

void Proxy::CutLocked() {
  for (Connection& connection : connections_) connection.Close();
  changed_.notify_all();
}

void Proxy::Refuse() {
  const std::scoped_lock lock(mutex_);
  mode_ = Mode::kRefusing;
  CutLocked();
}

void Proxy::BlackHole() {
  const std::scoped_lock lock(mutex_);
  mode_ = Mode::kBlackHole;
}

void Proxy::Restore() {
  const std::scoped_lock lock(mutex_);
  mode_ = Mode::kOpen;
  trap_.reset();
  for (Connection& connection : connections_) connection.held = false;
  changed_.notify_all();
}

void Proxy::Delay(absl::Duration delay) {
  const std::scoped_lock lock(mutex_);
  delay_ = delay;
}

void Proxy::Retarget(int target_port) {
  const std::scoped_lock lock(mutex_);
  target_port_ = target_port;
}

void Proxy::Set(Trap trap) {
  const std::scoped_lock lock(mutex_);
  trap_ = std::move(trap);
  sprung_ = false;
  for (Connection& connection : connections_) {
    connection.primed = false;
    for (Connection::Flow& flow : connection.flows) flow.tail.clear();
  }
}

bool Proxy::sprung() const {
  const std::scoped_lock lock(mutex_);
  return sprung_;
}

void Proxy::AwaitSprung() const {
  Await("the proxy's trap to spring", [this] { return sprung(); });
}

void Proxy::Accept() {
  while (true) {
    const int client = accept4(port_.socket(), nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0 && (errno == EINTR || errno == ECONNABORTED)) continue;
    if (client < 0) return;

    const std::scoped_lock lock(mutex_);
    connections_.remove_if([](const Connection& connection) { return connection.pumping == 0; });
    const int server = mode_ == Mode::kRefusing ? -1 : ConnectToLoopback(target_port_);
    if (server < 0) {
      close(client);
      continue;
    }
    Connection& connection = connections_.emplace_back(client, server);
    for (const auto direction : {Trap::Direction::kToServer, Trap::Direction::kToClient}) {
      connection.flow(direction).pump =
          std::thread(&Proxy::Pump, this, std::ref(connection), direction);
    }
  }
}

void Proxy::Pump(Connection& connection, Trap::Direction direction) {
  std::string buffer(kPacketBytes, '\0');
  ssize_t size = 0;
  do {
    size = TEMP_FAILURE_RETRY(read(connection.flow(direction).from, buffer.data(), buffer.size()));
  } while (
      Forward(connection, direction, {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0}));

  const std::scoped_lock lock(mutex_);
  connection.Close();
  --connection.pumping;
  changed_.notify_all();
}

// Returns false once the connection is to close. An empty packet is the sender's close.
bool Proxy::Forward(Connection& connection, Trap::Direction direction, std::string_view packet) {
  const int to = connection.flow(direction).to;
  const auto may_go_on = [&] {
    return connection.closed || (mode_ != Mode::kBlackHole && !connection.held);
  };
  std::unique_lock lock(mutex_);
  changed_.wait(lock, may_go_on);
  if (connection.closed || packet.empty()) return false;

  if (const std::optional<size_t> passing = Spring(connection, direction, packet)) {
    const Trap::Action action = std::exchange(trap_, std::nullopt)->action;
    connection.held = true;
    lock.unlock();
    SendAll(to, packet.substr(0, *passing));
    packet.remove_prefix(*passing);
    lock.lock();
    sprung_ = true;
    if (action == Trap::Action::kBreak) return false;
    changed_.wait(lock, may_go_on);
  }
  const absl::Duration delay = delay_;
  lock.unlock();
  if (direction == Trap::Direction::kToServer)
    std::this_thread::sleep_for(absl::ToChronoMicroseconds(delay));
  return SendAll(to, packet);
}

// If the packet springs the trap, returns how many of its bytes still pass.
std::optional<size_t> Proxy::Spring(Connection& connection, Trap::Direction direction,
                                    std::string_view packet) {
  if (!trap_) return std::nullopt;
  std::string& tail = connection.flow(direction).tail;
  const size_t old_bytes = tail.size();
  const std::string seen = tail.append(packet);
  const size_t longest = std::max(trap_->pattern.size(), trap_->preceded_by.size());
  tail.erase(0, seen.size() - std::min(seen.size(), longest));

  // A match must end in this packet, and the pattern must follow what precedes it.
  size_t from = old_bytes - std::min(old_bytes, trap_->pattern.size() - 1);
  if (!connection.primed) {
    const size_t earlier = seen.find(trap_->preceded_by);
    if (earlier == std::string::npos) return std::nullopt;
    connection.primed = true;
    from = std::max(from, earlier + trap_->preceded_by.size());
  }
  const size_t match = seen.find(trap_->pattern, from);
  if (direction != trap_->direction || match == std::string::npos) return std::nullopt;
  if (trap_->when == Trap::When::kWithin) return match - std::min(match, old_bytes);
  return trap_->when == Trap::When::kBefore ? 0 : packet.size();
}

}  // namespace detent::test
