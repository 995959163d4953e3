#include "server/access/certificates.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/status/statusor.h"
#include "server/status_macros.h"

namespace detent::server {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reading(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree};
}

// Takes OpenSSL's account of the failure off this thread's queue.
absl::Status Unusable(const std::string& flag, const std::string& problem) {
  const char* cause = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return absl::InvalidArgumentError(flag + ": " + problem +
                                    (cause == nullptr ? "" : std::string(" (") + cause + ")"));
}

absl::StatusOr<std::vector<Owned<X509>>> ReadCertificates(const std::string& flag,
                                                          const std::string& text) {
  ERR_clear_error();
  std::vector<Owned<X509>> certificates;
  const Owned<BIO> input = Reading(text);
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (certificates.empty() || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Unusable(flag, "it must hold whole certificates in PEM");
  }
  ERR_clear_error();
  return certificates;
}

absl::Status LoadIdentity(const TlsMaterial& material, SSL_CTX* context) {
  ASSIGN_OR_RETURN(const auto chain, ReadCertificates("--tls-cert-file", material.chain));
  for (const Owned<X509>& certificate : chain) {
    const bool taken = certificate == chain.front()
                           ? SSL_CTX_use_certificate(context, certificate.get()) == 1
                           : SSL_CTX_add1_chain_cert(context, certificate.get()) == 1;
    if (!taken) return Unusable("--tls-cert-file", "OpenSSL refuses a certificate in it");
  }
  // Without this, OpenSSL would ask the terminal.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reading(material.key).get(), nullptr, no_password, nullptr),
      EVP_PKEY_free);
  if (!key) return Unusable("--tls-key-file", "it must hold a key in PEM, without a password");
  if (SSL_CTX_use_PrivateKey(context, key.get()) != 1 || SSL_CTX_check_private_key(context) != 1) {
    return Unusable("--tls-key-file",
                    "it is not the key of the first certificate in --tls-cert-file");
  }
  return absl::OkStatus();
}

absl::Status LoadAuthorities(const std::string& text, SSL_CTX* context) {
  ASSIGN_OR_RETURN(const auto authorities, ReadCertificates("--tls-client-ca-file", text));
  for (const Owned<X509>& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
    SSL_CTX_add_client_CA(context, authority.get());
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  return absl::OkStatus();
}

std::string ToUtf8(const ASN1_STRING* text) {
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, text);
  std::string name(bytes, bytes + std::max(size, 0));
  OPENSSL_free(bytes);
  return name;
}

std::vector<std::string> NamesIn(const X509* certificate) {
  std::vector<std::string> names;
  if (certificate == nullptr) return names;
  const Owned<GENERAL_NAMES> alternatives(static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(
                                              certificate, NID_subject_alt_name, nullptr, nullptr)),
                                          GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(alternatives.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(alternatives.get(), i);
    if (name->type == GEN_URI || name->type == GEN_DNS || name->type == GEN_EMAIL) {
      names.push_back(ToUtf8(name->d.ia5));
    }
  }
  const X509_NAME* subject = X509_get_subject_name(certificate);
  if (const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); index >= 0) {
    names.push_back(ToUtf8(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index))));
  }
  std::erase(names, "");
  return names;
}

}  // namespace

Certificates::MemoryFile::~MemoryFile() {
  if (fd_ >= 0) close(fd_);
}

absl::Status Certificates::MemoryFile::Replace(const std::string& text) {
  const int fresh = memfd_create("tls", MFD_CLOEXEC);
  if (fd_ < 0) fd_ = fcntl(fresh, F_DUPFD_CLOEXEC, 0);
  const bool done = write(fresh, text.data(), text.size()) == std::ssize(text) &&
                    dup3(fresh, fd_, O_CLOEXEC) >= 0 && access(path().c_str(), R_OK) == 0;
  const std::string cause = done ? "" : std::strerror(errno);
  close(fresh);
  if (done) return absl::OkStatus();
  return absl::InternalError("cannot keep the certificates at " + path() + ": " + cause);
}

absl::Status Certificates::Replace(const TlsMaterial& material) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  RETURN_IF_ERROR(LoadIdentity(material, context.get()));
  if (material.client_authorities) {
    RETURN_IF_ERROR(LoadAuthorities(*material.client_authorities, context.get()));
  }
  const std::scoped_lock lock(mutex_);
  RETURN_IF_ERROR(identity_.Replace(material.chain + "\n" + material.key));
  RETURN_IF_ERROR(authorities_.Replace(material.client_authorities.value_or("")));
  current_.swap(context);
  return absl::OkStatus();
}

std::shared_ptr<SSL_CTX> Certificates::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void Certificates::Configure(SSL_CTX& context) const {
  SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION);
  // A resumed session would skip the check against the present authorities.
  SSL_CTX_set_session_cache_mode(&context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(&context, SSL_OP_NO_TICKET | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_num_tickets(&context, 0);
  const auto use_current = [](SSL* connection, int* /*alert*/, void* self) {
    const std::shared_ptr<SSL_CTX> current = static_cast<const Certificates*>(self)->current();
    SSL_set_verify(connection, SSL_CTX_get_verify_mode(current.get()), nullptr);
    return SSL_set_SSL_CTX(connection, current.get()) == nullptr ? SSL_CLIENT_HELLO_ERROR
                                                                 : SSL_CLIENT_HELLO_SUCCESS;
  };
  SSL_CTX_set_client_hello_cb(&context, use_current, const_cast<Certificates*>(this));
}

std::vector<std::string> CertificateNames(const SSL* connection) {
  return NamesIn(connection == nullptr ? nullptr : SSL_get0_peer_certificate(connection));
}

}  // namespace detent::server
