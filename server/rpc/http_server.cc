#include "server/rpc/http_server.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "server/api/checker.h"
#include "server/console/files.h"
#include "server/metrics/metrics.h"
#include "server/rpc/http_listener.h"
#include "server/rpc/json.h"
#include "server/status_macros.h"

namespace detent::server {
namespace {

using google::protobuf::MethodDescriptor;
using HttpRequest = httplib::Request;
using HttpResponse = httplib::Response;

constexpr std::string_view kMethodPrefix = "/detent.v1.Scheduler/";
constexpr std::chrono::seconds kHttpCallPatience(30);

// With Trusted Types and no policy, the browser refuses to turn any string into markup or script.
constexpr char kContentSecurityPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

void Refuse(HttpResponse& response, const absl::Status& error, int http_status = 0) {
  response.status = http_status != 0 ? http_status : HttpStatusOf(error.code());
  if (absl::IsUnauthenticated(error)) response.set_header("WWW-Authenticate", "Bearer");
  response.set_content(ErrorAsJson(error), "application/json");
}

// Its body stays unread, so the connection ends.
void RefuseUnread(HttpResponse& response, const absl::Status& error, int http_status = 0) {
  Refuse(response, error, http_status);
  response.set_header("Connection", "close");
}

const MethodDescriptor* MethodAt(const std::string& path) {
  if (!path.starts_with(kMethodPrefix)) return nullptr;
  return Api::Service().FindMethodByName(path.substr(kMethodPrefix.size()));
}

bool IsProbe(const std::string& path) { return path == "/healthz" || path == "/readyz"; }

// From `Example.com:80` or `[::1]:80`.
std::string HostName(const std::string& authority) {
  return absl::AsciiStrToLower(authority.starts_with('[')
                                   ? authority.substr(1, authority.find(']') - 1)
                                   : authority.substr(0, authority.find(':')));
}

// Another site can make its own name point at this node, and so become of the same origin.
absl::Status CheckHost(const HttpServer::Setup& setup, const HttpRequest& request) {
  if (setup.guard.authenticates() || IsProbe(request.path)) return absl::OkStatus();
  const std::string host = HostName(request.get_header_value("Host"));
  const auto is_host = [&](const std::string& name) { return absl::EqualsIgnoreCase(name, host); };
  if (host == "localhost" || host == "127.0.0.1" || host == "::1" || is_host(setup.host) ||
      is_host(request.local_addr) || request.local_addr == "::ffff:" + host ||
      std::ranges::any_of(setup.allowed_hosts, is_host)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(fmt::format(
      "Host: without authentication the node does not answer to {}; add it to --http-hosts",
      Quote(host)));
}

// The scheme is not compared, because a proxy may have ended TLS.
absl::Status CheckOrigin(const HttpRequest& request) {
  if (!request.has_header("Origin")) return absl::OkStatus();
  const std::string origin = request.get_header_value("Origin");
  const std::string host = request.get_header_value("Host");
  if (absl::EqualsIgnoreCase(origin, "https://" + host) ||
      (request.ssl == nullptr && absl::EqualsIgnoreCase(origin, "http://" + host))) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      fmt::format("Origin: pages of {} may not call {}; a proxy must pass the Host header on",
                  Quote(origin), Quote(host)));
}

absl::StatusOr<Pass> AdmitHttp(const HttpServer::Setup& setup, const HttpRequest& request,
                               std::string_view route) {
  RETURN_IF_ERROR(CheckHost(setup, request));
  RETURN_IF_ERROR(CheckOrigin(request));
  return setup.guard.Check(
      route, {.authorization = request.get_header_value("Authorization"),
              .certificate_names = CertificateNames(static_cast<const SSL*>(request.ssl))});
}

// ResourceExhausted if it is too large, also once it is decompressed.
absl::StatusOr<std::string> ReadBody(const HttpRequest& request,
                                     const httplib::ContentReader& reader) {
  std::string body;
  bool fits = std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10) <=
              kMaxHttpBodyBytes;
  const auto append = [&](const char* bytes, size_t size) {
    fits = body.size() + size <= kMaxHttpBodyBytes;
    if (fits) body.append(bytes, size);
    return fits;
  };
  if (fits && reader(append)) return body;
  if (fits) return absl::InvalidArgumentError("the body is cut short or wrongly encoded");
  return absl::ResourceExhaustedError(fmt::format(
      "the body is over {} MiB; split the call, or make it over gRPC", kMaxHttpBodyBytes >> 20));
}

absl::StatusOr<std::string> CallWithJson(Api& api, const MethodDescriptor& method, const Pass& pass,
                                         const HttpRequest& request, const std::string& body) {
  ASSIGN_OR_RETURN(const std::string message, RequestFromJson(*method.input_type(), body));
  const auto promise = std::make_shared<std::promise<Answer>>();
  std::future<Answer> future = promise->get_future();
  api.Call(method,
           {.pass = pass,
            .peer = request.remote_addr,
            .traceparent = request.get_header_value("traceparent"),
            .patience = kHttpCallPatience},
           message, [promise](Answer answer) { promise->set_value(std::move(answer)); });
  if (future.wait_for(kHttpCallPatience) != std::future_status::ready) {
    return absl::DeadlineExceededError(
        "the call may or may not take effect; repeat it with the same request_id");
  }
  ASSIGN_OR_RETURN(const std::string answer, future.get());
  return AnswerAsJson(*method.output_type(), answer);
}

void ServeMethod(const HttpServer::Setup& setup, const HttpRequest& request, HttpResponse& response,
                 const httplib::ContentReader& reader) {
  constexpr int kTooLarge = 413;
  const MethodDescriptor& method = *MethodAt(request.path);
  const absl::StatusOr<Pass> pass = AdmitHttp(setup, request, RouteOf(method));
  if (!pass.ok()) {
    setup.api.CountRefusal(method, pass.status());
    RefuseUnread(response, pass.status());
  } else if (method.server_streaming()) {
    RefuseUnread(response, absl::UnimplementedError("this method streams; call it over gRPC"));
  } else if (const auto body = ReadBody(request, reader); !body.ok()) {
    RefuseUnread(response, body.status(), absl::IsResourceExhausted(body.status()) ? kTooLarge : 0);
  } else if (const auto json = CallWithJson(setup.api, method, *pass, request, *body); !json.ok()) {
    Refuse(response, json.status());
  } else {
    response.set_header("Cache-Control", "no-store");
    response.set_content(*json, "application/json");
  }
}

void ServeFile(const ConsoleFile& file, const HttpRequest& request, HttpResponse& response) {
  constexpr int kNotModified = 304;
  // Browsers ask each time, so that an upgrade shows at once.
  response.set_header("Cache-Control", "no-cache");
  response.set_header("ETag", fmt::format("W/\"{}\"", file.hash));
  if (request.get_header_value("If-None-Match").find(file.hash) != std::string::npos) {
    response.status = kNotModified;
  } else {
    response.set_content(std::string(file.content), std::string(file.type));
  }
}

// Answers every request but a call of a method.
void ServePage(const HttpServer::Setup& setup, const HttpRequest& request, HttpResponse& response) {
  constexpr int kWrongVerb = 405;
  const std::string& path = request.path;
  const bool is_method = MethodAt(path) != nullptr;
  const bool has_rule = IsProbe(path) || path == "/metrics";
  const ConsoleFile* const file = FindConsoleFile(path);
  // That a path does not exist, or needs another verb, is as public as the console's files.
  if (const auto pass = AdmitHttp(setup, request, has_rule ? path : kConsoleRoute); !pass.ok()) {
    RefuseUnread(response, pass.status());
  } else if (!is_method && !has_rule && file == nullptr) {
    RefuseUnread(response,
                 absl::NotFoundError(fmt::format("there is nothing at {}; methods are at {}METHOD",
                                                 Quote(path), kMethodPrefix)));
  } else if (is_method || (request.method != "GET" && request.method != "HEAD")) {
    const char* const verb = is_method ? "POST" : "GET";
    response.set_header("Allow", verb);
    RefuseUnread(response, absl::UnimplementedError(fmt::format("use {}", verb)), kWrongVerb);
  } else if (file != nullptr) {
    ServeFile(*file, request, response);
  } else if (path == "/metrics") {
    response.set_content(setup.metrics(), Metrics::kContentType);
  } else if (path == "/readyz" && !setup.readiness().ok()) {
    response.status = HttpStatusOf(absl::StatusCode::kUnavailable);
    response.set_content("not ready; see the log\n", "text/plain");
  } else {
    response.set_content("ok\n", "text/plain");
  }
}

}  // namespace

HttpServer::HttpServer(Setup setup)
    : setup_(std::move(setup)), listener_(std::make_unique<HttpListener>(setup_.certificates)) {
  using Routing = httplib::Server::HandlerResponse;
  listener_->set_default_headers({{"Content-Security-Policy", kContentSecurityPolicy},
                                  {"X-Content-Type-Options", "nosniff"},
                                  {"Referrer-Policy", "same-origin"},
                                  {"Cross-Origin-Resource-Policy", "same-origin"}});
  listener_->set_pre_routing_handler([this](const HttpRequest& request, HttpResponse& response) {
    if (request.method == "POST" && MethodAt(request.path) != nullptr) return Routing::Unhandled;
    ServePage(setup_, request, response);
    return Routing::Handled;
  });
  listener_->Post(".*", [this](const HttpRequest& request, HttpResponse& response,
                               const httplib::ContentReader& reader) {
    ServeMethod(setup_, request, response, reader);
  });
  // The library's default would put the exception's text into a header.
  listener_->set_exception_handler(
      [](const HttpRequest& request, HttpResponse& response, const std::exception_ptr& /*error*/) {
        spdlog::error("an HTTP request for {} ended in an exception", Quote(request.path));
        RefuseUnread(response, absl::InternalError("the node could not answer"));
      });
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Setup setup) {
  auto http = std::make_unique<HttpServer>(std::move(setup));
  HttpListener& listener = *http->listener_;
  http->port_ = listener.Bind(http->setup_.host, http->setup_.port);
  if (http->port_ < 0) {
    return absl::UnavailableError(
        fmt::format("--http-listen: cannot listen on {}:{}; another program may be using it, so "
                    "choose another port",
                    http->setup_.host, http->setup_.port));
  }
  http->thread_ = std::jthread([&listener] { listener.listen_after_bind(); });
  // A server that is not running yet would ignore being stopped.
  while (!listener.is_running()) std::this_thread::yield();
  return http;
}

HttpServer::~HttpServer() { listener_->stop(); }

}  // namespace detent::server
