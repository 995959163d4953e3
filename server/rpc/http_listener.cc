#include "server/rpc/http_listener.h"

#include <netdb.h>
#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"

namespace detent::server {
namespace {

using namespace std::chrono_literals;

// A connection holds a thread while it is open, and a browser opens six.
constexpr size_t kHttpThreads = 32;
constexpr int kRequestsPerConnection = 100;
constexpr std::chrono::seconds kIdlePatience = 1s;
constexpr std::chrono::seconds kHeadPatience = 5s;
constexpr std::chrono::seconds kBodyPatience = 30s;
constexpr size_t kMaxHeadBytes = size_t{64} << 10;

class HttpConnection : public httplib::Stream {
 public:
  // Owns `socket`. Waits end once `listener` is closed.
  HttpConnection(socket_t socket, SSL_CTX* tls, const std::atomic<socket_t>& listener)
      : socket_(socket), listener_(listener), io_(BIO_new_socket(socket, BIO_CLOSE)) {
    BIO_socket_nbio(socket, 1);
    BIO_set_tcp_ndelay(socket, 1);
    if (tls == nullptr) return;
    io_ = BIO_push(BIO_new_ssl(tls, 0), io_);
    BIO_get_ssl(io_, &ssl_);
  }
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;

  // Closing with input unread would reset the connection, and the client could lose the answer.
  ~HttpConnection() override {
    if (ssl_ != nullptr && SSL_is_init_finished(ssl_) != 0) SSL_shutdown(ssl_);
    shutdown(socket_, SHUT_WR);
    Allow(0, kIdlePatience);
    while (Await(POLLIN) && recv(socket_, buffer_.data(), buffer_.size(), 0) > 0) {
    }
    BIO_free_all(io_);
  }

  // From now on, reads fail after this many bytes or this long.
  void Allow(size_t bytes, std::chrono::seconds patience) {
    allowed_ = bytes;
    consumed_ = 0;
    deadline_ = std::chrono::steady_clock::now() + patience;
  }

  // Waits for input. False if none comes.
  bool Fill() {
    if (!unread_.empty()) return true;
    const int count = Retry([&] { return BIO_read(io_, buffer_.data(), buffer_.size()); });
    if (count > 0) unread_ = {buffer_.data(), static_cast<size_t>(count)};
    return count > 0;
  }

  [[nodiscard]] size_t consumed() const { return consumed_; }
  [[nodiscard]] const SSL* ssl() const { return ssl_; }

  ssize_t read(char* out, size_t size) override {
    if (consumed_ == allowed_ || !Fill()) return -1;
    const size_t count = unread_.copy(out, std::min(size, allowed_ - consumed_));
    unread_.remove_prefix(count);
    consumed_ += count;
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, size_t size) override {
    deadline_ = std::chrono::steady_clock::now() + kBodyPatience;
    for (size_t sent = 0; sent < size;) {
      const int count = Retry([&] { return BIO_write(io_, bytes + sent, size - sent); });
      if (count <= 0) return -1;
      sent += count;
    }
    return static_cast<ssize_t>(size);
  }

  void get_remote_ip_and_port(std::string& ip, int& port) const override {
    Address(getpeername, ip, port);
  }
  void get_local_ip_and_port(std::string& ip, int& port) const override {
    Address(getsockname, ip, port);
  }
  socket_t socket() const override { return socket_; }

  // Reads and writes wait by themselves. Each version of the library asks for some of these.
  // NOLINTBEGIN(modernize-use-override)
#pragma GCC diagnostic push
#ifdef __clang__
#pragma GCC diagnostic ignored "-Winconsistent-missing-override"
#endif
  virtual bool is_readable() const { return true; }
  virtual bool is_writable() const { return true; }
  virtual bool wait_readable() const { return true; }
  virtual bool wait_writable() const { return true; }
  virtual time_t duration() const { return 0; }
#pragma GCC diagnostic pop
  // NOLINTEND(modernize-use-override)

 private:
  [[nodiscard]] bool Await(short events) const {
    constexpr int kSliceMillis = 100;
    pollfd wanted{.fd = socket_, .events = events};
    while (listener_ != INVALID_SOCKET && std::chrono::steady_clock::now() < deadline_) {
      if (poll(&wanted, 1, kSliceMillis) > 0) return true;
    }
    return false;
  }

  template <typename Transfer>
  int Retry(Transfer transfer) {
    while (true) {
      ERR_clear_error();
      const int count = transfer();
      if (count > 0 || !BIO_should_retry(io_) || !Await(BIO_should_read(io_) ? POLLIN : POLLOUT)) {
        return count;
      }
    }
  }

  template <typename Get>
  void Address(Get get, std::string& ip, int& port) const {
    sockaddr_storage storage{};
    auto* const address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> service{};
    if (get(socket_, address, &size) == 0 &&
        getnameinfo(address, size, host.data(), host.size(), service.data(), service.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0) {
      ip = host.data();
      port = std::stoi(service.data());
    }
  }

  socket_t socket_;
  const std::atomic<socket_t>& listener_;
  BIO* io_;
  SSL* ssl_ = nullptr;
  std::array<char, 16384> buffer_{};
  std::string_view unread_;
  size_t allowed_ = 0;
  size_t consumed_ = 0;
  std::chrono::steady_clock::time_point deadline_;
};

// Takes away what would make the library do costly work: many ranges, forms, and Brotli.
void Simplify(httplib::Request& request) {
  const bool gzip = request.get_header_value("Accept-Encoding").find("gzip") != std::string::npos;
  request.ranges.clear();
  request.headers.erase("Content-Type");
  request.headers.erase("Accept-Encoding");
  if (gzip) request.set_header("Accept-Encoding", "gzip");
  // Without either, the library would read until the connection ends.
  if (!request.has_header("Transfer-Encoding") && !request.has_header("Content-Length")) {
    request.set_header("Content-Length", "0");
  }
}

std::optional<size_t> DeclaredLength(const httplib::Request& request) {
  size_t length = 0;
  if (request.has_header("Transfer-Encoding") ||
      request.get_header_value_count("Content-Length") != 1 ||
      !absl::SimpleAtoi(request.get_header_value("Content-Length"), &length)) {
    return std::nullopt;
  }
  return length;
}

}  // namespace

HttpListener::HttpListener(const Certificates* certificates) : tls_(nullptr, SSL_CTX_free) {
  if (certificates != nullptr) {
    tls_.reset(SSL_CTX_new(TLS_server_method()));
    certificates->Configure(*tls_);
  }
  new_task_queue = [] { return new httplib::ThreadPool(kHttpThreads); };
  // These two only go into the answer's Keep-Alive header.
  set_keep_alive_max_count(kRequestsPerConnection);
  set_keep_alive_timeout(kIdlePatience.count());
  // The library's default would let two nodes share a port.
  set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
}

int HttpListener::Bind(const std::string& host, int port) {
  const int bound = port == 0 ? bind_to_any_port(host) : bind_to_port(host, port) ? port : -1;
  // The library's backlog of five is less than one browser's connections.
  if (bound >= 0) ::listen(svr_sock_, SOMAXCONN);
  return bound;
}

// Returns whether the next byte of the connection begins a request.
template <typename Self, typename Connection>
bool HttpListener::ServeRequest(Self& self, Connection& connection, bool last) {
  std::optional<size_t> length;
  const auto after_head = [&](httplib::Request& request) {
    Simplify(request);
    request.ssl = connection.ssl();
    length = DeclaredLength(request);
    if (!length) {
      request.headers.erase("Connection");
      request.set_header("Connection", "close");
    }
    // Leaves room for the framing of chunks, so that handlers meet their own limit first.
    connection.Allow(2 * kMaxHttpBodyBytes, kBodyPatience);
  };
  connection.Allow(kMaxHeadBytes, kHeadPatience);
  bool closed = false;
  bool answered = false;
  if constexpr (requires { self.process_request(connection, last, closed, after_head); }) {
    answered = self.process_request(connection, last, closed, after_head);
  } else {
    httplib::Request ends;
    connection.get_remote_ip_and_port(ends.remote_addr, ends.remote_port);
    connection.get_local_ip_and_port(ends.local_addr, ends.local_port);
    answered = self.process_request(connection, ends.remote_addr, ends.remote_port, ends.local_addr,
                                    ends.local_port, last, closed, after_head);
  }
  return answered && !closed && length == connection.consumed();
}

bool HttpListener::process_and_close_socket(socket_t socket) {
  HttpConnection connection(socket, tls_.get(), svr_sock_);
  for (int count = 1; count <= kRequestsPerConnection && svr_sock_ != INVALID_SOCKET; ++count) {
    // Longer than is announced, so that the client is the one to close.
    connection.Allow(0, count == 1 ? kHeadPatience : 2 * kIdlePatience);
    if (!connection.Fill() || !ServeRequest(*this, connection, count == kRequestsPerConnection)) {
      break;
    }
  }
  return true;
}

}  // namespace detent::server
