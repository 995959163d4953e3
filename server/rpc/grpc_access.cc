#include "server/rpc/grpc_access.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <iterator>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"

namespace detent::server {
namespace {

namespace experimental = grpc::experimental;

// In the order of CertificateNames.
std::vector<std::string> CertificateNamesOf(const grpc::AuthContext& peer) {
  std::vector<std::string> names;
  for (const auto& [key, value] : peer) {
    if (key == GRPC_PEER_URI_PROPERTY_NAME || key == GRPC_PEER_DNS_PROPERTY_NAME ||
        key == GRPC_PEER_EMAIL_PROPERTY_NAME) {
      names.emplace_back(value.begin(), value.end());
    }
  }
  for (const grpc::string_ref& value : peer.FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME)) {
    names.emplace_back(value.begin(), value.end());
  }
  std::erase(names, "");
  return names;
}

class GuardInterceptor : public experimental::Interceptor {
 public:
  GuardInterceptor(const Guard& guard, experimental::ServerRpcInfo& call)
      : guard_(guard), call_(call) {}

  void Intercept(experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      const absl::Status status =
          guard_.Check(call_.method(), CredentialsOf(*call_.server_context())).status();
      // The one way for an interceptor to end a call with a status of its choice.
      if (!status.ok()) {
        grpc_call_cancel_with_status(call_.server_context()->c_call(),
                                     static_cast<grpc_status_code>(status.code()),
                                     std::string(status.message()).c_str(), nullptr);
      }
    }
    batch->Proceed();
  }

 private:
  const Guard& guard_;
  experimental::ServerRpcInfo& call_;
};

class GuardInterceptorFactory : public experimental::ServerInterceptorFactoryInterface {
 public:
  explicit GuardInterceptorFactory(const Guard& guard) : guard_(guard) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* call) override {
    const std::string_view route = call->method();
    const bool asks_itself =
        route.starts_with("/detent.v1.Scheduler/") || route.starts_with("/detent.v1.Dispatch/");
    return asks_itself ? nullptr : new GuardInterceptor(guard_, *call);
  }

 private:
  const Guard& guard_;
};

}  // namespace

std::string HeaderOf(const grpc::ServerContextBase& context, const char* name) {
  const auto [first, end] = context.client_metadata().equal_range(name);
  if (std::distance(first, end) != 1) return "";
  return {first->second.begin(), first->second.end()};
}

Credentials CredentialsOf(const grpc::ServerContextBase& context) {
  Credentials credentials{.authorization = HeaderOf(context, "authorization")};
  if (const auto peer = context.auth_context(); peer != nullptr && peer->IsPeerAuthenticated()) {
    credentials.certificate_names = CertificateNamesOf(*peer);
  }
  return credentials;
}

std::string PeerOf(const grpc::ServerContextBase& context) {
  // Such as ipv4:10.0.0.7:41234 or ipv6:%5B::1%5D:41234.
  std::string peer = context.peer();
  const size_t start = peer.find(':') + 1;
  peer = peer.substr(start, peer.rfind(':') - start);
  return peer.starts_with('%') ? absl::StrReplaceAll(peer, {{"%5B", ""}, {"%5D", ""}}) : peer;
}

std::shared_ptr<grpc::ServerCredentials> MakeServerCredentials(const Certificates* certificates,
                                                               bool verifies_clients) {
  if (certificates == nullptr) return grpc::InsecureServerCredentials();
  constexpr unsigned kRefreshSeconds = 1;
  experimental::TlsServerCredentialsOptions options(
      std::make_shared<experimental::FileWatcherCertificateProvider>(
          certificates->identity_path(), certificates->identity_path(),
          verifies_clients ? certificates->authorities_path() : "", kRefreshSeconds));
  options.watch_identity_key_cert_pairs();
  if (verifies_clients) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return experimental::TlsServerCredentials(options);
}

std::unique_ptr<experimental::ServerInterceptorFactoryInterface> GuardOtherServices(
    const Guard& guard) {
  return std::make_unique<GuardInterceptorFactory>(guard);
}

}  // namespace detent::server
